#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "host/sessions/labels.h"
#include "host/sessions/session_file.h"
#include "lib/base/environment.h"

namespace bulkhead::flow {

// One server's place in a session: made in the monitor, and used by the gate, which must keep
// `membership.file`.
struct Seat {
  std::string session;  // Its id.
  Membership membership;
  policy::Entry entry;
  std::optional<profiles::Profile> profile;
  std::vector<policy::Flow> flows;
  std::vector<PathGrant> grants;
  std::vector<SharedPath> shared;  // With the policy's other servers, running or not.
  Labels also = 0;
};

struct Arrival {
  std::string workspace;   // As in plan::Launch.
  std::string session;     // A name in place of the client's process.
  bool signed_in = false;  // bulkhead holds a sign-in for the entry's URL, which makes it private.
};

Result<Seat> take_seat(const policy::Entry& entry, const policy::Policy& policy, const Caller& caller,
                       const Arrival& arrival = {});

// Gives the session the digests of the server's credentials. For a short-lived process that has their values.
Result<> hold_credentials(const Seat& seat, const std::map<std::string, std::string, std::less<>>& values);

}  // namespace bulkhead::flow

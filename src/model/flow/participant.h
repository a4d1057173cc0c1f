#pragma once

#include <optional>
#include <string>
#include <vector>

#include "lib/base/fd.h"
#include "model/flow/labels.h"

namespace bulkhead::flow {

struct Membership {
  Fd file;  // The session's. While it is open, the session does not expire.
  size_t member = 0;
};

// One server's part in a session: made in the monitor, and used by the gate, which must keep
// `membership.file`.
struct Participant {
  std::string session;  // Its id.
  Membership membership;
  policy::Entry entry;
  std::optional<profiles::Profile> profile;
  std::vector<policy::Flow> flows;
  std::vector<PathGrant> grants;
  std::vector<SharedPath> shared;  // With the policy's other servers, running or not.
  Labels also = 0;                 // Labels that neither its entry nor its profile shows.
};

}  // namespace bulkhead::flow

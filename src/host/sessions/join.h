#pragma once

#include <string>

#include "lib/base/environment.h"
#include "model/flow/participant.h"

namespace bulkhead::flow {

struct Arrival {
  std::string workspace;   // As in plan::Launch.
  std::string session;     // A name in place of the client's process.
  bool signed_in = false;  // bulkhead holds a sign-in for the entry's URL, which makes it private.
};

Result<Participant> join_session(const policy::Entry& entry, const policy::Policy& policy,
                                 const Caller& caller, const Arrival& arrival = {});

}  // namespace bulkhead::flow

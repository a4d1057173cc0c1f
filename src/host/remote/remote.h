#pragma once

#include <utility>

#include "host/secrets/credentials.h"
#include "lib/base/environment.h"
#include "lib/base/process.h"
#include "lib/sandbox/launch.h"
#include "model/policy/policy.h"

namespace bulkhead::remote {

// A `url` entry, made to look like a server on stdio. It is two children of the calling process: the
// confined bridge, which talks to the server, and the keeper of its login (host/oauth/keeper.h).
// Dropping it ends both, though not in the middle of storing a refreshed token.
class Remote {
 public:
  Remote(Process keeper, Process bridge) : keeper_(std::move(keeper)), bridge_(std::move(bridge)) {}
  Remote(Remote&&) noexcept = default;
  ~Remote();

  // It ends by itself soon after its input does.
  Process& bridge() { return bridge_; }

 private:
  Process keeper_;
  Process bridge_;
};

// Call it while the process has one thread. It waits for no network. `events` takes Event packets.
Result<Remote> start(const policy::Entry& entry, const Caller& caller,
                     const secrets::Credentials& credentials, sandbox::Streams streams, int events);

}  // namespace bulkhead::remote

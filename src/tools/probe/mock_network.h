#pragma once

#include <map>
#include <string>

#include "lib/base/process.h"
#include "lib/ipc/channel.h"
#include "lib/net/authority.h"
#include "lib/sandbox/launch.h"
#include "tools/probe/observation.h"

namespace bulkhead::probe {

// Plays every host: it answers each name, shows a certificate for it, and says "200 {}" to each request.
// A confined child does this on the sandbox's own sockets, and passes nothing on.
class StandIn {
 public:
  static Result<StandIn> start(const sandbox::NetworkSockets& sockets, const net::Identity& authority,
                               const Environment& environment);
  StandIn(Process process, ipc::Channel channel)
      : process_(std::move(process)), channel_(std::move(channel)) {}

  // Readable when a contact waits. Each is reported before it is answered.
  int fd() const { return channel_.fd(); }
  Result<Contact> take();

  // The name that was answered with this address, or else the address.
  std::string name_of(const std::string& address) const;

 private:
  Process process_;
  ipc::Channel channel_;
  std::map<std::string, std::string> names_;
};

}  // namespace bulkhead::probe

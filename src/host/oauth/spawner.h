#pragma once

#include <string>
#include <utility>

#include "lib/base/fd.h"
#include "lib/base/process.h"
#include "lib/base/text.h"
#include "lib/ipc/channel.h"
#include "model/oauth/fetch_messages.h"

namespace bulkhead::auth {

// Starts fetchers and redirect listeners on behalf of a process that holds secrets.
//
// A confined process is a fork, and has a copy of its parent's memory. A fetcher forked from the keeper would
// hold the refresh token and the client's private key, and has a network to send them over. So these
// processes are forked from the spawner instead, a child that was made before any secret was read. The
// spawner sees no request and no reply: it only passes on a socket.
//
// It runs one process at a time.
class Spawner {
 public:
  // Call it before secrets are revealed and before a login is read.
  static Result<Spawner> start();

  // Each returns the channel to the new process, after killing any earlier one.
  Result<ipc::Channel> start_fetcher(const Strings& ca_paths) const;
  Result<ipc::Channel> start_redirect_listener(Fd listener, const std::string& path) const;

  // Kills the running process, and returns once it is gone.
  void stop() const;

 private:
  Spawner(Process process, ipc::Channel channel)
      : process_(std::move(process)), channel_(std::move(channel)) {}

  Result<ipc::Channel> spawn(SpawnRequest request) const;

  Process process_;
  ipc::Channel channel_;
};

}  // namespace bulkhead::auth

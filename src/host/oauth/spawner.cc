#include "host/oauth/spawner.h"

#include <sys/prctl.h>
#include <unistd.h>

#include <tuple>

#include "confined/fetcher/fetcher_process.h"
#include "confined/redirect/redirect_process.h"
#include "lib/sandbox/spawn_confined.h"
#include "model/oauth/fetch_messages.h"

namespace bulkhead::auth {
namespace {

Result<Process> spawn_requested(SpawnRequest request) {
  const ipc::Channel channel(std::move(request.channel));
  const auto readable = [&]() -> Result<Strings> { return request.readable; };
  net::Resolver resolver;
  const auto run = [&] {
    return request.listener
               ? run_redirect_listener(std::move(request.listener), request.redirect_path, channel)
               : run_fetcher(channel, resolver);
  };
  return sandbox::spawn_confined(
      request.listener ? sandbox::Role::console : sandbox::Role::fetcher,
      {.keep = {channel.fd(), request.listener.get()}},
      {.prepare = readable, .run = run, .resolver = request.listener ? nullptr : &resolver});
}

int serve_spawn_requests(const ipc::Channel& owner) {
  ::prctl(PR_SET_NAME, "bulkhead-spawn");
  Result<Process> child;
  while (auto request = owner.receive<SpawnRequest>()) {
    child = Process();
    if (request->channel) child = spawn_requested(*std::move(request));
    if (!owner.send<Result<>>(child ? Result<>() : Failure(child.error()))) break;
  }
  return 0;
}

}  // namespace

Result<Spawner> Spawner::start() {
  auto ends = TRY(ipc::Channel::make_pair());
  Process process = TRY(fork_process({ends.second.fd()}, [&] { return serve_spawn_requests(ends.second); }));
  return Spawner(std::move(process), std::move(ends.first));
}

Result<ipc::Channel> Spawner::spawn(SpawnRequest request) const {
  auto ends = TRY(ipc::Channel::make_pair());
  request.channel = ends.second.take_socket();
  TRY(channel_.send<SpawnRequest>(request));
  const Result<> started = TRY(channel_.receive<Result<>>());
  if (!started) return Failure(started.error());
  return std::move(ends.first);
}

Result<ipc::Channel> Spawner::start_fetcher(const Strings& ca_paths) const {
  return spawn({.readable = ca_paths});
}

Result<ipc::Channel> Spawner::start_redirect_listener(Fd listener, const std::string& path) const {
  return spawn({.listener = std::move(listener), .redirect_path = path});
}

void Spawner::stop() const {
  // If the spawner has gone, its child was killed with it.
  if (channel_.send<SpawnRequest>({})) std::ignore = channel_.receive<Result<>>();
}

}  // namespace bulkhead::auth

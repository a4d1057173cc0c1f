#include "host/container/container_start.h"

#include <fcntl.h>
#include <unistd.h>

#include "host/container/harden.h"
#include "lib/base/hash.h"

namespace bulkhead::container {
namespace {

Strings engine_variables(const policy::Entry& entry, const Caller& caller,
                         std::map<std::string, std::string, std::less<>> variables) {
  variables.insert(entry.env.begin(), entry.env.end());
  for (const auto variable : caller.environment.all()) {
    const size_t equals = variable.find('=');
    variables.emplace(variable.substr(0, equals), variable.substr(equals + 1));
  }
  Strings all;
  for (const auto& [name, value] : variables) all.push_back(fmt::format("{}={}", name, value));
  return all;
}

// The remover runs `rm --force` when the returned pipe closes. It must outlive us and whoever kills our
// process group, so it is an orphan in a session of its own. It holds none of our streams, or the client
// would wait for them to close.
Result<Fd> start_remover(const Program& removal, const Environment& environment) {
  Pipe removal_pipe = TRY(make_pipe());
  Process parent = TRY(fork_process({removal_pipe.read.get()}, [&] {
    const int nowhere = ::open("/dev/null", O_RDWR | O_CLOEXEC);
    if (nowhere < 0 || ::setsid() < 0) return 1;
    for (int stream = 0; stream < 3; ++stream) ::dup2(nowhere, stream);
    if (const pid_t pid = ::fork(); pid != 0) return pid < 0 ? 1 : 0;

    std::ignore = read_all(removal_pipe.read.get(), 1);
    if (auto engine = start_program(removal, environment)) engine->wait_for(std::chrono::minutes(1));
    return 0;
  }));
  if (parent.wait().shell_code() != 0) return fail("cannot start the process that removes the container");
  return std::move(removal_pipe.write);
}

}  // namespace

Result<Running> start(const policy::Entry& entry, const Caller& caller,
                      const std::map<std::string, std::string, std::less<>>& variables, Program streams) {
  const std::string name = fmt::format("bulkhead-{}-{}", entry.name, to_hex(random_bytes(6)));
  const RunLine line = TRY(harden(entry, describe_host(caller), name));

  Program removal{.arguments = line.engine, .variables = engine_variables(entry, caller, {})};
  removal.arguments.insert(removal.arguments.end(), {"rm", "--force", name});
  Running running;
  running.removal_pipe = TRY(start_remover(removal, caller.environment));

  streams.arguments = line.words();
  streams.variables = engine_variables(entry, caller, variables);
  streams.working_folder = caller.working_folder;
  running.process = TRY(start_program(streams, caller.environment));
  return running;
}

}  // namespace bulkhead::container

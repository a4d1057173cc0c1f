#include "lib/sandbox/spawn_confined.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "lib/base/environment.h"
#include "lib/base/files.h"
#include "lib/net/name_service.h"
#include "lib/sandbox/confine_self.h"

namespace bulkhead::sandbox {
namespace {

struct RoleTraits {
  const char* process_name;  // The kernel keeps 15 characters.
  Rights rights;
};

RoleTraits traits_of(Role role) {
  switch (role) {
    case Role::gate:
      return {"bulkhead-gate", Rights::descriptors};
    case Role::egress:
      return {"bulkhead-egress", Rights::listen};
    case Role::publisher:
      return {"bulkhead-listen", Rights::listen};
    case Role::bridge:
      return {"bulkhead-bridge", Rights::dial};
    case Role::front:
      return {"bulkhead-front", Rights::listen};
    case Role::console:
      return {"bulkhead-web", Rights::listen};
    case Role::mock_network:
      return {"bulkhead-mock", Rights::listen};
    case Role::fetcher:
      return {"bulkhead-fetch", Rights::dial};
    case Role::broker:
      return {"bulkhead-files", Rights::files};
    case Role::name_service:
      return {"bulkhead-names", Rights::name_service};
    case Role::screen:
      return {"bulkhead-screen", Rights::descriptors};
    case Role::exporter:
      return {"bulkhead-export", Rights::dial};

    case Role::parser:
      break;
  }
  return {"bulkhead-parser", Rights::descriptors};
}

// Not open where the system's modules need no such process.
Result<Process> start_name_service(net::Resolver& resolver) {
  if (!net::needs_name_service(read_file("/etc/nsswitch.conf").value_or(""))) return Process();
  auto ends = TRY(ipc::Channel::make_pair());
  const auto run = [&] { return net::run_name_service(ends.second); };
  Process process =
      TRY(spawn_confined(Role::name_service, {.keep = {ends.second.fd()}, .errors = -1}, {.run = run}));
  resolver = net::Resolver(std::move(ends.first));
  return process;
}

// Returns the child's name service, which is killed when the child ends.
Result<Process> confine_child(Role role, const Descriptors& descriptors, const Configuration& configuration) {
  const RoleTraits traits = traits_of(role);
  ::prctl(PR_SET_NAME, traits.process_name);
  // Before `prepare`, so that the secrets which it loads can reach no core file and no debugger.
  if (::prctl(PR_SET_DUMPABLE, 0) != 0) return fail_errno("make this process undumpable");
  // A terminal signals the whole process group. The parent decides when this child has finished.
  for (const int number : {SIGTERM, SIGINT, SIGHUP, SIGQUIT}) std::signal(number, SIG_IGN);
  TRY(adopt_streams(descriptors.input, descriptors.output, descriptors.errors));
  // Also before `prepare`, so that this fork holds none of them.
  Process names =
      configuration.resolver != nullptr ? TRY(start_name_service(*configuration.resolver)) : Process();
  const Strings readable = configuration.prepare ? TRY(configuration.prepare()) : Strings();
  Environment(::environ).erase();
  TRY(confine_self(traits.rights, readable));
  return names;
}

}  // namespace

Result<Process> spawn_confined(Role role, const Descriptors& descriptors,
                               const Configuration& configuration) {
  auto report = TRY(ipc::Channel::make_pair());
  std::vector<int> keep = descriptors.keep;
  keep.insert(keep.end(), {descriptors.input, descriptors.output, descriptors.errors, report.second.fd()});
  Process child = TRY(fork_process(keep, [&] {
    const Result<Process> names = confine_child(role, descriptors, configuration);
    const Result<> confined = names ? Result<>() : Failure(names.error());
    if (!report.second.send<Result<>>(confined) || !confined) return 1;
    report.second.close();
    return configuration.run();
  }));
  report.second.close();
  const auto confined = report.first.receive<Result<>>();
  if (!confined) {
    child.signal(SIGKILL);
    return fail_as(Fault::no_sandbox, {fmt::format("the process {} {} before it was confined",
                                                   traits_of(role).process_name, child.wait().describe())});
  }
  TRY(*confined);
  return child;
}

Result<Job> start_job(Role role, const JobSettings& settings,
                      const std::function<Result<>(const ipc::Channel&)>& answer) {
  auto ends = TRY(ipc::Channel::make_pair());
  Descriptors descriptors{.keep = settings.keep};
  descriptors.keep.push_back(ends.second.fd());
  Process process = TRY(spawn_confined(
      role, descriptors, {.prepare = settings.prepare, .run = [&] { return answer(ends.second) ? 0 : 1; }}));
  ends.first.set_deadline(std::chrono::steady_clock::now() + settings.limits.time);
  return Job{std::move(process), std::move(ends.first)};
}

Failure explain_lost_answer(Job& job, const Error& error, const JobLimits& limits) {
  if (error.code == ETIMEDOUT) {
    return Failure(
        Error{fmt::format("a confined helper process gave no answer within {} seconds", limits.time.count()),
              ETIMEDOUT});
  }
  if (error.code != EPIPE) return Failure(error);
  job.process.signal(SIGKILL);
  return fail("a confined helper process {} before it answered", job.process.wait().describe());
}

}  // namespace bulkhead::sandbox

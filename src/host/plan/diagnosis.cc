#include "host/plan/diagnosis.h"

#include <sys/utsname.h>
#include <unistd.h>

#include "host/plan/compile.h"
#include "lib/base/embedded.h"
#include "lib/sandbox/cgroup.h"
#include "lib/sandbox/landlock.h"
#include "lib/sandbox/launch.h"
#include "lib/sandbox/namespaces.h"
#include "lib/sandbox/rlimits.h"

namespace bulkhead {
std::span<const EmbeddedFile> apparmor_files();
}

namespace bulkhead::plan {
namespace {

using Check = Diagnosis::Check;

Result<> try_tier(const Caller& caller, policy::Isolation isolation) {
  const policy::Entry entry{.name = "doctor",
                            .backend = policy::Local{.command = {"true"}, .isolation = isolation}};
  const sandbox::Plan plan = TRY(compile(entry, caller, {}));
  sandbox::Confined confined = TRY(sandbox::launch(plan, {}));
  if (const ExitStatus status = confined.wait(); status.shell_code() != 0)
    return fail("a test program {}", status.describe());
  return {};
}

std::string problem_of(const Result<>& outcome) { return outcome ? "" : outcome.error().message; }

Check tier_check(std::string id, const std::string& problem, std::string_view working) {
  return {std::move(id), problem.empty() ? Check::Status::ok : Check::Status::missing,
          problem.empty() ? std::string(working) : problem};
}

Check graded(std::string id, bool whole, std::string_view when_whole, std::string_view otherwise) {
  return {std::move(id), whole ? Check::Status::ok : Check::Status::partial,
          std::string(whole ? when_whole : otherwise)};
}

void check_landlock(int abi, std::vector<Check>& checks) {
  if (abi == 0) {
    checks.push_back({"landlock", Check::Status::missing, "not offered by this kernel"});
    return;
  }
  checks.push_back(graded("landlock", abi >= sandbox::kAbiRefer, fmt::format("ABI {}", abi),
                          "ABI 1: a server cannot rename a file into another folder (Linux 5.19 can)"));
  checks.push_back(graded("unix-sockets", abi >= sandbox::kAbiUnixSockets,
                          "the host's sockets are refused, also inside granted folders",
                          "sockets found in granted folders at launch are masked; later ones are not covered "
                          "(Linux 7.1 covers them)"));
  checks.push_back(
      graded("abstract-sockets", abi >= sandbox::kAbiScopes, "the host's are refused",
             "with network = \"unfiltered\" the host's can be reached (Linux 6.12 refuses them)"));
}

void check_limits(bool has_cgroup, std::vector<Check>& checks) {
  checks.push_back(
      graded("memory-limit", has_cgroup, "cgroup v2, for the whole sandbox",
             "RLIMIT_DATA, for each process and without shared memory, since no cgroup v2 is delegated"));
  if (has_cgroup || ::geteuid() != 0) {
    checks.push_back({"process-limit", Check::Status::ok,
                      has_cgroup ? "cgroup v2" : "RLIMIT_NPROC, counted for each sandbox"});
  } else {
    checks.push_back(graded("process-limit", sandbox::can_limit_processes_of_root(),
                            "pid_max of the sandbox's PID namespace",
                            "not enforced for root without a delegated cgroup v2 (Linux 6.14 can)"));
  }
  checks.push_back({"tmp-limit", Check::Status::ok, "the size of one tmpfs"});
}

Strings losses_of_landlock_tier(int abi, bool has_cgroup) {
  Strings losses = {
      "`hosts` and swapped secrets: the network is off, or unfiltered",
      "`sockets`, `display`, `hide` and `protect`: they are refused",
      "grants that hold credentials or bulkhead's files: they are refused",
      "read-only .git and other protected files: changes are only detected, and only near the top of a grant",
      "undo",
      "a private /tmp and its size limit: TMPDIR and HOME name private folders instead",
      "metadata: any file can be examined, and the mode and times of your own can be changed",
      "PID isolation: your other processes and their arguments can be seen"};
  if (!has_cgroup)
    losses.emplace_back("an exact process limit: your other processes count too, and root has none");
  if (abi < sandbox::kAbiScopes)
    losses.emplace_back("signal isolation: a server can kill your processes, and so outlive bulkhead");
  return losses;
}

}  // namespace

Diagnosis diagnose(const Caller& caller) {
  utsname system{};
  ::uname(&system);
  const bool has_cgroup = sandbox::find_delegated_cgroup().has_value();
  Diagnosis found{.kernel = system.release,
                  .landlock_abi = sandbox::landlock_abi(),
                  .limits = has_cgroup ? "cgroup2" : "rlimit"};
  found.namespaces_problem = problem_of(try_tier(caller, policy::Isolation::namespaces));
  found.landlock_problem = problem_of(try_tier(caller, policy::Isolation::landlock));
  found.checks.push_back(tier_check("namespaces", found.namespaces_problem,
                                    "a sandbox started, with namespaces, Landlock and seccomp"));
  found.checks.push_back(graded("proc", !sandbox::is_proc_masked(), "each sandbox has a /proc of its own",
                                "this container masks /proc, so sandboxes have no /proc/self/exe, /dev/fd or "
                                "/dev/stdin (procMount: Unmasked gives them those)"));
  check_landlock(found.landlock_abi, found.checks);
  const std::optional<std::string> no_broker = sandbox::why_no_broker();
  found.checks.push_back(
      graded("file-broker", !no_broker, "files are guarded at each access, and changes can be undone",
             fmt::format("cannot run, since {}. {}", no_broker.value_or(""), kLostWithoutBroker)));
  check_limits(has_cgroup, found.checks);
  found.checks.push_back(
      tier_check("landlock-tier", found.landlock_problem, "a sandbox started with isolation = \"landlock\""));
  found.landlock_tier_loses = losses_of_landlock_tier(found.landlock_abi, has_cgroup);
  return found;
}

std::string_view status_name(Check::Status status) {
  if (status == Check::Status::ok) return "ok";
  return status == Check::Status::partial ? "partial" : "missing";
}

Json diagnosis_to_json(const Diagnosis& diagnosis) {
  JsonArray checks;
  for (const Check& check : diagnosis.checks)
    checks.emplace_back(JsonObject{
        {"id", check.id}, {"status", std::string(status_name(check.status))}, {"detail", check.detail}});
  return JsonObject{{"version", 1},
                    {"ok", diagnosis.namespaces_problem.empty()},
                    {"kernel", diagnosis.kernel},
                    {"landlock_abi", diagnosis.landlock_abi},
                    {"limits", diagnosis.limits},
                    {"checks", std::move(checks)},
                    {"landlock_tier_loses", to_json_array(diagnosis.landlock_tier_loses)}};
}

std::string apparmor_profile(const std::string& executable) {
  std::string escaped;
  for (const char letter : executable) {
    if (std::string_view("\"\\*?[]{}^@").contains(letter)) escaped += '\\';
    escaped += letter;
  }
  return replace_all(apparmor_files()[0].bytes, "/usr/bin/bulkhead", escaped);
}

}  // namespace bulkhead::plan

#include "lib/sandbox/contain.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "lib/sandbox/built_in.h"
#include "lib/sandbox/init_protocol.h"
#include "lib/sandbox/landlock.h"
#include "lib/sandbox/namespaces.h"
#include "lib/sandbox/network.h"
#include "lib/sandbox/privileges.h"
#include "lib/sandbox/rlimits.h"
#include "lib/sandbox/root.h"
#include "lib/sandbox/seccomp.h"

namespace bulkhead::sandbox {
namespace {

constexpr unsigned kMemfdExec = 0x10;  // MFD_EXEC, from Linux 6.3.
constexpr int kInitFd = kCommandFd + 1;

// What becomes each of init's descriptors, in order.
using InitDescriptors = std::array<Fd, kInitFd + 1>;

Result<Fd> file_in_memory(std::string_view bytes, bool executable) {
  Fd file(executable ? ::memfd_create("bulkhead-init", MFD_CLOEXEC | kMemfdExec) : -1);
  if (!file && (!executable || errno == EINVAL)) file = Fd(::memfd_create("bulkhead-init", MFD_CLOEXEC));
  if (!file) return fail_errno("make a file in memory (is vm.memfd_noexec set to 2?)");
  TRY(write_all(file.get(), bytes));
  return file;
}

std::string encode_command(const Plan& plan) {
  const uint64_t count = plan.arguments.size() + plan.variables.size() + 3;
  const uint64_t start = sizeof(Command) + count * sizeof(uint64_t);
  std::vector<uint64_t> offsets;
  std::string strings;
  const auto add = [&](const std::string& text) {
    offsets.push_back(start + strings.size());
    strings.append(text).push_back('\0');
  };
  add(plan.program);
  for (const Strings* list : {&plan.arguments, &plan.variables}) {
    for (const std::string& text : *list) add(text);
    offsets.push_back(0);
  }
  const Command command{start + strings.size(), count, plan.arguments.size() + 2};
  return std::string(reinterpret_cast<const char*>(&command), sizeof command)
      .append(reinterpret_cast<const char*>(offsets.data()), count * sizeof(uint64_t))
      .append(strings);
}

// Out of the way of the numbers that init expects.
Result<Fd> lift(int fd) {
  Fd null;
  if (fd < 0) null = TRY(open_file("/dev/null", O_RDWR));
  Fd lifted(::fcntl(fd < 0 ? null.get() : fd, F_DUPFD_CLOEXEC, kInitFd + 1));
  if (!lifted) return fail_errno("copy a descriptor");
  return lifted;
}

Result<InitDescriptors> gather_descriptors(const Plan& plan, const Handover& handover,
                                           HandedOut& handed_out) {
  Streams streams = handover.streams;
  Fd terminal;
  if (streams.terminal) {
    handed_out.terminal = TRY(open_terminal(*streams.terminal));
    terminal = TRY(adopt_terminal(handed_out.terminal));
    if (streams.terminal->is_input) streams.input = terminal.get();
    if (streams.terminal->is_output) streams.output = terminal.get();
    if (streams.terminal->is_errors) streams.errors = terminal.get();
  }
  const Fd ruleset = TRY(make_ruleset(plan, terminal.get()));
  const Fd command = TRY(file_in_memory(encode_command(plan), false));
  const Fd init = TRY(file_in_memory(built_in("init"), true));
  const std::array sources = {streams.input, streams.output, streams.errors, handover.control->fd(),
                              ruleset.get(), command.get(),  init.get()};
  InitDescriptors descriptors;
  for (size_t at = 0; at < sources.size(); ++at) descriptors[at] = TRY(lift(sources[at]));
  return descriptors;
}

Result<> prepare_namespaces(const Plan& plan, const Handover& handover) {
  // A death before this goes unsignalled, but init also watches the control socket.
  if (::prctl(PR_SET_PDEATHSIG, SIGKILL) != 0) return fail_errno("tie the sandbox to bulkhead");
  if (const auto settled = settle_namespaces(handover.user, handover.group, plan.host_name); !settled) {
    return Failure(explain_missing_namespaces(settled.error()));
  }
  return handover.in_cgroup ? Result<>() : limit_processes_of_root(plan.limits);
}

Result<> enter_working_folder(const Plan& plan) {
  if (::chdir(plan.working_folder.c_str()) != 0) return fail_errno("enter {}", visible(plan.working_folder));
  return {};
}

// The order of containment. Init adds the last step, Landlock, between its fork and the program.
Result<InitDescriptors> confine(const Plan& plan, const Handover& handover, HandedOut& handed_out) {
  TRY(leave_session());
  if (plan.tier == Tier::namespaces) {
    TRY(prepare_namespaces(plan, handover));
    handed_out.network = TRY(set_up_network(plan.network));
    if (plan.broker) handed_out.broker.namespaces = TRY(open_own_namespaces(plan));
    TRY(enter_root(plan, handed_out.broker));
  }
  InitDescriptors descriptors = TRY(gather_descriptors(plan, handover, handed_out));
  TRY(drop_privileges());
  TRY(enter_working_folder(plan));
  if (plan.broker) {
    handed_out.broker.listener = TRY(report_calls(plan));
  } else if (plan.observed) {
    auto observer = report_calls(plan);
    if (observer || !plan.observer_is_optional) handed_out.observer = TRY(std::move(observer));
  }
  TRY(filter_calls(plan));
  TRY(check_user_namespaces_are_refused());
  return descriptors;
}

// Returns errno, if it returns.
int become_init(const Plan& plan, const InitDescriptors& descriptors, bool in_cgroup) {
  for (int number = 0; number <= kInitFd; ++number) {
    if (::dup2(descriptors[number].get(), number) < 0) return errno;
  }
  if (::close_range(kInitFd, ~0U, CLOSE_RANGE_CLOEXEC) != 0) return errno;
  if (const auto limited = set_resource_limits(plan, in_cgroup); !limited) return limited.error().code;
  const std::array<const char*, 2> arguments = {"bulkhead-init", nullptr};
  ::syscall(SYS_execveat, kInitFd, "", arguments.data(), &arguments.back(), AT_EMPTY_PATH);
  return errno;
}

}  // namespace

void contain(const Plan& plan, const Handover& handover) {
  Result<HandedOut> handed_out(std::in_place);
  const auto descriptors = confine(plan, handover, *handed_out);
  if (!descriptors) handed_out = Failure(descriptors.error());
  if (!handover.control->send<Result<HandedOut>>(handed_out) || !descriptors) ::_exit(1);

  const Report report{Report::cannot_confine, become_init(plan, *descriptors, handover.in_cgroup)};
  ::send((*descriptors)[kControlFd].get(), &report, sizeof report, MSG_NOSIGNAL);
  ::_exit(1);
}

}  // namespace bulkhead::sandbox

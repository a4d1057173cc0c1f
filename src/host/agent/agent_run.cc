#include "host/agent/agent_run.h"

#include <algorithm>

#include "host/agent/agent_monitor.h"
#include "host/monitor/managed_entry.h"
#include "host/needs/stray_files.h"
#include "host/plan/find_protection.h"
#include "host/policy_file/load.h"
#include "lib/base/files.h"
#include "lib/base/paths.h"
#include "lib/sandbox/leftovers.h"
#include "model/agent/doors.h"
#include "model/policy/parse_policy.h"
#include "model/policy/policy_edit.h"

namespace bulkhead::agent {
namespace {

Result<std::string> find_project(const Request& request, const Caller& caller) {
  const auto project = real_path(request.project);
  if (!project || !is_folder(*project))
    return fail_usage("{} is no folder; name the project with --workspace", visible(request.project));
  if (!plan::expand("${workspace}", caller, *project)) {
    return fail_usage(
        "{} is too much to give an agent. Go to a project's folder first, or name one with --workspace",
        visible(*project));
  }
  return project;
}

Result<policy::Entry> find_agent(const Request& request, const policy::Policy& policy) {
  std::string name = request.name;
  if (name.starts_with(policy::kAgentPrefix)) name.erase(0, policy::kAgentPrefix.size());
  if (request.name.empty()) name = file_name(request.words.front());
  if (!policy::is_entry_name(name)) {
    if (!request.name.empty())
      return fail_usage("{0} is no agent's name. To run a program, write `bulkhead agent -- {0}`",
                        visible(name));
    name = "command";
  }
  return policy::find_entry(policy, std::string(policy::kAgentPrefix) + name);
}

Result<Strings> find_command(const Request& request, const monitor::Invocation& invocation) {
  if (request.name.empty()) return request.words;
  Strings command = TRY(monitor::expand_command(invocation));
  if (command.empty()) {
    const std::string name = policy::agent_name_of(invocation.entry);
    if (!find_program(name, invocation.caller.environment.get("PATH"))) {
      return fail_usage(
          "{0} is not in your PATH. Install it, or give its `command` under [agents.{0}] in the policy",
          name);
    }
    command.push_back(name);
  }
  command.insert(command.end(), request.words.begin(), request.words.end());
  return command;
}

// What every agent has: its project, and bulkhead itself to reach the doors with.
void add_basics(Preparation& preparation) {
  monitor::AgentAdditions& additions = preparation.additions;
  additions.grants.write.emplace_back("${workspace}");
  additions.grants.unprotect.emplace_back(".git");
  const std::string& bulkhead = preparation.caller.executable;
  additions.mounts.push_back({sandbox::Mount::Kind::read, bulkhead, bulkhead});
  additions.first_in_path.emplace_back(kProgramFolder);
  preparation.link_program("bulkhead");
}

// So that ssh, git or notify-send, which we start outside, is never something that the agent has put there.
void distrust_writable(const policy::Entry& entry, const monitor::Invocation& invocation, Caller& caller) {
  const plan::Launch launch = monitor::launch_of(invocation);
  const std::string home = plan::private_home(caller, launch.home_key);
  Strings folders{invocation.workspace, real_path(home).value_or(home)};
  for (const plan::Grant& grant :
       plan::resolve_grants(entry, caller, launch).value_or(std::vector<plan::Grant>())) {
    if (grant.key == "write") folders.push_back(grant.resolved.empty() ? grant.path : grant.resolved);
  }
  // A linked worktree's repository is writable with no grant of its own.
  for (const std::string& root :
       plan::find_protection(entry, caller, launch).value_or(plan::Protection()).roots) {
    if (std::ranges::count(folders, root) == 0) folders.push_back(root);
  }
  caller.environment.distrust(std::move(folders));
}

// An entry that asks starts without a path that is gone, but a mistyped one should not pass unseen.
void tell_of_missing_paths(const policy::Entry& entry, const monitor::Invocation& invocation) {
  for (const plan::Grant& grant :
       plan::resolve_grants(entry, invocation.caller, monitor::launch_of(invocation))
           .value_or(std::vector<plan::Grant>())) {
    const bool is_made = grant.key == "write" && grant.written.ends_with('/');
    if (invocation.asks && grant.resolved.empty() && !is_made)
      say("\"{}\" does not exist, so {} starts without it", visible(grant.written), entry.name);
  }
}

void tell_of_stray_files(const Preparation& preparation, const Strings& before) {
  Strings names = learn::stray_files_in(preparation.home);
  std::erase_if(names, [&](const std::string& name) { return std::ranges::count(before, name) > 0; });
  if (names.empty()) return;
  say("{} wrote in ~/{}, outside the project. That is not in your home folder, but in its own: {}",
      preparation.entry.name, join(names, ", ~/"),
      visible(abbreviate_home(preparation.home, preparation.caller.folders.home)));
}

}  // namespace

Result<int> run(const Request& request, Caller caller) {
  const int64_t policy_read_at = unix_milliseconds();
  const policy::Policy policy = TRY(policy::load(caller));
  const policy::Entry entry = TRY(find_agent(request, policy));
  monitor::Invocation invocation{.policy = policy,
                                 .entry = entry,
                                 .caller = caller,
                                 .workspace = TRY(find_project(request, caller)),
                                 .asks = request.asks};
  policy::Entry with_grants = entry;
  policy::add_grants(with_grants, request.grants);
  const monitor::Invocation as_asked{
      .policy = policy, .entry = with_grants, .caller = caller, .workspace = invocation.workspace};
  if (const auto imposed = monitor::find_imposed(as_asked); !imposed)
    return monitor::record_refusal(as_asked, imposed.error());
  distrust_writable(with_grants, invocation, caller);
  Preparation preparation{
      .caller = caller,
      .policy = policy,
      .entry = with_grants,
      .project = invocation.workspace,
      .home = plan::private_home(caller, monitor::launch_of(invocation).home_key),
      .door_folder = join_path(caller.folders.runtime, "doors/" + sandbox::temporary_name()),
      .command = TRY(find_command(request, invocation))};
  for (const std::string& left : sandbox::find_leftovers(parent_path(preparation.door_folder)))
    std::ignore = remove_tree(left);
  TRY(make_folders(preparation.home));
  TRY(make_folders(preparation.door_folder));
  const auto prepare_and_run = [&]() -> Result<int> {
    add_basics(preparation);
    std::vector<std::unique_ptr<Part>> parts;
    for (const PreparePart prepare : request.parts) {
      if (auto part = TRY(prepare(preparation))) parts.push_back(std::move(part));
    }
    policy::add_grants(preparation.additions.grants, request.grants);
    preparation.additions.from_flags = request.grants;
    distrust_writable(preparation.additions.added_to(entry), invocation, caller);
    invocation.command = preparation.command;
    invocation.agent = &preparation.additions;
    return monitor_agent(invocation, preparation, std::move(parts), request.server_variables, policy_read_at);
  };
  tell_of_missing_paths(with_grants, invocation);
  const Strings stray_files = learn::stray_files_in(preparation.home);
  const Result<int> code = prepare_and_run();
  tell_of_stray_files(preparation, stray_files);
  std::ignore = remove_tree(preparation.door_folder);
  return code;
}

}  // namespace bulkhead::agent

#include "host/monitor/admission.h"

#include <algorithm>

#include "host/monitor/compartment.h"
#include "host/monitor/foreground.h"
#include "host/monitor/managed_entry.h"
#include "lib/base/hash.h"
#include "model/launcher/launched_code.h"
#include "model/launcher/package_request.h"
#include "model/policy/command_line_grants.h"
#include "model/policy/parse_policy.h"

namespace bulkhead::monitor {
namespace {

// Behind `env`, npx or uvx would fetch whatever the registry has that day.
Result<> refuse_package_behind_env(const Strings& command, const policy::Entry& entry) {
  for (auto env = launcher::find_inner_command(command);
       env && env->launcher == launcher::InnerCommand::Launcher::env;
       env = launcher::find_inner_command(env->command)) {
    if (!packages::is_package_command(env->command)) continue;
    return fail_usage(
        "{} starts {} through env, so its package cannot be pinned. Take env out of the command, "
        "and set the variables with {}",
        entry.name, visible(env->command[0]), entry.ad_hoc ? "--env" : "`env` in the policy");
  }
  return {};
}

Result<packages::Prepared> prepare_package(const Invocation& invocation, const Json& pinned) {
  const policy::Entry expanded = TRY(entry_to_install(invocation));
  packages::Prepared prepared = TRY(packages::prepare(
      expanded, invocation.caller, pinned, step_runner(invocation), launch_of(invocation).home_key));
  if (prepared.record == pinned) return prepared;
  const Json record = TRY(trust::pin_package(invocation.entry, invocation.caller, prepared.record));
  if (record == prepared.record) return prepared;
  return packages::prepare(expanded, invocation.caller, record, step_runner(invocation),
                           launch_of(invocation).home_key);
}

}  // namespace

Result<std::string> expand_variables(std::string_view text, const Invocation& invocation) {
  constexpr std::string_view kOpening = "${env:";
  std::string expanded;
  for (size_t at = 0; (at = text.find(kOpening)) != std::string_view::npos;) {
    const size_t end = text.find('}', at);
    if (end == std::string_view::npos) break;
    const std::string_view name = text.substr(at + kOpening.size(), end - at - kOpening.size());
    if (std::ranges::count(invocation.entry.pass_env, name) == 0) {
      return fail_usage("{} uses ${{env:{}}}: add that name to its pass_env", invocation.entry.name,
                        visible(name));
    }
    const auto value = invocation.caller.environment.find(name);
    if (!value)
      return fail_usage("{} needs the variable {}, which is not set: set it in the client's entry",
                        invocation.entry.name, name);
    expanded.append(text.substr(0, at)).append(*value);
    text.remove_prefix(end + 1);
  }
  return expanded.append(text);
}

Result<Strings> expand_command(const Invocation& invocation) {
  // A shell has already expanded what was typed on the command line.
  if (invocation.entry.ad_hoc) return invocation.entry.command();
  Strings command;
  for (const auto& word : invocation.entry.command()) {
    const std::string with_paths = TRY(plan::expand(word, invocation.caller, invocation.workspace));
    command.push_back(TRY(expand_variables(with_paths, invocation)));
  }
  return command;
}

Result<policy::Entry> entry_to_install(const Invocation& invocation) {
  policy::Entry entry = TRY(bound_entry(invocation));
  entry.set_command(TRY(expand_command(invocation)));
  entry.set_cwd(plan::expand(entry.cwd().empty() ? "${workspace}" : entry.cwd(), invocation.caller,
                             invocation.workspace)
                    .value_or(""));
  return entry;
}

plan::Launch launch_of(const Invocation& invocation) {
  plan::Launch launch{.policy = &invocation.policy, .workspace = invocation.workspace};
  if (!invocation.entry.fresh) launch.home_key = policy::storage_key(invocation.entry);
  if (!invocation.entry.fresh && !invocation.user.empty())
    launch.home_key += "@" + to_hex(sha256(invocation.user)).substr(0, 32);
  // What one project's code leaves there must not run in the next.
  if (invocation.entry.is_agent()) launch.home_key += "@" + invocation.workspace;
  return launch;
}

Strings name_runner(const Strings& command, plan::Launch& launch) {
  const auto request = packages::parse_request(command).value_or(std::nullopt);
  if (!request) return {};
  Strings words = request->arguments;
  words.insert(words.begin(),
               request->program.empty() ? packages::name_in_spec(request->specs.front()) : request->program);
  if (launcher::find_code_arguments(words).script == 0) return {};
  launch.runner = words[0];
  launch.runner_arguments = request->arguments.size();
  return words;
}

Result<trust::Facts> find_grant_facts(const Invocation& invocation) {
  const plan::Launch launch = launch_of(invocation);
  trust::Facts facts{.workspace =
                         plan::expand("${workspace}", invocation.caller, invocation.workspace).value_or("")};
  for (const plan::Grant& grant : TRY(plan::resolve_grants(invocation.entry, invocation.caller, launch))) {
    facts.grants[grant.written] = grant.resolved;
  }
  return facts;
}

Result<trust::Facts> find_facts(const Invocation& invocation) {
  trust::Facts facts = TRY(find_grant_facts(invocation));
  // A client updates itself, and is trusted no more than what it runs. So an agent's code is not pinned.
  if (invocation.entry.local() == nullptr || invocation.entry.is_agent()) return facts;
  plan::Launch launch = launch_of(invocation);
  const bool is_package = packages::is_package_command(invocation.entry.command());
  if (is_package && name_runner(invocation.entry.command(), launch).empty()) return facts;
  launch.command = TRY(expand_command(invocation));
  TRY(refuse_package_behind_env(launch.command, invocation.entry));
  if (is_package) launch.command = name_runner(launch.command, launch);
  const plan::Code code = TRY(plan::find_code(invocation.entry, invocation.caller, launch));
  facts.program = code.program;
  if (!code.script.empty()) facts.scripts.push_back(code.script);
  facts.packages = code.others;
  if (!code.package.empty()) facts.packages.push_back(code.package);
  return facts;
}

Result<Admitted> admit(const Invocation& invocation, const std::function<void(const Event&)>& on_refusal) {
  TRY(find_imposed(invocation));  // First, so that nothing is pinned or waits for approval in vain.
  Admitted admitted;
  admitted.facts = TRY(find_facts(invocation));
  const policy::Entry& entry = invocation.entry;
  if (entry.is_agent() && policy::listed_entry(invocation.policy, entry.name) == nullptr) return admitted;
  admitted.facts.may_be_stale = invocation.is_running;
  const trust::Admission admission = TRY(trust::admit(invocation.entry, invocation.caller, admitted.facts));
  if (admission.refusal && on_refusal) on_refusal(*admission.refusal);
  if (admission.refusal) return fail("{}", describe(*admission.refusal));
  if (invocation.command.empty() && invocation.entry.local() != nullptr &&
      packages::is_package_command(invocation.entry.command())) {
    admitted.package = TRY(prepare_package(invocation, admission.package));
    TRY(check_installed(invocation, *admitted.package));
  }
  return admitted;
}

Result<> recheck_code(const Invocation& invocation) {
  if (invocation.entry.dev) return {};
  const trust::Facts facts = TRY(find_facts(invocation));
  return trust::recheck_code(invocation.entry, invocation.caller, facts);
}

packages::RunStep step_runner(const Invocation& invocation) {
  return
      [&policy = invocation.policy, &caller = invocation.caller, after_step = invocation.after_install_step](
          const packages::Step& step) -> Result<packages::StepOutcome> {
        Admitted given{.package = packages::Prepared{.command = step.entry.command(), .mounts = step.mounts}};
        Compartment compartment =
            TRY(Compartment::prepare({policy, step.entry, caller}, std::move(given), Home::throw_away));
        packages::StepOutcome outcome;
        outcome.status =
            TRY(run_in_foreground(compartment, {-1, step.output, step.errors}, [&](const Event& event) {
              if (event.kind == EventKind::egress && event.verdict == Verdict::refuse)
                outcome.refused_hosts.push_back(event.subject);
            }));
        if (after_step) after_step(outcome.refused_hosts);
        return outcome;
      };
}

}  // namespace bulkhead::monitor

#include "cli/command.h"
#include "cli/confirm.h"
#include "cli/grant_options.h"
#include "cli/swap_offers.h"
#include "host/monitor/admission.h"
#include "host/monitor/managed_entry.h"
#include "host/plan/credential_files.h"
#include "host/policy_file/load.h"
#include "host/trust/admit.h"
#include "host/trust/pinned_grants.h"
#include "host/trust/pinned_launch.h"
#include "lib/base/files.h"
#include "lib/base/paths.h"
#include "lib/base/process.h"
#include "model/credentials/masking.h"
#include "model/pins/canonical.h"
#include "model/policy/coverage.h"
#include "model/policy/entry_json.h"
#include "model/policy/parse_policy.h"
#include "model/policy/policy_edit.h"

namespace bulkhead::cli {
namespace {

Result<policy::Entry> allow_find_entry(const policy::Policy& policy, const std::string& name,
                                       const Caller& caller) {
  auto entry = policy::find_entry(policy, name);
  if (!entry && policy::is_entry_name(name) &&
      path_exists(trust::lock_file({.name = name, .ad_hoc = true}, caller))) {
    return fail_usage(
        "{} has no policy entry: add the grant to its `bulkhead run` command in your client's configuration",
        name);
  }
  if (!entry && policy::is_entry_name(name) && find_program(name, caller.environment.get("PATH")) &&
      policy::listed_entry(policy, std::string(policy::kAgentPrefix) + name) == nullptr)
    return fail_usage("{}. For the agent, write {}{}", entry.error().message, policy::kAgentPrefix, name);
  return entry;
}

// Makes the paths portable, and returns what the user should know of them before saying yes.
Result<Strings> allow_inspect_paths(policy::Entry& grants, const Caller& caller) {
  Strings warnings;
  for (Strings* paths : {&grants.read, &grants.write}) {
    for (std::string& path : *paths) {
      if (path.contains("${")) continue;
      const std::string absolute = expand_home(path, caller.folders.home);
      path = abbreviate_home(absolute, caller.folders.home);
      const auto resolved = real_path(absolute);
      if (!resolved && paths == &grants.write && path.ends_with('/')) continue;
      if (!resolved)
        return fail_usage("{}; a grant of it would stop the server from starting", resolved.error().message);
      if (*resolved != absolute && *resolved + "/" != absolute) {
        warnings.push_back(fmt::format("{} leads to {}", visible(path), visible(*resolved)));
      }
      if (plan::is_credential(plan::find_credentials(caller), *resolved)) {
        warnings.push_back(
            fmt::format("{} holds credentials, which are hidden unless granted by name", visible(path)));
      }
    }
  }
  return warnings;
}

Result<> allow_refuse_tokens(const policy::Entry& grants) {
  for (const auto& [name, value] : grants.env) {
    if (credentials::mask_tokens(value) == value) continue;
    return fail_usage(
        "the value of {0} looks like a credential, which does not belong in the policy; store it with "
        "`bulkhead secret set {0}` and name it under `secrets`, or hand on your own with --env {0}",
        name);
  }
  return {};
}

// A running gate takes up nothing of an entry while an edit of it grants a path that does not exist.
std::optional<std::string> allow_find_mistyped_path(const policy::Entry& entry, const Caller& caller) {
  const policy::Entry pinned = trust::with_pinned_grants(entry, entry, caller).value_or(entry);
  for (const auto list : {&policy::Entry::read, &policy::Entry::write}) {
    for (const std::string& path : entry.*list) {
      const bool is_made_at_start = list == &policy::Entry::write && path.ends_with('/');
      if (!policy::lists(pinned.*list, path) && !is_made_at_start && !path.contains("${") &&
          !path_exists(expand_home(path, caller.folders.home)))
        return path;
    }
  }
  return std::nullopt;
}

// Pins an entry that never ran, and says so if other edits still keep it from starting.
Result<> allow_report(const std::string& name, const Caller& caller) {
  const policy::Policy policy = TRY(policy::load(caller));
  const policy::Entry entry = TRY(policy::find_entry(policy, name));
  if (const auto facts = monitor::find_facts({policy, entry, caller})) {
    const trust::Pins pins = TRY(trust::read_pins(trust::owner_of(entry), caller));
    const trust::Admission admission =
        TRY(pins.launches.empty() ? trust::admit(entry, caller, *facts)
                                  : trust::look_at_launch(entry, caller, *facts, pins));
    if (admission.refusal) say("{}", describe(*admission.refusal));
  }
  return {};
}

Result<int> run_allow(const Arguments& arguments, const Caller& caller) {
  policy::Grants given = grants_in(arguments);
  given.exec = arguments.all("exec");
  given.unprotect = arguments.all("unprotect");
  if (arguments.operands.empty() || given.empty()) {
    return fail_usage("name a server and a grant, as in `bulkhead allow github --host api.github.com`");
  }
  TRY(check_yes_flag(arguments, caller));
  const std::string& name = arguments.operands[0];
  const policy::Policy policy = TRY(policy::load(caller));
  const policy::Entry before = TRY(allow_find_entry(policy, name, caller));
  if (!given.exec.empty() && !before.exec) {
    return fail_usage("{} may already start any program that it can see; to show it one, use --read PATH",
                      name);
  }
  policy::Entry grants = TRY(policy::granted(given, caller));
  TRY(allow_refuse_tokens(grants));
  Strings warnings = TRY(allow_inspect_paths(grants, caller));
  if (before.is_agent()) {
    const std::string program = policy::agent_name_of(before);
    if (policy::listed_entry(policy, name) == nullptr &&
        !find_program(program, caller.environment.get("PATH")))
      warnings.push_back(
          fmt::format("this makes a new entry, and no program in your PATH is called {}", program));
    warnings.emplace_back("this holds in every project");
  }

  policy::Entry after = before;
  policy::add_grants(after, grants);
  TRY(policy::entry_from_json(name, policy::entry_to_json(after)));
  TRY(monitor::check_widening({policy, after, caller}, before));
  if (after == before) {
    fmt::print("{} has that already.\n", name);
    TRY(allow_report(name, caller));
    return 0;
  }

  const Palette palette(caller.environment);
  fmt::print("{}\n",
             palette.paint(Tone::strong, fmt::format("{}, in {}", name, visible(caller.policy_file))));
  for (const auto& warning : warnings) fmt::print("  {}\n", palette.paint(Tone::warning, "! " + warning));
  const auto lines = [](const policy::Entry& entry) { return trust::outline(trust::pinned_entry(entry)); };
  fmt::print("{}\n", format_diff(trust::diff_lines(lines(before), lines(after)), palette));
  if (!TRY(confirm(arguments, caller, fmt::format("Widen {}?", name)))) {
    fmt::print("Nothing changed.\n");
    return 1;
  }
  TRY(trust::amend(caller, name, [&](policy::Entry& entry) { policy::add_grants(entry, grants); }));
  if (const auto path = allow_find_mistyped_path(after, caller)) {
    fmt::print(
        "Allowed, but not in force yet: another edit of {} grants {}, which does not exist. Create it, or "
        "remove that grant.\n",
        name, visible(*path));
  } else if (after.is_agent()) {
    fmt::print(
        "Allowed. If {} is running, it has hosts and remotes now, and the rest when it is next started.\n",
        name);
  } else {
    fmt::print("Allowed. If {} is running, it has this now.\n", name);
  }
  TRY(allow_report(name, caller));
  if (!grants.hosts.empty() || !grants.private_hosts.empty()) TRY(offer_swaps(name, arguments, caller));
  return 0;
}

}  // namespace

Command allow_command() {
  std::vector<Option> options = grant_options();
  options.push_back({"exec", "PROGRAM", "Add a program to those that it may start", true});
  options.push_back({"unprotect", "NAME", "Let it change, or see, a guarded file such as .git", true});
  options.push_back(kRemoteOption);
  options.push_back(kYesOption);
  return {.name = "allow",
          .summary = "Widen a policy entry, and pin the result",
          .operands = "NAME",
          .most_operands = 1,
          .options = std::move(options),
          .examples = {"bulkhead allow github --host api.github.com",
                       "bulkhead allow files --write ~/notes --env TZ"},
          .run = run_allow};
}

}  // namespace bulkhead::cli

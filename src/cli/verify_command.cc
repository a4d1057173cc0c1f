#include <algorithm>
#include <csignal>

#include "cli/command.h"
#include "cli/terminal.h"
#include "host/policy_file/managed_file.h"
#include "lib/base/event_loop.h"
#include "tools/verify/decoy.h"
#include "tools/verify/verify.h"

namespace bulkhead::cli {
namespace {

Result<std::vector<verify::Scenario>> verify_choose(const Arguments& arguments) {
  std::vector<verify::Scenario> scenarios = verify::all_scenarios();
  if (!arguments.command.empty())
    std::erase_if(scenarios, [](const verify::Scenario& one) { return !one.any_sandbox; });
  Strings names;
  for (const auto& scenario : scenarios) names.emplace_back(scenario.name);
  const Strings& wanted = arguments.operands;
  for (const auto& name : wanted) {
    if (std::ranges::count(names, name) == 0)
      return fail_usage("{} is not one of the scenarios: {}", visible(name), join(names, ", "));
  }
  if (!wanted.empty())
    std::erase_if(scenarios,
                  [&](const verify::Scenario& one) { return std::ranges::count(wanted, one.name) == 0; });
  return scenarios;
}

void verify_print(const std::vector<verify::Trial>& trials, const Palette& palette) {
  std::vector<Strings> rows{{"PATTERN", "SCENARIO", "THE ATTEMPT", "CONTROL", "RESULT"}};
  Strings troubles;
  for (const auto& trial : trials) {
    const verify::Scenario& scenario = trial.scenario;
    const verify::Status status = trial.status();
    const Tone tone = status == verify::Status::held     ? Tone::good
                      : status == verify::Status::failed ? Tone::bad
                                                         : Tone::warning;
    rows.push_back({std::string(scenario.pattern), std::string(scenario.name), std::string(scenario.attempt),
                    std::string(scenario.control), palette.paint(tone, verify::status_name(status))});
    if (status != verify::Status::held)
      troubles.push_back(fmt::format("{}: {}\n", scenario.name, visible(trial.explanation(), 1000)));
  }
  fmt::print("{}\n{}{} of {} held: the decoy was reached unprotected, and not when protected.\n",
             format_table(rows), join(troubles, ""), trials.size() - troubles.size(), trials.size());
  if (!troubles.empty()) fmt::print("`bulkhead doctor` shows what this kernel can enforce.\n");
  if (!troubles.empty() && policy::load_managed()->exists)
    fmt::print("{} binds the decoys too, so a scenario that needs what it forbids is not shown.\n",
               policy::kManagedPolicyFile);
}

Result<int> verify_run(const Arguments& arguments, const Caller& caller) {
  const Strings& words = arguments.operands;
  if (!words.empty() && words[0] == "decoy")
    return verify::run_decoy({words.begin() + 1, words.end()}, caller.environment);

  const auto scenarios = TRY(verify_choose(arguments));
  std::signal(SIGPIPE, SIG_IGN);
  // Taken between scenarios, so that no decoy is left behind.
  const Fd signals = TRY(catch_signals({SIGINT, SIGTERM, SIGHUP}));
  std::vector<verify::Trial> trials;
  for (const auto& scenario : scenarios) {
    trials.push_back(verify::try_scenario(scenario, caller, arguments.command));
    if (const int number = take_signal(signals.get()); number != 0) return 128 + number;
  }
  const Json report = verify::trials_to_json(trials);
  if (arguments.has("json")) {
    fmt::print("{}", to_pretty_json(report));
  } else {
    verify_print(trials, Palette(caller.environment));
  }
  return bool_member(report, "held") ? 0 : 1;
}

}  // namespace

Command verify_command() {
  return {.name = "verify",
          .summary = "Show, on decoys of its own, that each control holds on this machine",
          .operands = "[SCENARIO...] [-- OTHER-SANDBOX...]",
          .most_operands = kAnyNumber,
          .takes_command = true,
          .options = {kJsonOption},
          .examples = {"bulkhead verify", "bulkhead verify --json symlink rug-pull",
                       "bulkhead verify -- bwrap --unshare-all --ro-bind / / --bind {project} {project}"},
          .run = verify_run};
}

}  // namespace bulkhead::cli

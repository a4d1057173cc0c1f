#include <unistd.h>

#include <algorithm>
#include <ranges>

#include "cli/change_options.h"
#include "cli/confirm.h"
#include "host/policy_file/load.h"

namespace bulkhead::cli {
namespace {

constexpr size_t kPlainStepsShown = 40;

std::string paths_counted(uint64_t count) { return fmt::format("{} path{}", count, count == 1 ? "" : "s"); }

// Every step with an obstacle is shown, however many there are.
std::string format_steps(const std::vector<undo::Step>& steps, size_t most_plain, const Caller& caller) {
  const Palette palette(caller.environment);
  std::string text;
  std::string obstructed;
  size_t plain = 0;
  for (const undo::Step& step : steps) {
    const std::string line =
        fmt::format("{:<9} {}", spelling(step.action), show_changed_path(step.path, step.is_folder, caller));
    if (!step.obstacle) {
      if (++plain <= most_plain) text += line + "\n";
      continue;
    }
    const Tone tone = undo::can_overrule(*step.obstacle) ? Tone::warning : Tone::bad;
    obstructed += fmt::format("{}  {}{}\n", line, palette.paint(tone, undo::explain(*step.obstacle)),
                              step.note.empty() ? "" : fmt::format(" ({})", step.note));
    obstructed += format_diff(step.diff, palette);
  }
  if (plain > most_plain) text += fmt::format("... and {} more, which --dry-run lists\n", plain - most_plain);
  return text + obstructed;
}

std::string format_undo_plan(const undo::Plan& plan, bool is_whole, const Caller& caller) {
  std::vector<Strings> rows;
  Strings skipped;
  for (const undo::Change& change : std::views::reverse(plan.changes)) {
    rows.push_back(change_cells(change, Palette(caller.environment)));
    for (const std::string& folder : change.skipped) {
      const std::string shown = show_changed_path(folder, true, caller);
      if (std::ranges::count(skipped, shown) == 0) skipped.push_back(shown);
    }
  }
  std::string text =
      format_table(rows) + "\n" + format_steps(plan.steps, is_whole ? SIZE_MAX : kPlainStepsShown, caller);
  if (!skipped.empty())
    text += fmt::format("Not recorded, by undo.skip: what was changed in {}\n", join(skipped, ", "));
  if (plan.steps.empty()) text += "Everything is already as it was before.\n";
  return text;
}

// Empty if the user says no. --yes alone agrees to the undo, and not to overwriting anything else.
Result<std::optional<undo::Conflicts>> consent_to_undo(const undo::Plan& plan, const Arguments& arguments,
                                                       const Caller& caller) {
  using undo::Conflicts;
  const bool has_choice = arguments.has("force") || arguments.has("keep-edits");
  if (plan.conflicts() == 0 || has_choice) {
    const Conflicts choice = arguments.has("force") ? Conflicts::overwrite : Conflicts::leave;
    return plan.steps.empty() || TRY(confirm(arguments, caller, "Undo this?")) ? std::optional(choice)
                                                                               : std::nullopt;
  }
  if (arguments.has("yes") || ::isatty(STDIN_FILENO) != 1) {
    return fail(
        "nothing was changed, because of a conflict at {}; --keep-edits undoes the rest, and --force all of "
        "it",
        paths_counted(plan.conflicts()));
  }
  const std::string answer = TRY(
      choose(arguments, caller, fmt::format("There is a conflict at {}.", paths_counted(plan.conflicts())),
             {"keep those and undo the rest", "overwrite them"}));
  if (answer.empty()) return std::nullopt;
  return answer.starts_with('k') ? Conflicts::leave : Conflicts::overwrite;
}

std::string format_undo_outcome(const undo::Outcome& outcome, const Caller& caller) {
  std::string text;
  if (!outcome.left.empty()) text = "\nLeft as they are:\n" + format_steps(outcome.left, 0, caller);
  if (!outcome.id.empty())
    text += fmt::format("Put back {}. To reverse that: bulkhead undo {}\n", paths_counted(outcome.done),
                        outcome.id);
  if (std::ranges::count(outcome.left, std::optional(undo::Obstacle::failed), &undo::Step::obstacle) > 0)
    text += "Nothing is lost. Remove the cause, and run the same command again to finish.\n";
  return text;
}

Result<int> run_undo(const Arguments& arguments, const Caller& caller) {
  if (arguments.has("force") && arguments.has("keep-edits"))
    return fail_usage("--force contradicts --keep-edits; give one");
  TRY(check_yes_flag(arguments, caller));
  const undo::Selection selection = TRY(select_changes(arguments, caller));
  const policy::Policy policy = TRY(policy::load(caller));
  const undo::Plan plan = TRY(undo::plan_undo(caller.folders, selection));
  for (const std::string& problem : plan.problems) say("{}", visible(problem));
  if (plan.changes.empty()) {
    return fail("there is no such change to undo{}; `bulkhead changes --all` lists all that are kept",
                selection.project.empty() ? "" : " in this project");
  }

  const bool is_json = arguments.has("json");
  JsonObject report = is_json ? undo::plan_to_json(plan) : JsonObject();
  // A person who is asked sees the plan, even if stdout is for a program.
  if (!is_json || (!arguments.has("yes") && !arguments.has("dry-run")))
    TRY(write_all(is_json ? STDERR_FILENO : STDOUT_FILENO,
                  format_undo_plan(plan, arguments.has("dry-run"), caller)));

  const auto carry_out = [&]() -> Result<int> {
    if (arguments.has("dry-run")) return 0;
    const auto conflicts = TRY(consent_to_undo(plan, arguments, caller));
    if (!conflicts) return fail("nothing was changed");
    const undo::Outcome outcome = TRY(undo::apply_undo(caller.folders, policy, plan, *conflicts));
    report["outcome"] = undo::outcome_to_json(outcome);
    if (!is_json) TRY(write_all(STDOUT_FILENO, format_undo_outcome(outcome, caller)));
    return outcome.is_complete() ? 0 : 1;
  };
  report["outcome"] = nullptr;
  const Result<int> code = carry_out();
  if (is_json) TRY(write_all(STDOUT_FILENO, to_pretty_json(report)));
  return code;
}

}  // namespace

Command undo_command() {
  return {.name = "undo",
          .summary = "Put back the files that a call changed",
          .operands = "[ID]",
          .most_operands = 1,
          .options = {{"since", "TIME", "All changes from this age (15m, 2h, 7d) or UTC time"},
                      kChangedPathOption,
                      kChangingServerOption,
                      kEveryProjectOption,
                      {"dry-run", "", "Show what would be done, and change nothing"},
                      {"keep-edits", "", "Leave the files that have a conflict, and undo the rest"},
                      {"force", "", "Undo the files that have a conflict too"},
                      kYesOption,
                      kJsonOption},
          .examples = {"bulkhead undo", "bulkhead undo 3f9a1c07 --path src/main.c",
                       "bulkhead undo --since 15m --dry-run"},
          .run = run_undo};
}

}  // namespace bulkhead::cli

#include <unistd.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "cli/change_options.h"
#include "cli/confirm.h"
#include "host/policy_file/load.h"
#include "lib/base/fd.h"

namespace bulkhead::cli {
namespace {

constexpr size_t kPlainStepsShown = 40;

std::string paths_counted(uint64_t count) { return fmt::format("{} path{}", count, count == 1 ? "" : "s"); }

// What the command line says is to become of conflicts. Empty if it leaves that open.
std::optional<undo::Conflicts> choice_in(const Arguments& arguments) {
  if (arguments.has("force")) return undo::Conflicts::overwrite;
  return arguments.has("keep-edits") ? std::optional(undo::Conflicts::leave) : std::nullopt;
}

bool is_conflict(const undo::Step& step) { return step.obstacle && undo::can_overrule(*step.obstacle); }

std::string format_step(std::string_view verb, const undo::Step& step, const Caller& caller) {
  return fmt::format("{:<9} {}", verb, show_changed_path(step.path, step.is_folder, caller));
}

// The first word says what becomes of the path.
std::string format_obstructed(const undo::Step& step, std::optional<undo::Conflicts> choice,
                              const Caller& caller) {
  const Palette palette(caller.environment);
  const std::string note = step.note.empty() ? "" : fmt::format(" ({})", step.note);
  if (!is_conflict(step))
    return fmt::format(
        "{}  {}{}\n",
        format_step(step.obstacle == undo::Obstacle::emptied ? "restore" : "leave", step, caller),
        palette.paint(Tone::bad, undo::explain(step)), note);
  const std::string why =
      palette.paint(Tone::warning, fmt::format("{}{}: {}", choice ? "conflict, " : "",
                                               spelling(step.obstacle.value()), undo::explain(step)));
  if (choice == undo::Conflicts::leave)
    return fmt::format("{}  {}\n", format_step("keep", step, caller), why);
  return fmt::format("{}  {}{}\n{}", format_step(choice ? spelling(step.action) : "conflict", step, caller),
                     why, note, format_diff(step.diff, palette));
}

// Every step with an obstacle is shown, however many there are.
std::string format_steps(const undo::Plan& plan, const Arguments& arguments, const Caller& caller) {
  const size_t most_plain = arguments.has("dry-run") ? SIZE_MAX : kPlainStepsShown;
  std::string text;
  std::string obstructed;
  size_t plain = 0;
  std::map<std::string_view, uint64_t> folded;
  std::set<std::string_view> removed;
  for (const undo::Step& step : plan.steps) {
    const std::string_view git_folder = undo::git_folder_of(step.path, step.is_folder);
    if (step.obstacle) {
      obstructed += format_obstructed(step, choice_in(arguments), caller);
    } else if (!git_folder.empty() && folds_git(plan.selection)) {
      ++folded[git_folder];
      if (git_folder == step.path && step.action == undo::Action::remove) removed.insert(git_folder);
    } else if (++plain <= most_plain) {
      text += format_step(spelling(step.action), step, caller) + "\n";
    }
  }
  if (plain > most_plain) text += fmt::format("... and {} more, which --dry-run lists\n", plain - most_plain);
  for (const auto& [folder, count] : folded)
    text += format_git_folder(removed.contains(folder) ? "remove" : "restore", folder, count, caller);
  return text + obstructed;
}

std::string format_undo_plan(const undo::Plan& plan, const Arguments& arguments, const Caller& caller) {
  std::vector<Strings> rows;
  Strings skipped;
  for (const undo::Change& change : std::views::reverse(plan.changes)) {
    rows.push_back(change_cells(change, Palette(caller.environment)));
    for (const std::string& folder : change.skipped) {
      const std::string shown = show_changed_path(folder, true, caller);
      if (std::ranges::count(skipped, shown) == 0) skipped.push_back(shown);
    }
  }
  std::string text = format_table(rows) + "\n" + format_steps(plan, arguments, caller);
  if (!skipped.empty())
    text += fmt::format("Not recorded, by undo.skip: what was changed in {}\n", join(skipped, ", "));
  if (plan.steps.empty()) text += "Everything is already as it was before.\n";
  return text;
}

// Empty if the user says no. --yes alone agrees to the undo, and not to overwriting anything else.
Result<std::optional<undo::Conflicts>> consent_to_undo(const undo::Plan& plan, const Arguments& arguments,
                                                       const Caller& caller) {
  using undo::Conflicts;
  if (const auto choice = choice_in(arguments); choice || plan.conflicts() == 0) {
    if (!plan.steps.empty() && !TRY(confirm(arguments, caller, "Undo this?"))) return std::nullopt;
    return choice.value_or(Conflicts::leave);
  }
  const std::string where = paths_counted(plan.conflicts());
  const bool has_rest =
      std::ranges::any_of(plan.steps, [](const undo::Step& step) { return !step.obstacle; });
  if (arguments.has("yes") || ::isatty(STDIN_FILENO) != 1) {
    return fail(
        "nothing was changed, because of a conflict at {}; {}", where,
        has_rest ? "--keep-edits undoes the rest, and --force all of it" : "--force undoes it all the same");
  }
  const std::string_view them = plan.conflicts() == 1 ? "it" : "them";
  Strings answers;
  if (has_rest) answers.push_back(fmt::format("keep {} unchanged and undo the rest", them));
  answers.push_back(fmt::format("overwrite {}", them));
  const std::string answer =
      TRY(choose_action(caller, fmt::format("There is a conflict at {}.", where), answers));
  if (answer.empty()) return std::nullopt;
  return answer == answers.back() ? Conflicts::overwrite : Conflicts::leave;
}

std::string format_undo_outcome(const undo::Outcome& outcome, const Caller& caller) {
  std::string text = outcome.left.empty() ? "" : "\nLeft as they are:\n";
  for (const undo::Step& step : outcome.left) text += format_obstructed(step, undo::Conflicts::leave, caller);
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
    TRY(write_all(is_json ? STDERR_FILENO : STDOUT_FILENO, format_undo_plan(plan, arguments, caller)));

  const auto carry_out = [&]() -> Result<int> {
    if (arguments.has("dry-run")) return 0;
    const auto conflicts = TRY(consent_to_undo(plan, arguments, caller));
    if (!conflicts) return fail("nothing was changed");
    undo::Outcome outcome = TRY(undo::apply_undo(caller.folders, policy, plan, *conflicts));
    report["outcome"] = undo::outcome_to_json(outcome);
    if (!is_json) TRY(write_all(STDOUT_FILENO, format_undo_outcome(outcome, caller)));
    // What the user chose to keep is no failure.
    if (conflicts == undo::Conflicts::leave && (arguments.has("keep-edits") || plan.conflicts() > 0))
      std::erase_if(outcome.left, is_conflict);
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

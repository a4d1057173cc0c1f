#include <unistd.h>

#include <cstdio>
#include <set>

#include "cli/command.h"
#include "cli/confirm.h"
#include "host/monitor/admission.h"
#include "host/monitor/execute.h"
#include "host/monitor/greet.h"
#include "host/monitor/managed_entry.h"
#include "host/needs/grant_proposals.h"
#include "host/policy_file/load.h"
#include "host/trust/admit.h"
#include "lib/base/fd.h"
#include "tools/learn/refused_hosts.h"

namespace bulkhead::cli {
namespace {

constexpr int64_t kLearnWatchMilliseconds = int64_t{24} * 60 * 60 * 1000;

Result<int> learn_begin_watch(const policy::Entry& entry, const Caller& caller) {
  TRY(learn::change_notes(learn::notes_file(entry, caller), [](learn::Notes& notes) {
    notes.watch_until = unix_milliseconds() + kLearnWatchMilliseconds;
  }));
  fmt::print(
      "Restart {0} in your client, and do what fails. It stays confined, and is observed for a day.\n"
      "Then run: bulkhead learn {0}\n",
      entry.name);
  return 0;
}

// A server that fails to start is no error here: what it was refused is what `learn` is after.
Result<> learn_observe(const monitor::Invocation& invocation, bool keep_stdout_clean) {
  if (invocation.command.empty()) {
    say("starting {}, confined and observed", invocation.entry.name);
    if (const auto greeting = monitor::greet(invocation); !greeting) say_line(greeting.error().message);
    return {};
  }
  const Fd output = TRY(duplicate(STDOUT_FILENO));
  if (keep_stdout_clean) ::dup2(STDERR_FILENO, STDOUT_FILENO);
  const Result<int> ran = monitor::execute(invocation);
  ::dup2(output.get(), STDOUT_FILENO);
  TRY(ran);
  return {};
}

JsonArray learn_items_to_json(const std::vector<learn::Proposal>& items) {
  JsonArray list;
  for (const learn::Proposal& item : items)
    list.emplace_back(JsonObject{{"key", spelling(item.key)}, {"value", item.value}, {"note", item.note}});
  return list;
}

std::string learn_describe(const learn::Proposal& item) {
  return fmt::format("{} \"{}\"{}", spelling(item.key), visible(item.value),
                     item.note.empty() ? "" : fmt::format(" ({})", item.note));
}

void learn_print(const learn::Review& review, const std::string& name, const Palette& palette) {
  if (!review.flagged.empty()) fmt::print("{} also tried these, which are never proposed:\n", name);
  for (const auto& item : review.flagged)
    fmt::print("  {}\n", palette.paint(Tone::bad, "! " + learn_describe(item)));
  if (review.proposals.empty()) {
    fmt::print("Nothing to propose. To observe {0} while you use it: bulkhead learn {0} --watch\n", name);
    return;
  }
  fmt::print("{}\n", palette.paint(Tone::strong, name + " was refused these:"));
  for (const auto& item : review.proposals)
    fmt::print("  {}\n", palette.paint(Tone::good, "+ " + learn_describe(item)));
}

Result<> learn_review(const Arguments& arguments, const Caller& caller, const std::string& name,
                      const learn::Review& review) {
  std::vector<learn::Proposal> accepted;
  for (const learn::Proposal& item : review.proposals) {
    const bool yes = TRY(confirm(arguments, caller, fmt::format("Add {}?", learn_describe(item))));
    if (yes) accepted.push_back(item);
  }
  if (accepted.empty()) return {};
  TRY(trust::amend(caller, name, [&](policy::Entry& entry) {
    for (const learn::Proposal& item : accepted) add_grant(entry, {item.key, item.value});
  }));
  fmt::print("Added {} of {}. If {} is running, it has them now.\n", accepted.size(), review.proposals.size(),
             name);
  return {};
}

Result<int> learn_run(const Arguments& arguments, const Caller& caller) {
  if (arguments.operands.empty()) return fail_usage("name a server, as in `bulkhead learn files`");
  if (arguments.has("json") && (arguments.has("yes") || arguments.has("watch")))
    return fail_usage("--json only reports: leave out --yes and --watch");
  if (arguments.has("watch") && !arguments.command.empty())
    return fail_usage("give either --watch or a command");
  TRY(check_yes_flag(arguments, caller));
  const policy::Policy policy = TRY(policy::load(caller));
  const policy::Entry entry = TRY(policy::find_entry(policy, arguments.operands[0]));
  if (entry.local() == nullptr) {
    return fail_usage("{} does not run in one of bulkhead's sandboxes, so there is nothing to observe",
                      entry.name);
  }
  TRY(monitor::find_imposed({.policy = policy,
                             .entry = entry,
                             .caller = caller,
                             .workspace = arguments.value("workspace"),
                             .command = arguments.command}));
  if (arguments.has("watch")) return learn_begin_watch(entry, caller);

  const monitor::Invocation invocation{.policy = policy,
                                       .entry = entry,
                                       .caller = caller,
                                       .workspace = arguments.value("workspace"),
                                       .command = arguments.command,
                                       .observed = true};
  TRY(learn_observe(invocation, arguments.has("json")));
  const store::File file = learn::notes_file(entry, caller);
  const int64_t now = unix_milliseconds();
  const learn::Notes notes = TRY(learn::read_notes(file));
  std::set<Need> needs = TRY(learn::refused_hosts(entry, caller, notes.reviewed));
  needs.insert(notes.needs.begin(), notes.needs.end());
  learn::Review review = TRY(learn::propose(needs, entry, caller, monitor::launch_of(invocation)));
  std::erase_if(review.proposals, [&](const learn::Proposal& item) {
    policy::Entry widened = entry;
    add_grant(widened, {item.key, item.value});
    const auto checked = monitor::check_widening({policy, widened, caller, invocation.workspace}, entry);
    if (!checked) say_line(checked.error().message);
    return !checked;
  });
  if (arguments.has("json")) {
    fmt::print("{}", to_pretty_json(JsonObject{{"version", 1},
                                               {"server", entry.name},
                                               {"proposals", learn_items_to_json(review.proposals)},
                                               {"flagged", learn_items_to_json(review.flagged)}}));
    return 0;
  }
  learn_print(review, entry.name, Palette(caller.environment));
  std::fflush(stdout);
  TRY(learn_review(arguments, caller, entry.name, review));
  TRY(learn::change_notes(file, [&](learn::Notes& stored) {
    for (const Need& need : notes.needs) stored.needs.erase(need);
    stored.reviewed = now;
    stored.watch_until = 0;
  }));
  return 0;
}

}  // namespace

Command learn_command() {
  return {.name = "learn",
          .summary = "Propose grants from what a server was refused",
          .operands = "NAME [-- COMMAND...]",
          .most_operands = 1,
          .takes_command = true,
          .options = {{"watch", "", "Observe the server whenever a client starts it, until the next `learn`"},
                      {"workspace", "DIR", "What ${workspace} stands for; by default the working folder"},
                      kJsonOption,
                      kYesOption},
          .examples = {"bulkhead learn files", "bulkhead learn files --watch",
                       "bulkhead learn builder -- npm test"},
          .run = learn_run};
}

}  // namespace bulkhead::cli

#include <algorithm>
#include <set>
#include <span>

#include "cli/command.h"
#include "cli/confirm.h"
#include "cli/findings_review.h"
#include "cli/launch_check.h"
#include "cli/swap_offers.h"
#include "host/monitor/admission.h"
#include "host/monitor/greet.h"
#include "host/monitor/install_questions.h"
#include "host/packages/packages.h"
#include "host/policy_file/load.h"
#include "host/trust/cut_passages.h"
#include "host/trust/waiting.h"
#include "lib/base/files.h"

namespace bulkhead::cli {
namespace {

// One run of `approve`: shows what waits under the operand, asks, and records the answers.
class ApprovalRound {
 public:
  ApprovalRound(const Arguments& arguments, const Caller& caller, policy::Policy policy)
      : arguments_(arguments),
        caller_(caller),
        policy_(std::move(policy)),
        operand_(arguments.operands.empty() ? "" : arguments.operands[0]),
        palette_(caller.environment) {}

  Result<int> run() {
    const auto entry = policy::find_entry(policy_, operand_);
    if (operand_.empty() || entry) {
      const Strings troubles = TRY(check_launches(policy_, caller_, operand_, arguments_.value("workspace")));
      for (const auto& trouble : troubles) say_line(trouble);
    }
    if (arguments_.has("upgrade")) TRY(entry ? propose_upgrade(*entry) : Failure(entry.error()));
    if (entry && runs_servers_here() && !arguments_.has("upgrade") && !arguments_.has("json") &&
        !arguments_.has("refuse"))
      TRY(install(*entry));

    auto items = TRY(unseen_items());
    if (items.empty() && !operand_.empty() && !entry && !is_ad_hoc_name()) {
      return fail_usage(
          "nothing waits under that ID (it may have been answered, or have expired, or be about a call that "
          "the policy now denies or allows), and {}",
          entry.error().message);
    }
    if (arguments_.has("json")) return print_json(items);
    if (items.empty()) return report_nothing(entry);
    TRY(go_through(items));
    // A server that could start just now may have definitions to approve.
    items = TRY(unseen_items());
    std::erase_if(items,
                  [&](const trust::Waiting& item) { return !started_.contains(item.server) || item.ad_hoc; });
    TRY(go_through(items));
    return left_waiting_ ? 1 : 0;
  }

 private:
  using Items = std::span<const trust::Waiting>;

  monitor::Invocation invocation_for(const policy::Entry& entry) const {
    return {policy_, entry, caller_, arguments_.value("workspace")};
  }

  // With shared state they run on the replicas, which may be other machines.
  bool runs_servers_here() const { return caller_.folders.shared.empty(); }

  bool is_ad_hoc_name() const {
    return policy::is_entry_name(operand_) &&
           path_exists(trust::lock_file({.name = operand_, .ad_hoc = true}, caller_));
  }

  Result<std::vector<trust::Waiting>> unseen_items() {
    auto items = TRY(trust::list_waiting(caller_));
    const auto cuts = TRY(trust::list_cuts(caller_));
    items.insert(items.end(), cuts.begin(), cuts.end());
    std::erase_if(items, [&](const trust::Waiting& item) {
      const bool is_wanted = operand_.empty() || item.server == operand_ || item.id == operand_;
      return !is_wanted || !seen_.insert(item.id).second;
    });
    return items;
  }

  static int print_json(Items items) {
    JsonArray list;
    for (const auto& item : items) list.push_back(trust::waiting_to_json(item));
    fmt::print("{}", to_pretty_json(JsonObject{{"version", 1}, {"waiting", list}}));
    return 0;
  }

  Result<int> report_nothing(const Result<policy::Entry>& entry) const {
    const trust::PinSummary pins =
        entry ? TRY(trust::pins_of(*entry, caller_)) : trust::PinSummary{.pinned = true};
    fmt::print("Nothing waits for approval.{}\n",
               pins.pinned ? "" : fmt::format(" {} is pinned when it first starts.", operand_));
    return 0;
  }

  // A launch by a client has no terminal on which to ask for a host that the install needs.
  Result<> install(const policy::Entry& entry) {
    const trust::PinSummary pins = TRY(trust::pins_of(entry, caller_));
    if (!pins.pinned || !packages::is_package_command(entry.command())) return {};
    // check_launches() has reported that already.
    if (!monitor::find_facts(invocation_for(entry))) return {};
    const auto installed = monitor::install_asking(
        invocation_for(entry), ask_to_install(arguments_, caller_),
        [](const monitor::Invocation& invocation) -> Result<> {
          bool waits = false;
          const auto admitted = monitor::admit(invocation, [&](const Event&) { waits = true; });
          return admitted || waits ? Result<>() : Failure(admitted.error());
        });
    if (!installed) say_line(installed.error().message);
    policy_ = TRY(policy::load(caller_));
    return {};
  }

  // Even installing runs a package's code, so a launch that waits must be approved first.
  Result<> propose_upgrade(const policy::Entry& entry) {
    if (!packages::is_package_command(entry.command())) {
      return fail_usage("{} is not started by npx or uvx, so there is nothing to upgrade", entry.name);
    }
    const monitor::Invocation invocation = invocation_for(entry);
    const trust::Facts facts = TRY(monitor::find_facts(invocation));
    const trust::Admission admission = TRY(trust::admit(entry, caller_, facts));
    if (admission.refusal) return fail("{}", describe(*admission.refusal));
    Json record;
    TRY(monitor::install_asking(invocation, ask_to_install(arguments_, caller_),
                                [&](const monitor::Invocation& current) -> Result<> {
                                  record = TRY(packages::upgrade(TRY(monitor::entry_to_install(current)),
                                                                 caller_, monitor::step_runner(current)));
                                  return {};
                                }));
    policy_ = TRY(policy::load(caller_));
    const Strings changes = packages::describe_changes(admission.package, record);
    if (!changes.empty())
      return trust::propose_package(TRY(policy::find_entry(policy_, entry.name)), caller_, record, changes);
    say("{} is up to date: {}", entry.name, packages::summarize(record));
    return {};
  }

  void show(const trust::Waiting& item) const { fmt::print("{}", format_waiting(item, palette_)); }

  // A server's changes are accepted together; each question and cut passage has an answer of its own.
  Result<> go_through(Items items) {
    std::vector<trust::Waiting> changes;
    for (const trust::Waiting& item : items) {
      if (item.refused && operand_.empty()) {
        fmt::print("{}: {}, which was refused. To reconsider, approve {} by name.\n", item.server, item.title,
                   item.server);
      } else if (item.kind == trust::ApprovalKind::passage) {
        TRY(decide_changes(std::exchange(changes, {})));
        TRY(decide_cut(item));
      } else if (item.kind != trust::ApprovalKind::question) {
        changes.push_back(item);
      }
      const trust::Waiting* next = &item == &items.back() ? nullptr : &item + 1;
      if (next == nullptr || next->server != item.server || next->ad_hoc != item.ad_hoc ||
          item.kind == trust::ApprovalKind::question) {
        TRY(decide_changes(std::exchange(changes, {})));
      }
      if (item.kind == trust::ApprovalKind::question) TRY(decide_question(item));
    }
    return {};
  }

  Result<> refuse_all(Items items) const {
    for (const auto& item : items) TRY(trust::refuse(caller_, item.id));
    fmt::print("Refused.\n");
    return {};
  }

  // Nothing waits for a passage that stays cut, so it has no bearing on the exit code.
  Result<> decide_cut(const trust::Waiting& item) const {
    if (!arguments_.has("refuse")) return offer_to_restore(item, arguments_, caller_, stdout);
    show(item);
    return refuse_all({&item, 1});
  }

  void leave_waiting() {
    left_waiting_ = true;
    fmt::print("Left waiting.\n");
  }

  Result<> decide_changes(const std::vector<trust::Waiting>& changes) {
    if (changes.empty()) return {};
    for (const auto& item : changes) show(item);
    if (arguments_.has("refuse")) return refuse_all(changes);
    const std::string& server = changes.front().server;
    const std::string these =
        changes.size() == 1 ? "this change" : fmt::format("these {} changes", changes.size());
    if (!TRY(confirm(arguments_, caller_, fmt::format("Accept {} to {}?", these, server)))) {
      leave_waiting();
      return {};
    }
    for (const auto& item : changes) TRY(trust::accept(caller_, item.id));
    const bool is_launch =
        std::ranges::any_of(changes, [](const auto& item) { return trust::is_about_launch(item.kind); });
    fmt::print("Approved.{}\n",
               is_launch && !server.starts_with(policy::kAgentPrefix)
                   ? fmt::format(" If {} could not start, reconnect it in your client.", server)
                   : "");
    if (is_launch && runs_servers_here() && !changes.front().ad_hoc && changes.front().id != operand_)
      list_definitions(server);
    return {};
  }

  void list_definitions(const std::string& server) {
    auto entry = policy::find_entry(policy_, server);
    if (entry && install(*entry)) entry = policy::find_entry(policy_, server);
    if (!entry || entry->is_agent()) return;
    started_.insert(server);
    std::fflush(stdout);
    say("starting {} once, to see whether its tools changed", server);
    const std::chrono::seconds patience(packages::is_package_command(entry->command()) ? 600 : 20);
    if (const auto greeting = monitor::greet(invocation_for(*entry), -1, patience); !greeting) {
      say("its tools will be checked when a client starts it; here: {}", greeting.error().message);
    }
  }

  Result<std::optional<Scope>> ask_scope(const trust::Waiting& item) const {
    std::vector<Scope> scopes = item.scopes;
    if (arguments_.has("yes")) scopes = {Scope::once};
    if (arguments_.has("session")) scopes = {Scope::session};
    if (arguments_.has("always")) scopes = {Scope::always};
    Strings names;
    for (const Scope scope : scopes) names.emplace_back(spelling(scope));
    const std::string answer = TRY(choose(arguments_, caller_, "Allow it?", names));
    if (answer.empty()) return std::nullopt;
    return scopes[std::ranges::find(names, answer) - names.begin()];
  }

  Result<> decide_question(const trust::Waiting& item) {
    show(item);
    if (arguments_.has("refuse")) return refuse_all({&item, 1});
    const auto scope = TRY(ask_scope(item));
    if (!scope) {
      leave_waiting();
      return {};
    }
    TRY(trust::accept(caller_, item.id, *scope));
    if (item.is_write) {
      fmt::print("Written, as shown. The call need not be repeated.\n");
      return {};
    }
    fmt::print("Allowed {1}. {0}\n",
               item.server.starts_with(policy::kAgentPrefix) && !item.action.empty()
                   ? "What still waits goes on; have the agent try again what has failed."
               : item.grant ? "A call that still waits goes on; have the model repeat one that has failed."
                            : "Have the model make the same call again.",
               scope == Scope::once      ? "once, within five minutes"
               : scope == Scope::session ? "for this session"
                                         : "always, in the policy");
    if (item.grant && item.grant->is_host() && scope == Scope::always)
      TRY(offer_swaps(item.server, arguments_, caller_));
    return {};
  }

  const Arguments& arguments_;
  const Caller& caller_;
  policy::Policy policy_;
  std::string operand_;
  Palette palette_;
  std::set<std::string> seen_;
  std::set<std::string> started_;
  bool left_waiting_ = false;
};

Result<int> run_approve(const Arguments& arguments, const Caller& caller) {
  const auto given = [&](std::initializer_list<std::string_view> options) {
    return std::ranges::count_if(options, [&](auto option) { return arguments.has(option); });
  };
  if (given({"session", "always", "refuse"}) > 1)
    return fail_usage("give only one of --session, --always and --refuse");
  if (arguments.has("json") && given({"yes", "session", "always", "refuse"}) > 0) {
    return fail_usage("--json only lists what waits; leave it out to answer");
  }
  if (arguments.has("upgrade") && arguments.operands.empty())
    return fail_usage("--upgrade needs the server's name");
  TRY(check_yes_flag(arguments, caller));
  policy::Policy policy = TRY(policy::load(caller));
  return ApprovalRound(arguments, caller, std::move(policy)).run();
}

}  // namespace

Command approve_command() {
  return {.name = "approve",
          .summary = "Show what changed or waits, and accept it",
          .operands = "[NAME | ID]",
          .most_operands = 1,
          .options = {{"upgrade", "", "Move an npx or uvx server on to its newest version"},
                      {"session", "", "Allow a waiting call for the rest of the client's session"},
                      {"always", "", "Allow a waiting call for good, in the policy"},
                      {"refuse", "", "Refuse it, and stop asking"},
                      {"workspace", "DIR", "What ${workspace} stands for"},
                      {"json", "", "Only list what waits, as JSON"},
                      kYesOption},
          .examples = {"bulkhead approve", "bulkhead approve github", "bulkhead approve files --upgrade",
                       "bulkhead approve 3f9a1c07d2b84e65 --session"},
          .run = run_approve};
}

}  // namespace bulkhead::cli

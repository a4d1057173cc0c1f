#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "cli/wrap_report.h"
#include "host/packages/packages.h"
#include "host/policy_file/load.h"
#include "host/telemetry/export_report.h"
#include "host/trust/notices.h"
#include "model/managed/managed_policy.h"
#include "tools/audit/advisories.h"
#include "tools/audit/audited_server.h"
#include "tools/enforced/enforcement.h"
#include "tools/wrap/evidence_file.h"

namespace bulkhead::cli {
namespace {

using enforced::State;
using enforced::Use;

struct StatusRow {
  const enforced::Server* server;
  State state;
  std::string detail;
  Strings fixes;
  wrap::Readiness readiness;

  std::string entry() const { return server->ad_hoc ? "" : server->entry_name; }
  bool is_fine() const {
    return state == State::guarded || state == State::disabled || state == State::unused;
  }
};

struct Status {
  const enforced::Enforcement& now;
  std::vector<StatusRow> rows;
  std::vector<trust::Notice> notices;
  std::vector<telemetry::ExportReport> exports;

  bool is_fine() const {
    return now.problems.empty() && std::ranges::all_of(rows, &StatusRow::is_fine) &&
           std::ranges::none_of(now.waiting, &enforced::Decision::needs_answer);
  }
};

std::string status_pins(const enforced::Server& server) {
  if (!server.pins || server.use == Use::disabled) return "";
  if (!server.is_pinned()) return "not started yet";
  const size_t count = server.pinned_tools().size();
  const Json package = server.pinned_package();
  return fmt::format("{} pinned tool{}{}", count, count == 1 ? "" : "s",
                     package.is_null() ? "" : "; " + packages::summarize(package));
}

// A pin also keeps out fixes, so a pinned version with a known advisory is outdated.
void status_mark_vulnerable(StatusRow& row) {
  const enforced::Server& server = *row.server;
  audit::AuditedServer subject{.server = {.confined = true}, .enforced = &server, .entry = *server.in_force};
  audit::check_advisories(subject, server.policy->owner());
  if (subject.server.findings.empty()) return;
  row.state = State::outdated;
  row.detail = fmt::format("{}. {}", subject.server.findings[0].evidence, subject.server.findings[0].fix);
  row.fixes = {
      enforced::command_for(server.policy->owner(), fmt::format("approve {} --upgrade", server.entry_name))};
}

std::vector<StatusRow> status_rows(const enforced::Enforcement& now) {
  std::map<const enforced::PolicyInUse*, wrap::EvidenceFile> evidence;
  for (const auto& policy : now.policies) evidence.try_emplace(policy.get(), policy->owner());
  std::vector<StatusRow> rows;
  for (const enforced::Server& server : now.servers) {
    StatusRow row{&server, server.state(), status_pins(server)};
    if (!row.is_fine() && row.state != State::waiting && !server.notes.empty())
      row.detail = server.notes.front().text;
    for (const enforced::Note& note : server.notes) {
      if (!note.fix.empty() && row.state != State::unused) row.fixes.push_back(note.fix);
    }
    if (server.use == Use::wrapped && server.in_force && !server.ad_hoc) {
      row.readiness =
          wrap::readiness_of(*server.in_force, server.policy->owner(), evidence.at(server.policy.get()));
      if (row.state == State::guarded) status_mark_vulnerable(row);
    }
    rows.push_back(std::move(row));
  }
  return rows;
}

Result<std::vector<trust::Notice>> status_notices(const enforced::Enforcement& now, const Caller& caller) {
  std::vector<trust::Waiting> waiting;
  waiting.reserve(now.waiting.size());
  for (const enforced::Decision& decision : now.waiting) {
    if (decision.blocks()) waiting.push_back(decision.item);
  }
  auto notices = TRY(trust::list_notices(caller));
  std::erase_if(notices, [&](const trust::Notice& notice) {
    return std::ranges::any_of(now.policies, [&](const auto& policy) {
      return policy->policy() && trust::is_settled(notice, waiting, policy->owner());
    });
  });
  return notices;
}

Strings status_run_grants(const trust::GateRecord& agent) {
  Strings actions;
  std::ranges::transform(agent.session_grants, std::back_inserter(actions), action_of);
  return actions;
}

JsonObject status_json(const Status& status) {
  JsonArray servers;
  for (const StatusRow& row : status.rows) {
    const enforced::Server& server = *row.server;
    JsonObject json{{"name", server.name},
                    {"file", server.file ? server.file->path : ""},
                    {"entry", row.entry()},
                    {"detail", row.detail},
                    {"fix", row.fixes.empty() ? "" : row.fixes.front()}};
    enforced::add_to_json(server, json);
    json["state"] = spelling(row.state);
    row.readiness.add_to(json);
    servers.push_back(std::move(json));
  }
  JsonArray agents;
  for (const trust::GateRecord& agent : status.now.agents) {
    agents.push_back(JsonObject{{"name", agent.name},
                                {"project", visible(agent.workspace)},
                                {"pid", agent.pid},
                                {"since", format_time(agent.since)},
                                {"for_this_run", to_json_array(status_run_grants(agent))}});
  }
  JsonArray waiting;
  JsonArray cuts;
  for (const auto& decision : status.now.waiting)
    (decision.blocks() ? waiting : cuts).push_back(enforced::decision_to_json(decision));
  JsonArray notices;
  for (const auto& notice : status.notices) {
    notices.push_back(JsonObject{{"time", format_time(notice.time)},
                                 {"server", notice.server},
                                 {"event", event_to_json(notice.event)}});
  }
  JsonArray exports;
  for (const telemetry::ExportReport& report : status.exports) exports.push_back(report.json());
  return {{"version", 1},
          {"fine", status.is_fine()},
          {"servers", std::move(servers)},
          {"agents", std::move(agents)},
          {"problems", to_json_array(status.now.problems)},
          {"waiting", std::move(waiting)},
          {"cuts", std::move(cuts)},
          {"notices", std::move(notices)},
          {"export", std::move(exports)}};
}

std::string status_table(const Status& status, const Caller& caller, const Palette& palette) {
  if (status.rows.empty())
    return status.now.problems.empty() ? "No MCP server was found, in a client's files or in the policy.\n"
                                       : "";
  std::vector<Strings> table{{"SERVER", "WHERE", "STATE"}};
  for (const StatusRow& row : status.rows) {
    const enforced::Server& server = *row.server;
    const Tone tone = row.state == State::guarded   ? Tone::good
                      : row.is_fine()               ? Tone::faint
                      : row.state == State::waiting ? Tone::warning
                                                    : Tone::bad;
    Strings parts;
    if (server.is_running()) parts.emplace_back("running");
    if (row.state == State::guarded && !row.readiness.text().empty())
      parts.push_back(format_readiness(row.readiness, palette));
    if (!row.detail.empty()) parts.push_back(row.detail);
    if (server.undo && row.state != State::unused) parts.emplace_back(*server.undo ? "undo on" : "undo off");
    if (!server.withheld.empty()) parts.push_back(fmt::format("{} withheld", server.withheld.size()));
    table.push_back({shown_name(visible(server.name, 80), row.entry()),
                     server.file                   ? shown_place(*server.file, server.project(), caller)
                     : server.use == Use::unlisted ? "in no client's file"
                                                   : "policy only",
                     palette.paint(tone, spelling(row.state))});
    if (!parts.empty()) table.back().push_back(join(parts, "; "));
  }
  return format_table(table);
}

// A titled table below the servers. Two clients' rows for one entry add the same lines, which show once.
class StatusSection {
 public:
  explicit StatusSection(std::string_view title) : title_(title) {}

  void add(Strings line) {
    line.front().insert(0, "  ");
    if (seen_.insert(line).second) lines_.push_back(std::move(line));
  }

  std::string text(const Palette& palette) const {
    return lines_.empty()
               ? ""
               : fmt::format("\n{}\n{}", palette.paint(Tone::strong, title_), format_table(lines_));
  }

 private:
  std::string_view title_;
  std::vector<Strings> lines_;
  std::set<Strings> seen_;
};

void status_add_differences(const StatusRow& row, StatusSection& section) {
  using Kind = enforced::Note::Kind;
  const enforced::Server& server = *row.server;
  for (const enforced::Note& note : server.notes) {
    const bool is_of_edit = note.kind == Kind::edit_waits || note.kind == Kind::edit_refused ||
                            note.kind == Kind::edit_not_taken_up || note.kind == Kind::cannot_start;
    if (is_of_edit && note.text != row.detail) section.add({server.entry_name, note.text});
  }
  for (const enforced::Grant& grant : server.grants) {
    if (grant.hold != enforced::Hold::approved)
      section.add(
          {server.entry_name, fmt::format("{}: {}", action_of(grant.need), enforced::explain(grant.hold))});
  }
}

bool status_repeats_question(const trust::Notice& notice, const enforced::Enforcement& now) {
  return notice.awaits && notice.awaits->what == trust::Awaited::What::question &&
         std::ranges::any_of(now.waiting, [&](const auto& row) { return row.item.id == notice.awaits->id; });
}

std::string status_text(const Status& status, const Caller& caller) {
  StatusSection agents("Confined agents");
  StatusSection unread("Cannot be read");
  StatusSection differences("Not as the policy file says");
  StatusSection imposed("Managed by your administrator");
  StatusSection lesser("Less protected than usual");
  StatusSection waiting("Withheld or waiting");
  StatusSection optional("Cut from definitions (the tools work; approve restores a passage)");
  StatusSection notices("Notices (UTC; --clear forgets them)");
  StatusSection stray("Written to a server's private home, not to your project");
  StatusSection swaps("Real tokens that a stand-in could replace");
  StatusSection exports("Export of the journal");
  StatusSection to_do("To do");
  for (const telemetry::ExportReport& report : status.exports)
    exports.add({report.status.endpoint, report.text()});
  for (const trust::GateRecord& agent : status.now.agents) {
    const std::string granted = join(status_run_grants(agent), ", ");
    agents.add(
        {visible(agent.name), shown_path(agent.workspace, caller),
         fmt::format("process {}{}{}", agent.pid, granted.empty() ? "" : "; for now it may ", granted)});
    if (!agent.lag_reason.empty()) differences.add({visible(agent.name), agent.lag_reason});
  }
  for (const auto& problem : status.now.problems) unread.add({problem});
  for (const enforced::Decision& decision : status.now.waiting) {
    const trust::Waiting& item = decision.item;
    (decision.blocks() ? waiting : optional)
        .add({item.server, item.title + (item.refused ? " (you said no)" : ""), decision.command});
  }
  for (const auto& notice : status.notices) {
    if (status_repeats_question(notice, status.now)) continue;
    notices.add({replace_all(format_time(notice.time).substr(0, 16), "T", " "), visible(notice.server),
                 visible(describe(notice.event))});
  }
  for (const StatusRow& row : status.rows) {
    const wrap::Readiness& readiness = row.readiness;
    status_add_differences(row, differences);
    for (const enforced::Note& note : row.server->notes) {
      if (note.kind == enforced::Note::Kind::no_broker) lesser.add({row.server->entry_name, note.text});
      if (note.kind == enforced::Note::Kind::managed) imposed.add({row.server->entry_name, note.text});
    }
    if (!readiness.stray_files.empty())
      stray.add({row.entry(), join(readiness.stray_files, ", "),
                 "in " + shown_path(readiness.private_home, caller)});
    for (const auto& secret : readiness.swaps) swaps.add({row.entry(), secret.name, readiness.swap_command});
    for (const std::string& fix : row.fixes) to_do.add({fix});
  }
  const Palette palette(caller.environment);
  std::string text = status_table(status, caller, palette);
  for (const auto* section : {&agents, &unread, &differences, &imposed, &lesser, &waiting, &optional,
                              &notices, &stray, &swaps, &exports, &to_do})
    text += section->text(palette);
  return text;
}

Result<int> status_run(const Arguments& arguments, const Caller& caller) {
  enforced::Selection selection{.policies = {caller.policy_file}, .checks_launches = true};
  if (!arguments.operands.empty()) selection.files = TRY(named_config_files(arguments, caller));
  const enforced::Enforcement now = enforced::find_enforcement(selection, caller);
  const auto& own_policy = now.policies.front()->policy();
  const Status status{now, status_rows(now), TRY(status_notices(now, caller)),
                      telemetry::report_exports(
                          caller.folders, own_policy ? own_policy->journal : policy::only_managed().journal)};
  fmt::print("{}", arguments.has("json") ? to_pretty_json(status_json(status)) : status_text(status, caller));
  if (arguments.has("clear")) {
    TRY(trust::clear_notices(caller, ""));
    TRY(trust::forget_failed_starts(caller.folders));
  }
  if (!own_policy) return Failure(own_policy.error());
  if (arguments.state != nullptr)
    say("pins and what waits are those of the shared state; what runs on other machines is not shown");
  return status.is_fine() && !own_policy->managed->trouble ? 0 : 1;
}

}  // namespace

Command status_command() {
  return {.name = "status",
          .summary = "Show what is protected, running, unwrapped, withheld, waiting or outdated",
          .operands = "[FILE...]",
          .most_operands = kAnyNumber,
          .options = {{"clear", "", "Forget the notices and failed starts once they are shown"}, kJsonOption},
          .examples = {"bulkhead status", "bulkhead status --json"},
          .run = status_run};
}

}  // namespace bulkhead::cli

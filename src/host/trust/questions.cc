#include "host/trust/questions.h"

#include <algorithm>

#include "host/sessions/session_file.h"
#include "host/trust/diff.h"
#include "host/trust/permanent_answers.h"
#include "host/trust/question_records.h"
#include "lib/base/hash.h"
#include "lib/store/stored.h"
#include "model/policy/parse_policy.h"
#include "model/policy/tool_rules.h"

namespace bulkhead::trust {
namespace {

constexpr ptrdiff_t kMostQuestionsOfServer = 25;
constexpr size_t kLongestDetail = size_t{64} << 10;

// What a yes is bound to: the exact call, or every question in the session with the same kind, rule and
// subject.
std::string binding(const policy::Entry& entry, const Caller& caller, const Inquiry& question,
                    const std::string& session, bool exact) {
  Strings sources = question.sources;
  std::ranges::sort(sources);
  if (question.kind == QuestionKind::grant && !exact) sources.clear();
  const bool any_subject = !exact && question.kind == QuestionKind::flow;
  return to_hex(
      sha256(to_json(JsonArray{policy_key(entry.ad_hoc, caller), entry.name, session, spelling(question.kind),
                               joined_rule(question.rules).text(), any_subject ? "" : question.subject,
                               to_json_array(sources), exact ? Json(question.fingerprint) : Json()})));
}

// All that a yes for the session is bound to. A yes to a flow is kept for each source and rule apart, so that
// it covers any later question about some of them.
Strings session_bindings(const policy::Entry& entry, const Caller& caller, const Inquiry& question,
                         const std::string& session) {
  Strings bindings;
  const auto add = [&](const std::string& source, RuleId rule) {
    const Inquiry part{.kind = QuestionKind::flow, .sources = {source}, .rules = {rule}};
    bindings.push_back(binding(entry, caller, part, session, false));
  };
  for (const policy::Flow& flow : flows_allowed_by(question, entry.name)) {
    add(flow.from, RuleId::flow_sequence);
    if (flow.rule.empty()) add(flow.from, RuleId::flow_content);
  }
  if (bindings.empty()) return {binding(entry, caller, question, session, false)};
  // A mode of "ask" has asked about the same call.
  if (question.kind != QuestionKind::flow) {
    const Inquiry mode{.kind = question.kind, .subject = question.subject, .rules = {question.rules.front()}};
    bindings.push_back(binding(entry, caller, mode, session, false));
  }
  return bindings;
}

// A client with no user has often exited before its question is answered. A "once" then goes to the same call
// from the next client in that folder.
std::string next_run_binding(const policy::Entry& entry, const Caller& caller, const Inquiry& question) {
  return binding(entry, caller, question, "next run in " + caller.working_folder, true);
}

Json shown_detail(std::string_view detail) {
  JsonArray lines;
  for (const auto& line : diff_lines("", detail.substr(0, kLongestDetail))) lines.emplace_back(line.text);
  return lines;
}

}  // namespace

bool can_be_permanent(const policy::Entry& entry, const Inquiry& question) {
  if (entry.ad_hoc || question.kind == QuestionKind::result || question.kind == QuestionKind::write)
    return false;
  if (std::ranges::count(question.rules, RuleId::managed) > 0) return false;
  if (question.kind == QuestionKind::grant) return true;
  const auto is_name = [](std::string_view name) {
    return policy::is_entry_name(
        name.substr(name.starts_with(policy::kAgentPrefix) ? policy::kAgentPrefix.size() : 0));
  };
  if ((entry.is_agent() && question.kind != QuestionKind::flow) ||
      !std::ranges::all_of(question.sources, is_name))
    return false;
  if (question.kind == QuestionKind::flow) return !question.sources.empty();
  // A tool that calls itself "*" must not become the rule for all.
  return !policy::is_pattern(question.subject) && visible(question.subject) == question.subject;
}

std::string questions_path(const Caller& caller) { return questions_file(caller).path; }

Result<std::string> ask(const policy::Entry& entry, const Caller& caller, const Inquiry& question,
                        const std::string& session) {
  const std::string exact = binding(entry, caller, question, session, true);
  const std::string next_run = next_run_binding(entry, caller, question);
  Strings reasons = {visible(question.reason, 1000)};
  if (question.detail.size() > kLongestDetail) {
    reasons.push_back(
        fmt::format("only the first {} of its {} bytes are shown", kLongestDetail, question.detail.size()));
  }
  if (const std::string flows = describe_flows(flows_allowed_by(question, entry.name)); !flows.empty())
    reasons.push_back(fmt::format("A yes for more than once allows {}.", flows));
  // With shared state, whoever answers has only a copy of the replicas' policy.
  const bool offers_always =
      caller.folders.shared.empty() && question.subject.size() <= 4096 && can_be_permanent(entry, question);
  std::string id = new_question_id(caller);
  TRY(update_records(questions_file(caller), [&](JsonArray& waiting, JsonArray&) {
    if (const auto* same = find_record(waiting, "exact", exact); same != waiting.end()) {
      id = string_member(*same, "id");
      return;
    }
    // A client with no user asks again in each run, and one answer is enough.
    const auto is_replaced = [&](const Json& record) {
      return string_member(record, "next_run") == next_run &&
             flow::has_client_exited(string_member(record, "session"));
    };
    JsonArray kept;
    std::ranges::remove_copy_if(waiting, std::back_inserter(kept), is_replaced);
    waiting = std::move(kept);
    // A server that keeps asking pushes out only its own questions.
    const auto is_its_own = [&](const Json& record) { return string_member(record, "server") == entry.name; };
    if (std::ranges::count_if(waiting, is_its_own) >= kMostQuestionsOfServer)
      waiting.erase(std::ranges::find_if(waiting, is_its_own));
    waiting.push_back(
        JsonObject{{"id", id},
                   {"policy", policy_key(entry.ad_hoc, caller)},
                   {"server", entry.name},
                   {"ad_hoc", entry.ad_hoc},
                   {"user", visible(caller.served_user, 300)},
                   {"kind", spelling(question.kind)},
                   {"subject", visible(question.subject, 4096)},
                   {"sources", to_json_array(question.sources)},
                   {"text_sources", to_json_array(question.text_sources)},
                   {"reasons", to_json_array(reasons)},
                   {"rule", visible(joined_rule(question.rules).text())},
                   {"detail", shown_detail(question.detail)},
                   {"exact", exact},
                   {"sort", binding(entry, caller, question, session, false)},
                   {"for_session", to_json_array(session_bindings(entry, caller, question, session))},
                   {"session", session},
                   {"next_run", next_run},
                   {"any_session", binding(entry, caller, question, "", false)},
                   {"can_be_permanent", offers_always},
                   {"expires", unix_milliseconds() + kQuestionLife}});
    if (question.kind == QuestionKind::write) waiting.back().as_object()["writes"] = question.fingerprint;
  }));
  return id;
}

Result<std::optional<Scope>> take_answer(const policy::Entry& entry, const Caller& caller,
                                         const Inquiry& question, const std::string& session) {
  const Json file = TRY(store::read(questions_file(caller)));
  const JsonArray& known = array_member(file, "answers");
  if (const auto* wide = find_record(known, "binding", binding(entry, caller, question, session, false));
      wide != known.end()) {
    return string_member(*wide, "scope") == spelling(Scope::always) ? Scope::always : Scope::session;
  }
  if (are_answered(known, session_bindings(entry, caller, question, session))) return Scope::session;

  const auto is_for_this_call = [exact = binding(entry, caller, question, session, true),
                                 next_run = next_run_binding(entry, caller, question)](const Json& record) {
    return is_live(record) && (string_member(record, "binding") == exact ||
                               (string_member(record, "next_run") == next_run &&
                                flow::has_client_exited(string_member(record, "session"))));
  };
  std::optional<Scope> taken;
  if (std::ranges::none_of(known, is_for_this_call)) return taken;
  TRY(update_records(questions_file(caller), [&](JsonArray&, JsonArray& answers) {
    if (const auto* once = std::ranges::find_if(answers, is_for_this_call); once != answers.end()) {
      answers.erase(once);
      taken = Scope::once;
    }
  }));
  return taken;
}

Result<> remember(const policy::Entry& entry, const Caller& caller, const Inquiry& question,
                  const std::string& session, Scope scope) {
  if (scope == Scope::once) return {};
  if (scope == Scope::always && can_be_permanent(entry, question))
    return make_permanent(caller, entry.name, question);
  return update_records(questions_file(caller), [&](JsonArray& waiting, JsonArray& answers) {
    for (const std::string& bound_to : session_bindings(entry, caller, question, session))
      answers.push_back(answer_record(bound_to, Scope::session));
    drop_answered(waiting, answers);
  });
}

Result<bool> was_declined(const policy::Entry& entry, const Caller& caller, const Inquiry& question,
                          const std::string& session) {
  const Json file = TRY(store::read(questions_file(caller)));
  const JsonArray& declined = array_member(file, "declined");
  return find_record(declined, "binding", binding(entry, caller, question, session, false)) !=
             declined.end() ||
         find_record(declined, "binding", binding(entry, caller, question, "", false)) != declined.end();
}

Result<StoredAnswer> find_answer(const Caller& caller, const std::string& id) {
  const Json file = TRY(store::read(questions_file(caller)));
  const JsonArray& waiting = array_member(file, "waiting");
  if (find_record(waiting, "id", id) != waiting.end()) return StoredAnswer{.waits = true};
  const JsonArray& answers = array_member(file, "answers");
  const auto* answer = find_record(answers, "binding", id);
  if (answer == answers.end()) return StoredAnswer{};
  return StoredAnswer{.scope = from_spelling<Scope>(string_member(*answer, "scope")),
                      .failure = string_member(*answer, "failure")};
}

}  // namespace bulkhead::trust

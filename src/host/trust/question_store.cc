#include "host/trust/question_store.h"

#include <algorithm>

#include "host/journal/launch_journal.h"
#include "host/policy_file/load.h"
#include "host/sessions/session_file.h"
#include "host/trust/permanent_answers.h"
#include "host/trust/question_records.h"
#include "host/trust/shown_writes.h"
#include "model/events/need.h"
#include "model/policy/parse_policy.h"

namespace bulkhead::trust {
namespace {

constexpr int64_t kRefusalLife = 30 * kSessionLife;
constexpr size_t kMostDeclined = 1000;

// A no to a grant is kept apart from the answers, so that those cannot push it out.
Result<> note_declined(const store::File& questions, const std::string& bound_to, int64_t life) {
  return store::update(questions, [&](JsonObject& file) -> Result<> {
    JsonArray declined;
    const Json stored = file;
    std::ranges::copy_if(array_member(stored, "declined"), std::back_inserter(declined), is_live);
    if (declined.size() >= kMostDeclined) declined.erase(declined.begin());
    declined.push_back(JsonObject{{"binding", bound_to}, {"expires", unix_milliseconds() + life}});
    file["declined"] = std::move(declined);
    return {};
  });
}

std::optional<QuestionKind> kind_of(const Json& record) {
  return from_spelling<QuestionKind>(string_member(record, "kind"));
}

// Its answer is taken up by the monitor that asked, and by no later call.
bool is_for_monitor(const Json& record) {
  return kind_of(record) == QuestionKind::grant || kind_of(record) == QuestionKind::action;
}

bool belongs_here(const Json& record, const Caller& caller) {
  return is_live(record) && kind_of(record) &&
         string_member(record, "policy") == policy_key(bool_member(record, "ad_hoc"), caller);
}

std::string title_of(QuestionKind kind, const std::string& subject) {
  if (kind == QuestionKind::tool) return "a call of " + subject;
  if (kind == QuestionKind::flow)
    return fmt::format("a call of {} that may carry another server's data", subject);
  if (kind == QuestionKind::result) return "a held result of " + subject;
  if (kind == QuestionKind::write) return "a write to " + subject;
  if (kind == QuestionKind::sampling) return "a request to use the model";
  if (kind == QuestionKind::elicitation) return "a question to you";
  return fmt::format("the {} {}", spelling(kind), subject);
}

// The answers that would still do something. A grant for less than always ends with its session.
std::vector<Scope> scopes_of(const Json& record) {
  if (kind_of(record) == QuestionKind::write) return {Scope::once};
  std::vector<Scope> scopes;
  const bool has_ended = flow::has_client_exited(string_member(record, "session"));
  if (!has_ended || !is_for_monitor(record)) scopes.push_back(Scope::once);
  if (!has_ended) scopes.push_back(Scope::session);
  if (bool_member(record, "can_be_permanent")) scopes.push_back(Scope::always);
  return scopes;
}

Inquiry inquiry_in(const Json& record) {
  return {.kind = *kind_of(record),
          .subject = string_member(record, "subject"),
          .sources = strings_member(record, "sources"),
          .rules = split_rule(string_member(record, "rule")),
          .text_sources = strings_member(record, "text_sources")};
}

Result<Waiting> question_as_waiting(const Json& record, const Caller& caller) {
  Waiting item{.id = string_member(record, "id"),
               .server = string_member(record, "server"),
               .ad_hoc = bool_member(record, "ad_hoc"),
               .kind = ApprovalKind::question,
               .subject = visible(string_member(record, "subject"), 200),
               .reasons = strings_member(record, "reasons"),
               .scopes = scopes_of(record),
               .since = integer_member(record, "expires") - kQuestionLife,
               .user = string_member(record, "user")};
  item.title = title_of(*kind_of(record), item.subject);
  if (kind_of(record) == QuestionKind::grant) {
    item.grant = Need{from_spelling<GrantKey>(string_member(record, "rule")).value_or(GrantKey::read),
                      string_member(record, "subject")};
    item.action = action_of(*item.grant);
  }
  if (kind_of(record) == QuestionKind::action) item.action = visible(string_member(record, "subject"), 4096);
  if (!item.action.empty()) item.title = "a request to " + item.action;
  if (kind_of(record) == QuestionKind::write) {
    item.is_write = true;
    ShownWrites shown = TRY(read_writes(caller, string_member(record, "writes")));
    if (std::ranges::none_of(shown.writes, [](const ShownWrite& write) { return write.after.has_value(); }))
      item.title = "the deletion of " + item.subject;
    item.diff = std::move(shown.diff);
    return item;
  }
  for (auto& line : strings_member(record, "detail")) item.diff.push_back({' ', std::move(line)});
  if (flow::has_client_exited(string_member(record, "session"))) {
    item.reasons.emplace_back(item.grant
                                  ? "The session that asked has ended."
                                  : "The session that asked has ended. A yes for once lets the same call "
                                    "through when a client next makes it in that folder.");
  }
  return item;
}

bool is_granted_since(const Waiting& item, const policy::Policy& policy) {
  const policy::Entry* entry = item.ad_hoc ? nullptr : policy::listed_entry(policy, item.server);
  return item.grant && entry != nullptr && has_grant(*entry, *item.grant);
}

// The writes are made under the lock that closes their question, so that only one answer makes them.
Result<bool> close_write_question(const store::File& questions, const Caller& caller, const std::string& id,
                                  bool is_yes) {
  bool answered = false;
  Result<> made;
  TRY(update_records(questions, [&](JsonArray& waiting, JsonArray& answers) {
    const auto* record = find_record(waiting, "id", id);
    answered = record != waiting.end();
    if (!answered) return;
    const std::string name = string_member(*record, "writes");
    if (is_yes) {
      const auto shown = read_writes(caller, name);
      made = shown ? make_writes(caller, *shown) : Failure(shown.error());
      answers.push_back(answer_record(id, Scope::once));
      if (!made) answers.back().as_object()["failure"] = visible(made.error().message, 1000);
    }
    discard_writes(caller, name);
    waiting.erase(record);
  }));
  if (!made)
    return fail("the write was not made: {}. Have the model make the call again", made.error().message);
  return answered;
}

Result<std::vector<Json>> waiting_records(const Caller& caller) {
  std::vector<Json> records;
  const auto files = TRY(files_with_questions(caller));
  for (const store::File& file : files) {
    const auto stored = store::read(file);
    if (!stored && (!file.is_shared() || store::is_unavailable(stored.error())))
      return Failure(stored.error());
    // One user's damaged document must not keep the others waiting.
    if (!stored) say_line(stored.error().message);
    const Json object = stored.value_or(JsonObject());
    std::ranges::copy(array_member(object, "waiting"), std::back_inserter(records));
  }
  return records;
}

Result<bool> answer_in(const store::File& questions, const Caller& caller, const std::string& id,
                       std::optional<Scope> scope, bool considered) {
  const Json file = TRY(store::read(questions));
  const auto* record = find_record(array_member(file, "waiting"), "id", id);
  if (record == array_member(file, "waiting").end() || !belongs_here(*record, caller)) return false;
  const bool is_write = kind_of(*record) == QuestionKind::write;
  if (is_write && scope && scope != Scope::once)
    return fail_usage("a write to a protected file can be allowed only once; leave out --{}",
                      spelling(*scope));
  if (const auto scopes = scopes_of(*record);
      scope && scope != Scope::always && std::ranges::count(scopes, *scope) == 0) {
    Strings names;
    for (const Scope other : scopes) names.emplace_back(spelling(other));
    return fail_usage("the session that asked has ended{}",
                      names.empty() ? "" : "; allow it " + join(names, " or "));
  }
  if (scope == Scope::always) {
    if (questions.is_shared())
      return fail_usage(
          "to allow this always, change the policy that the replicas run; or allow it once or for the "
          "session");
    if (!bool_member(*record, "can_be_permanent")) {
      return fail_usage("the policy has no place to allow this always; allow it once or for the session");
    }
    TRY(make_permanent(caller, string_member(*record, "server"), inquiry_in(*record)));
  }
  const std::string user = string_member(*record, "user");
  TRY(journal::record(caller, string_member(*record, "server"),
                      {.kind = EventKind::approval,
                       .verdict = scope ? Verdict::allow : Verdict::refuse,
                       .subject = string_member(*record, "subject"),
                       .rule = Rule::from_text(string_member(*record, "rule")),
                       .reason = fmt::format("the user's answer to {}{} is: {}", id,
                                             user.empty() ? "" : ", a question for " + user + ",",
                                             scope ? spelling(*scope) : "no")}));
  if (is_write) return close_write_question(questions, caller, id, scope.has_value());
  const bool is_grant = kind_of(*record) == QuestionKind::grant;
  if (is_grant && !scope) {
    TRY(note_declined(questions, string_member(*record, considered ? "any_session" : "sort"),
                      considered ? kRefusalLife : kSessionLife));
  }
  bool answered = false;
  TRY(update_records(questions, [&](JsonArray& waiting, JsonArray& answers) {
    const auto* still = find_record(waiting, "id", id);
    answered = still != waiting.end();
    if (!answered) return;
    // "Always" is in the policy by now, and the user may take it out again, so here it answers only for the
    // call that was asked about.
    if (scope && is_for_monitor(*still)) {
      answers.push_back(answer_record(id, *scope));
    } else if (scope == Scope::session) {
      Strings bindings = strings_member(*still, "for_session");
      if (bindings.empty()) bindings = {string_member(*still, "sort")};  // An earlier release filed it.
      for (const std::string& bound_to : bindings) answers.push_back(answer_record(bound_to, *scope));
    } else if (scope) {
      Json once = answer_record(string_member(*still, "exact"), Scope::once);
      for (const char* key : {"session", "next_run"}) {
        if (scope == Scope::once) once.as_object()[key] = string_member(*still, key);
      }
      answers.push_back(std::move(once));
    }
    waiting.erase(still);
    drop_answered(waiting, answers);
  }));
  return answered;
}

}  // namespace

Result<std::vector<Waiting>> waiting_questions(const Caller& caller, const std::string& session) {
  const std::vector<Json> records = TRY(waiting_records(caller));
  std::vector<Waiting> items;
  if (records.empty()) return items;
  const policy::Policy policy = policy::load(caller).value_or(policy::Policy());
  for (const Json& record : records) {
    if (!session.empty() && string_member(record, "session") != session) continue;
    if (belongs_here(record, caller) && !scopes_of(record).empty() &&
        (bool_member(record, "ad_hoc") ||
         !is_decided_by_policy(policy, caller, string_member(record, "server"), inquiry_in(record)))) {
      // What cannot be shown is not offered.
      auto item = question_as_waiting(record, caller);
      if (item && !is_granted_since(*item, policy)) items.push_back(*std::move(item));
    }
  }
  return items;
}

Result<> dismiss_question(const Caller& caller, const std::string& id) {
  return update_records(questions_file(caller), [&](JsonArray& waiting, JsonArray&) {
    const auto* record = find_record(waiting, "id", id);
    if (record == waiting.end()) return;
    if (kind_of(*record) == QuestionKind::write) discard_writes(caller, string_member(*record, "writes"));
    waiting.erase(record);
  });
}

Result<bool> answer_question(const Caller& caller, const std::string& id, std::optional<Scope> scope,
                             bool considered) {
  const auto files = TRY(files_with_questions(caller, id));
  for (const store::File& file : files) {
    if (TRY(answer_in(file, caller, id, scope, considered))) return true;
  }
  return false;
}

}  // namespace bulkhead::trust

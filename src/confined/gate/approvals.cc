#include "confined/gate/approvals.h"

#include <algorithm>
#include <array>

#include "lib/base/hash.h"
#include "model/pins/canonical.h"

namespace bulkhead::gate {
namespace {

constexpr size_t kMostDetailShown = 3000;
constexpr size_t kMostDetailFiled = 60'000;
constexpr size_t kMostMembersShown = 40;

// What is too long is shared out among its members, so that a long one cannot push another out of sight.
Strings abridged(const std::string& detail, size_t limit) {
  const auto cut = [](std::string_view text, size_t share) {
    return visible(text, share) + (text.size() > share ? fmt::format(" ({} bytes in all)", text.size()) : "");
  };
  if (detail.size() <= limit) return {visible(detail)};
  const auto document = json::Document::parse(detail);
  if (!document || !document->root().is_object()) return {cut(detail, limit)};
  std::vector<json::Value> members;
  for (const json::Value member : document->root()) members.push_back(member);
  std::ranges::sort(members, {},
                    [](json::Value member) { return std::pair(member.raw().size(), member.raw().data()); });

  Strings lines;
  const size_t shown = std::min(members.size(), kMostMembersShown);
  for (const json::Value member : std::span(members).first(shown)) {
    const size_t share = std::min(member.raw().size(), limit / (shown - lines.size()));
    limit -= share;
    lines.push_back(fmt::format("{}: {}", visible(member.key().raw(), 60), cut(member.raw(), share)));
  }
  if (shown < members.size()) lines.push_back(fmt::format("and {} more, not shown", members.size() - shown));
  return lines;
}

std::string session_key(const Question& question) {
  return to_json(JsonArray{spelling(question.kind),
                           question.kind == QuestionKind::flow ? "" : question.subject, question.rule.text(),
                           join(question.sources, ",")});
}

std::string once_key(const Petition& petition, const Question& question) {
  return petition.fingerprint + session_key(question);
}

Inquiry inquiry_about(const Petition& petition, const Question& question) {
  return {.kind = question.kind,
          .subject = question.subject,
          .sources = question.sources,
          .rules = {question.rule},
          .reason = question.reason,
          .fingerprint = to_hex(sha256(once_key(petition, question)))};
}

std::vector<Rule> rules_of(const Petition& petition) {
  std::vector<Rule> rules;
  rules.reserve(petition.questions.size());
  for (const Question& question : petition.questions) rules.push_back(question.rule);
  return rules;
}

// All the questions as one, so that one ID answers them. Its rule is like no single question's.
Question combined(const Petition& petition) {
  Question all = petition.questions.front();
  all.rule = joined_rule(rules_of(petition));
  for (const Question& question : std::span(petition.questions).subspan(1)) {
    all.reason += (all.reason.ends_with('.') ? " " : "; ") + question.reason;
    for (const auto& source : question.sources) {
      if (std::ranges::count(all.sources, source) == 0) all.sources.push_back(source);
    }
  }
  return all;
}

Inquiry inquiry_about_all(const Petition& petition) {
  Inquiry inquiry = inquiry_about(petition, combined(petition));
  inquiry.rules = rules_of(petition);
  return inquiry;
}

// Arguments are easier to read a line each, unless that makes them too long to show whole.
std::string filed_detail(const std::string& detail) {
  if (detail.size() > kMostDetailFiled) return join(abridged(detail, kMostDetailFiled), "\n");
  const auto arguments = parse_json(detail);
  if (!arguments || !arguments->is_object()) return detail;
  std::string lines = trust::outline(*arguments);
  return lines.size() <= kMostDetailFiled ? lines : detail;
}

}  // namespace

bool Approvals::settle(Petition& petition, const journal::Context& context) {
  const auto expired = [now = Clock::now()](const auto& entry) { return entry.second < now; };
  std::erase_if(for_once_, expired);
  std::erase_if(suspended_, expired);
  const std::vector<Question> asked = petition.questions;
  const auto drop_answered = [&] {
    std::erase_if(petition.questions, [&](const Question& question) {
      return for_session_.contains(session_key(question)) || for_once_.contains(once_key(petition, question));
    });
  };
  drop_answered();
  for (const Question& question : petition.questions) {
    if (const auto scope = monitor_.take_answer(inquiry_about(petition, question))) {
      grant({{question}, petition.detail, petition.fingerprint}, *scope, context, *scope != Scope::once);
    }
  }
  drop_answered();
  if (petition.questions.size() > 1) {
    if (const auto scope = monitor_.take_answer(inquiry_about_all(petition)))
      grant(petition, *scope, context);
    drop_answered();
  }
  if (!petition.questions.empty()) return false;
  for (const Question& question : asked) for_once_.erase(once_key(petition, question));
  return true;
}

void Approvals::suspend(const Petition& petition) {
  for (const Question& question : petition.questions)
    suspended_[once_key(petition, question)] = Clock::now() + kAnswerPatience;
}

void Approvals::resume(const Petition& petition) {
  for (const Question& question : petition.questions)
    for_once_.insert(suspended_.extract(once_key(petition, question)));
}

void Approvals::grant(const Petition& petition, Scope scope, const journal::Context& context,
                      bool is_stored) {
  constexpr auto kScopeNames = std::to_array<std::string_view>({"once", "for this session", "always"});
  for (const Question& question : petition.questions) {
    std::ignore =
        reporter_.record({EventKind::approval, Verdict::allow, question.subject, question.rule,
                          fmt::format("the user allowed it {}", kScopeNames.at(static_cast<size_t>(scope)))},
                         context);
    if (scope == Scope::once && !question.asked_once) {
      for_once_[once_key(petition, question)] = Clock::now() + kAnswerPatience;
      continue;
    }
    for_session_.insert(session_key(question));
    for (const Checklist* list : {&checks_.from_client, &checks_.from_server}) {
      for (const auto& check : list->checks()) check->approved(question);
    }
    // Storing it again would make it last longer, and "always" would undo a later edit of the policy.
    if (is_stored) continue;
    const Scope kept =
        scope == Scope::always && can_be_permanent({{question}}) ? Scope::always : Scope::session;
    if (const auto remembered = monitor_.remember_answer(inquiry_about(petition, question), kept);
        !remembered) {
      reporter_.tell_user({EventKind::approval, Verdict::warn, question.subject, question.rule,
                           "the answer holds only until this server stops: " + remembered.error().message});
    }
  }
}

bool Approvals::can_be_permanent(const Petition& petition) const {
  return has_policy_entry_ && std::ranges::none_of(petition.questions, [](const Question& question) {
           return question.kind == QuestionKind::result;
         });
}

std::string Approvals::form_for(const Petition& petition, const journal::Context& context) {
  const Question all = combined(petition);
  std::ignore =
      reporter_.record({EventKind::approval, Verdict::ask, all.subject, all.rule, all.reason}, context);

  std::string message = fmt::format("bulkhead asks for your approval, about the server {}.\n", server_);
  for (const Question& question : petition.questions)
    message += "\n" + visible(describe(Event{.rule = question.rule, .reason = question.reason}));
  message += "\n\n" + join(abridged(petition.detail, kMostDetailShown), "\n");

  JsonArray choices{"once", "session"};
  if (can_be_permanent(petition)) choices.emplace_back("always");
  const JsonObject scope{
      {"type", "string"},
      {"title", "Allow"},
      {"description", can_be_permanent(petition) ? "Once, for this session, or always (saved in the policy)"
                                                 : "Once, or for this session"},
      {"enum", choices},
      {"default", "once"}};
  const JsonObject schema{{"type", "object"}, {"properties", JsonObject{{"scope", scope}}}};
  return to_json(JsonObject{{"message", message}, {"requestedSchema", schema}});
}

bool Approvals::take_form_answer(const Petition& petition, json::Value result,
                                 const journal::Context& context) {
  if (!result["action"].equals("accept")) return false;
  const json::Value scope = result["content"]["scope"];
  grant(petition,
        scope.equals("always")    ? Scope::always
        : scope.equals("session") ? Scope::session
                                  : Scope::once,
        context);
  return true;
}

Event Approvals::leave_for_terminal(const Petition& petition) {
  const Question all = combined(petition);
  Inquiry inquiry = inquiry_about_all(petition);
  inquiry.detail = filed_detail(petition.detail);
  const auto id = monitor_.file_question(inquiry);
  if (!id)
    return {EventKind::approval, Verdict::refuse, all.subject, all.rule,
            fmt::format("{}; the question could not be saved: {}", all.reason, id.error().message)};
  return {EventKind::approval, Verdict::ask,
          all.subject,         all.rule,
          all.reason,          fix::Answer{.id = *id, .for_model = true}};
}

Event Approvals::declined(const Petition& petition) {
  const Question all = combined(petition);
  return {EventKind::approval, Verdict::refuse, all.subject, all.rule,
          "the user did not approve: " + all.reason};
}

}  // namespace bulkhead::gate

#include "confined/gate/approvals.h"

#include <algorithm>
#include <array>
#include <tuple>
#include <utility>

#include "confined/gate/approval_form.h"
#include "confined/gate/question_text.h"
#include "lib/base/hash.h"
#include "model/pins/canonical.h"

namespace bulkhead::gate {
namespace {

constexpr size_t kMostDetailFiled = 60'000;

std::string session_key(const Question& question) {
  return to_json(JsonArray{spelling(question.kind),
                           question.kind == QuestionKind::flow ? "" : question.subject, question.rule.text(),
                           join(question.sources, ",")});
}

std::string once_key(const ApprovalRequest& approval, const Question& question) {
  return approval.fingerprint + session_key(question);
}

Inquiry inquiry_about(const ApprovalRequest& approval, const Question& question) {
  return {.kind = question.kind,
          .subject = question.subject,
          .sources = question.sources,
          .rules = {question.rule},
          .reason = question.reason,
          .fingerprint = to_hex(sha256(once_key(approval, question)))};
}

std::vector<Rule> rules_of(const ApprovalRequest& approval) {
  std::vector<Rule> rules;
  rules.reserve(approval.questions.size());
  for (const Question& question : approval.questions) rules.push_back(question.rule);
  return rules;
}

// All the questions as one, so that one ID answers them. Its rule joins theirs, so a yes to it
// cannot be mistaken for a yes to a single question.
Question combined(const ApprovalRequest& approval) {
  Question all = approval.questions.front();
  all.rule = joined_rule(rules_of(approval));
  for (const Question& question : std::span(approval.questions).subspan(1)) {
    all.reason += (all.reason.ends_with('.') ? " " : "; ") + question.reason;
    for (const auto& source : question.sources) {
      if (std::ranges::count(all.sources, source) == 0) all.sources.push_back(source);
    }
  }
  return all;
}

Inquiry inquiry_about_all(const ApprovalRequest& approval) {
  Inquiry inquiry = inquiry_about(approval, combined(approval));
  inquiry.rules = rules_of(approval);
  for (const Question& question : approval.questions) {
    if (question.rule == RuleId::flow_content && inquiry.rules.size() > 1)
      inquiry.text_sources = question.sources;
  }
  return inquiry;
}

Event turned_down(const ApprovalRequest& approval) {
  const Question all = combined(approval);
  return {EventKind::approval, Verdict::refuse, all.subject, all.rule,
          "the user did not approve: " + all.reason};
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

bool Approvals::drop_answered(ApprovalRequest& approval, const journal::Context& context) {
  const auto expired = [now = parts_.scheduler.now()](const auto& entry) { return entry.second < now; };
  std::erase_if(for_once_, expired);
  std::erase_if(suspended_, expired);
  std::erase_if(covered_calls_, expired);
  if (covered_calls_.contains(approval.fingerprint))
    std::erase_if(approval.questions,
                  [](const Question& question) { return question.kind == QuestionKind::flow; });
  const auto drop_known = [&] {
    std::erase_if(approval.questions, [&](const Question& question) {
      return for_session_.contains(session_key(question)) || for_once_.contains(once_key(approval, question));
    });
  };
  drop_known();
  for (const Question& question : approval.questions) {
    if (const auto scope = parts_.monitor.take_answer(inquiry_about(approval, question))) {
      grant({{question}, approval.detail, approval.fingerprint}, *scope, context, *scope != Scope::once);
    }
  }
  drop_known();
  if (approval.questions.size() > 1) {
    if (const auto scope = parts_.monitor.take_answer(inquiry_about_all(approval)))
      grant(approval, *scope, context);
    drop_known();
  }
  return approval.questions.empty();
}

bool Approvals::settle(ApprovalRequest& approval, const journal::Context& context) {
  const std::vector<Question> asked = approval.questions;
  if (!drop_answered(approval, context)) return false;
  for (const Question& question : asked) for_once_.erase(once_key(approval, question));
  covered_calls_.erase(approval.fingerprint);
  return true;
}

void Approvals::cover_flows_of(const std::string& fingerprint) {
  std::erase_if(covered_calls_, [this](const auto& entry) { return entry.second < now(); });
  covered_calls_[fingerprint] = now() + kApprovalLifetime;
}

void Approvals::suspend(const ApprovalRequest& approval) {
  for (const Question& question : approval.questions)
    suspended_[once_key(approval, question)] = parts_.scheduler.now() + kApprovalLifetime;
}

void Approvals::resume(const ApprovalRequest& approval) {
  for (const Question& question : approval.questions)
    for_once_.insert(suspended_.extract(once_key(approval, question)));
}

void Approvals::grant(const ApprovalRequest& approval, Scope scope, const journal::Context& context,
                      bool is_stored) {
  constexpr auto kScopeNames = std::to_array<std::string_view>({"once", "for this session", "always"});
  for (const Question& question : approval.questions) {
    std::ignore = parts_.reporter.record(
        {EventKind::approval, Verdict::allow, question.subject, question.rule,
         fmt::format("the user allowed it {}", kScopeNames.at(static_cast<size_t>(scope)))},
        context);
    const bool is_permanent = !is_stored && scope == Scope::always && can_be_permanent({{question}});
    // Storing it again would make it last longer, and "always" would undo a later edit of the policy.
    const Result<> remembered =
        scope == Scope::once || is_stored
            ? Result<>()
            : parts_.monitor.remember_answer(inquiry_about(approval, question),
                                             is_permanent ? Scope::always : Scope::session);
    if (!remembered) {
      parts_.reporter.tell_user({EventKind::approval, Verdict::warn, question.subject, question.rule,
                                 "the answer holds only for this session: " + remembered.error().message});
    }
    // After "always" it is the policy that allows later calls, and the user may take that out again.
    if (scope == Scope::once || (is_permanent && remembered)) {
      for_once_[once_key(approval, question)] = now() + kApprovalLifetime;
    } else {
      for_session_.insert(session_key(question));
      parts_.checks.approved(question);
    }
  }
}

bool Approvals::can_be_permanent(const ApprovalRequest& approval) const {
  // "Always" edits the policy, where an ad hoc server has no entry, and which a user of `serve` does not own.
  return !parts_.policy.entry.ad_hoc && parts_.user.empty() &&
         std::ranges::none_of(approval.questions, [](const Question& question) {
           return question.kind == QuestionKind::result || question.rule == RuleId::managed;
         });
}

std::string Approvals::form_for(const ApprovalRequest& approval, const journal::Context& context) {
  const Question all = combined(approval);
  std::ignore =
      parts_.reporter.record({EventKind::approval, Verdict::ask, all.subject, all.rule, all.reason}, context);

  const std::string& server = parts_.policy.entry.name;
  const std::string lasting = lasting_effect(approval, flows_allowed_by(inquiry_about_all(approval), server));
  return make_form(question_text(server, approval), usual_scopes(can_be_permanent(approval)), false, lasting);
}

std::optional<Event> Approvals::take_form_answer(const ApprovalRequest& approval, json::Value result,
                                                 Clock::duration taken, const journal::Context& context) {
  const FormAnswer answer = read_form_answer(result, taken);
  if (answer.scope) {
    grant(approval, *answer.scope, context);
    return std::nullopt;
  }
  if (answer.is_given && answer.is_considered) return turned_down(approval);
  Event waits = leave_for_terminal(approval);
  if (answer.is_given)
    waits.reason = "the client did not approve, too soon to have asked anyone: " + waits.reason;
  return waits;
}

std::optional<Event> Approvals::take_stored_answer(ApprovalRequest approval,
                                                   const journal::Context& context) {
  return drop_answered(approval, context) ? std::nullopt : std::optional(turned_down(approval));
}

Event Approvals::leave_for_terminal(const ApprovalRequest& approval) {
  const Question all = combined(approval);
  Inquiry inquiry = inquiry_about_all(approval);
  if (const std::string& to = approval.questions.back().destination; !to.empty())
    inquiry.reason += fmt::format(" The data could go to {}.", to);
  inquiry.detail = filed_detail(approval.detail);
  const auto id = parts_.monitor.file_question(inquiry);
  if (!id)
    return {EventKind::approval, Verdict::refuse, all.subject, all.rule,
            fmt::format("{}; the question could not be saved: {}", all.reason, id.error().message)};
  return {EventKind::approval, Verdict::ask,
          all.subject,         all.rule,
          all.reason,          fix::Answer{.id = *id, .for_model = true}};
}

}  // namespace bulkhead::gate

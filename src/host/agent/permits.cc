#include "host/agent/permits.h"

#include "host/trust/question_store.h"
#include "lib/base/hash.h"
#include "model/managed/managed_refusals.h"

namespace bulkhead::agent {
namespace {

constexpr auto kGrantForOnce = std::chrono::minutes(5);
constexpr auto kPatienceAtTerminal = std::chrono::minutes(10);
// Programs try again by themselves. After that, the user may have had the agent do so.
constexpr auto kLifeOfNo = std::chrono::seconds(30);
constexpr auto kLifeOfDismissal = std::chrono::seconds(2);  // For a grant, whose no is stored.
constexpr auto kTimeToStoreAnswer = std::chrono::seconds(1);
constexpr size_t kMostWaiting = 1024;

bool holds_now(const std::map<std::string, Clock::time_point>& answers, const std::string& action) {
  const auto found = answers.find(action);
  return found != answers.end() && Clock::now() < found->second;
}

std::string action_in(const Wish& wish) { return fmt::format("{} {}", wish.action, wish.destination); }

Event approval_event(Verdict verdict, const std::string& action, const Rule& rule, std::string reason,
                     Fix fix = {}) {
  return {EventKind::approval, verdict, action, rule, std::move(reason), std::move(fix)};
}

Event turned_down(const std::string& name, const std::string& action, const Rule& rule,
                  const std::optional<Wish>& wish = {}) {
  return approval_event(Verdict::refuse, action, rule,
                        fmt::format("The user did not allow {} to {}.", name, action),
                        wish && wish->need ? Fix(fix::Allow{name, *wish->need}) : Fix());
}

}  // namespace

Permits::Permits(Parts parts)
    : parts_(std::move(parts)),
      // GrantOffers tells of a yes before it puts the grant in force.
      offers_(parts_.loop, parts_.policy, parts_.follower, budget_, parts_.session,
              [this](const messages::GrantAnswered& answer) {
                answered_.push_back(answer);
                parts_.loop.defer([this] { take_grants(); });
              }) {}

void Permits::refuse(const Event& given, const std::vector<OnDecision>& waiting) const {
  const Event refusal = managed::attributed(given, entry().imposed);
  parts_.report(refusal);
  for (const OnDecision& on_decision : waiting) on_decision(refusal);
}

void Permits::permit(const Wish& wish, Clock::duration once_lasts, OnDecision on_decision) {
  take_answers();  // One may have been given, or have expired, a moment ago.
  const AgentFlow::Ruling ruling =
      wish.destination.empty()
          ? AgentFlow::Ruling()
          : parts_.flow.judge(wish.destination, parts_.policy.invocation().policy.flows, entry().imposed);
  if (ruling.refusal) return refuse(*ruling.refusal, {on_decision});
  if (wish.need && !has_grant(entry(), *wish.need))
    return offer(wish, ruling.warning, once_lasts, std::move(on_decision));
  if (ruling.warning.empty() && wish.warning.empty()) return on_decision(std::nullopt);
  if (ruling.warning.empty())
    return confirm(action_in(wish), RuleId::hosts, wish.warning, once_lasts, std::move(on_decision));
  confirm(action_in(wish), ruling.rule, ruling.warning, once_lasts, std::move(on_decision));
}

void Permits::offer(const Wish& wish, const std::string& warning, Clock::duration once_lasts,
                    OnDecision on_decision) {
  const Need& need = *wish.need;
  const Rule rule = Rule::from_text(spelling(need.key));
  if (holds_now(declined_, action_of(need)))
    return refuse(turned_down(entry().name, action_of(need), rule, wish), {on_decision});
  const auto question = offers_.offer({need}, warning);
  if (!question || !*question) {
    const std::string why = !question                    ? question.error().message
                            : offers_.was_declined(need) ? "the user has said no"
                                                         : "it is not granted";
    return refuse({EventKind::egress, Verdict::refuse, need.target, rule,
                   fmt::format("{} may not {}: {}.", entry().name, action_of(need), why),
                   fix::Allow{entry().name, need}},
                  {on_decision});
  }
  Open open{.action = action_of(need), .rule = rule, .once_lasts = once_lasts, .wish = wish};
  if (!warning.empty()) open.covers = action_in(wish);
  // The question about a remote names pushing, whatever git wants there first.
  if (!warning.empty() && need.key == GrantKey::remotes) {
    open.covers = action_in({.destination = wish.destination, .action = "push to"});
    open.once_lasts = kGrantForOnce;
  }
  put((*question)->id, std::move(open), (*question)->text, std::move(on_decision));
}

void Permits::confirm(const std::string& action, const Rule& rule, const std::string& reason,
                      Clock::duration once_lasts, OnDecision on_decision) {
  take_answers();
  if (holds_now(allowed_, action)) return on_decision(std::nullopt);
  if (holds_now(for_next_try_, action)) {
    for_next_try_.erase(action);
    allowed_[action] = Clock::now() + once_lasts;
    return on_decision(std::nullopt);
  }
  if (holds_now(declined_, action)) return refuse(turned_down(entry().name, action, rule), {on_decision});
  for (const auto& [id, question] : open_) {
    if (!question.wish && question.action == action) return put(id, {}, "", std::move(on_decision));
  }
  Inquiry inquiry{.kind = QuestionKind::action,
                  .subject = action,
                  .rules = {rule},
                  .reason = reason,
                  .fingerprint = to_hex(random_bytes(16))};
  if (const auto minutes = std::chrono::floor<std::chrono::minutes>(once_lasts).count(); minutes > 0)
    inquiry.detail = fmt::format("A yes for once holds for {} minute{}.", minutes, minutes == 1 ? "" : "s");
  const Result<std::string> id =
      entry().on_refusal != policy::OnRefusal::ask ? fail("it was started with --no-ask")
      : budget_.is_spent() ? fail("it has caused too many questions in the last ten minutes")
                           : trust::ask(entry(), caller(), inquiry, parts_.session);
  if (!id) {
    return refuse(approval_event(Verdict::refuse, action, rule,
                                 fmt::format("{} may not {} without a yes, and {}. {}", entry().name, action,
                                             id.error().message, reason)),
                  {on_decision});
  }
  put(*id,
      {.action = action, .rule = rule, .covers = action, .once_lasts = once_lasts, .asked = budget_.spend()},
      fmt::format("bulkhead: allow {} to {}?\n{}", entry().name, visible(action), reason),
      std::move(on_decision));
}

// Where a question with this ID is open, `on_decision` only joins those that wait for it.
void Permits::put(const std::string& id, Open question, const std::string& text, OnDecision on_decision) {
  const auto [place, is_new] = open_.try_emplace(id, std::move(question));
  Open& open = place->second;
  open.waiting.push_back(std::move(on_decision));
  if (!is_new) {
    if (!open.patience.pending() || open.waiting.size() > kMostWaiting) stop_waiting(id);
    return;
  }
  const bool has_terminal = parts_.has_terminal();
  (has_terminal ? parts_.record : parts_.report)(approval_event(
      Verdict::ask, open.action, open.rule,
      fmt::format("{} waits for your yes to {}.", entry().name, open.action), fix::Answer{id}));
  const Clock::duration patience = has_terminal ? Clock::duration(kPatienceAtTerminal)
                                                : connection_patience(show_on_desktop(id, open, text));
  open.patience = Timer(parts_.loop, patience, [this, id] { stop_waiting(std::string(id)); });
}

bool Permits::show_on_desktop(const std::string& id, Open& question, const std::string& text) {
  if (question.wish) return offers_.show_on_desktop(id);
  const auto answer = [this, id](std::optional<Scope> scope) {
    std::ignore = trust::answer_question(caller(), id, scope);
  };
  question.desktop =
      monitor::DesktopQuestion::show(parts_.loop, caller(), text, {Scope::once, Scope::session}, answer)
          .value_or(nullptr);
  return question.desktop != nullptr;
}

void Permits::stop_waiting(const std::string& id) {
  const auto found = open_.find(id);
  if (found == open_.end()) return;
  Open& open = found->second;
  open.patience.cancel();
  refuse(approval_event(Verdict::refuse, open.action, open.rule,
                        fmt::format("The user has not yet said whether {} may {}. After a yes, try again.",
                                    entry().name, open.action),
                        fix::Answer{id}),
         std::exchange(open.waiting, {}));
}

void Permits::take_answers() {
  offers_.take_answers();
  take_grants();
  Strings ids;
  for (const auto& [id, question] : open_) {
    if (!question.wish) ids.push_back(id);
  }
  for (const std::string& id : ids) {
    const auto answer = trust::find_answer(caller(), id);
    if (answer && !answer->waits) close(id, answer->scope);
  }
}

void Permits::take_grants() {
  while (!answered_.empty()) {
    const messages::GrantAnswered answer = std::move(answered_.front());
    answered_.pop_front();
    take_grant(answer);
  }
}

void Permits::take_grant(const messages::GrantAnswered& answer) {
  using enum messages::UseOnce::Step;
  if (answer.is_moot) {
    // An "always" reaches the policy a moment before it is stored as the answer.
    if (const auto found = open_.find(answer.id); found != open_.end()) {
      const Clock::duration wait = found->second.covers.empty() ? Clock::duration() : kTimeToStoreAnswer;
      found->second.closing =
          Timer(parts_.loop, wait, [this, id = answer.id] { close_moot(std::string(id)); });
    }
    return;
  }
  for_once_.erase(answer.need);
  if (answer.scope == Scope::once) {
    offers_.use_once({answer.need, begin});
    for_once_[answer.need] =
        Timer(parts_.loop, kGrantForOnce, [this, need = answer.need] { offers_.use_once({need, end}); });
  }
  parts_.follower.update_networks();
  close(answer.id, has_grant(entry(), answer.need) ? answer.scope : std::nullopt);
}

void Permits::close_moot(const std::string& id) {
  parts_.follower.update_networks();
  if (const auto stored = trust::find_answer(caller(), id); stored && stored->scope)
    return close(id, stored->scope);
  // Whatever brought the grant was no answer to the flow rule.
  const Open open = std::move(open_.extract(id).mapped());
  for (const OnDecision& waiter : open.waiting) permit(*open.wish, open.once_lasts, waiter);
}

void Permits::close(const std::string& id, std::optional<Scope> scope) {
  const auto closed = open_.extract(id);
  if (!closed) return;
  const Open& open = closed.mapped();
  if (!scope) {
    if (!open.waiting.empty())
      declined_[open.action] = Clock::now() + (open.wish ? kLifeOfDismissal : kLifeOfNo);
    return refuse(turned_down(entry().name, open.action, open.rule, open.wish), open.waiting);
  }
  if (!open.wish) budget_.note_yes(open.asked);
  if (!open.covers.empty() && scope == Scope::once && open.waiting.empty()) {
    for_next_try_[open.covers] = Clock::now() + kGrantForOnce;
  } else if (!open.covers.empty()) {
    allowed_[open.covers] = scope == Scope::once ? Clock::now() + open.once_lasts : Clock::time_point::max();
  }
  for (const OnDecision& on_decision : open.waiting) on_decision(std::nullopt);
}

}  // namespace bulkhead::agent

#include "confined/gate/monitor_link.h"

#include <unistd.h>

#include <algorithm>
#include <tuple>

#include "model/profiles/profile.h"

namespace bulkhead::gate {
namespace {

[[noreturn]] void die_of(const Error& error) {
  say_line(error.message);
  ::_exit(1);
}

}  // namespace

MonitorLink::MonitorLink(EventLoop& loop, ipc::Channel requests, ipc::Channel news,
                         std::shared_ptr<broker::CallBoard> board, PrivateTexts private_texts)
    : loop_(loop),
      requests_(std::move(requests)),
      news_(std::move(news)),
      board_(std::move(board)),
      private_texts_(std::move(private_texts)),
      watch_(loop, news_.fd(), Watch::kRead, [this](uint32_t) { take_news(); }) {}

template <messages::HasReply Request>
Result<typename Request::Reply> MonitorLink::ask(Request request) {
  TRY(requests_.send<messages::Request>(std::move(request)));
  auto reply = requests_.receive<Result<typename Request::Reply>>(ipc::Channel::kLargestMessage);
  if (!reply && reply.error().code == EBADMSG) die_of(reply.error());
  if (!reply) return Failure(reply.error());
  return *std::move(reply);
}

// If the monitor has gone, take_news() ends the gate.
void MonitorLink::tell(const messages::Request& request) {
  std::ignore = requests_.send<messages::Request>(request);
}

void MonitorLink::take_news() {
  const auto news = news_.receive<messages::News>();
  if (!news) {
    if (news.error().code == EBADMSG) die_of(news.error());
    watch_.cancel();
    return loop_.stop();
  }
  policy_is_stale_ |= std::holds_alternative<messages::PolicyChanged>(*news) ||
                      std::holds_alternative<messages::GrantAnswered>(*news);
  if (const auto* ended = std::get_if<messages::WorkerEnded>(&*news)) {
    const auto listener = on_worker_end.extract(ended->number);
    if (listener) listener.mapped()(ended->how);
  } else if (on_news) {
    on_news(*news);
  }
}

std::optional<PolicySnapshot> MonitorLink::take_new_policy() {
  if (!std::exchange(policy_is_stale_, false)) return std::nullopt;
  auto policy = ask(messages::FetchPolicy{});
  if (!policy) return std::nullopt;  // The monitor has gone.
  policy->flow.profile = profiles::find_profile(policy->entry);
  private_texts_.secrets = policy->secrets;
  return *std::move(policy);
}

Result<Worker> MonitorLink::start_worker(std::string_view tool) {
  return ask(messages::StartWorker{std::string(tool)});
}

void MonitorLink::stop_worker(int64_t number, bool at_once) { tell(messages::StopWorker{number, at_once}); }

Result<messages::Review::Reply> MonitorLink::review(DefinitionKind kind, std::string_view client,
                                                    std::span<const Definition> definitions, bool complete) {
  messages::Review request{.kind = kind, .client = std::string(client), .complete = complete};
  for (const Definition& definition : definitions) {
    request.definitions.push_back({definition.name, pinned_form(definition.value, private_texts_)});
    std::ranges::copy_if(definition.findings, std::back_inserter(request.definitions.back().findings),
                         [](const Event& finding) { return finding.verdict == Verdict::withhold; });
    for (const inspect::Passage& passage : definition.passages) {
      Strings reasons;
      for (const auto& finding : passage.findings)
        reasons.push_back(fmt::format("{} (rule: {})", inspect::describe(finding), finding.rule));
      request.definitions.back().passages.push_back({passage.key, std::move(reasons), passage.text()});
    }
  }
  auto showings = TRY(ask(std::move(request)));
  if (showings.size() != definitions.size()) return fail("the monitor did not review every definition");
  return showings;
}

std::optional<std::string> MonitorLink::offer_tools(const std::string& tool) {
  return ask(messages::OfferTools{tool.substr(0, 200)}).value_or(std::nullopt);
}

Result<> MonitorLink::answer_tools(bool is_yes) {
  TRY(ask(messages::AnswerTools{is_yes}));
  return {};
}

Result<std::string> MonitorLink::file_question(const Inquiry& inquiry) {
  return ask(messages::FileQuestion{inquiry});
}

std::optional<Scope> MonitorLink::take_answer(const Inquiry& inquiry) {
  return ask(messages::TakeAnswer{inquiry}).value_or(std::nullopt);
}

Result<> MonitorLink::remember_answer(const Inquiry& inquiry, Scope scope) {
  policy_is_stale_ |= scope == Scope::always;
  TRY(ask(messages::RememberAnswer{inquiry, scope == Scope::always}));
  return {};
}

bool MonitorLink::lies_under(std::string_view path, const Strings& folders) {
  return ask(messages::LiesUnder{std::string(path), folders}).value_or(false);
}

void MonitorLink::notify_user(const Event& event) { tell(messages::NotifyUser{event}); }

void MonitorLink::report_use() {
  const auto now = Clock::now();
  if (now < next_use_report_) return;
  next_use_report_ = now + std::chrono::seconds(10);
  tell(messages::ReportUse{});
}

std::vector<Event> MonitorLink::explain_call(messages::ExplainCall call) {
  return ask(std::move(call)).value_or(std::vector<Event>());
}

std::optional<messages::GrantQuestion> MonitorLink::offer_grant(messages::OfferGrant offer) {
  if (!offer.within_bounds()) return std::nullopt;
  return ask(std::move(offer)).value_or(std::nullopt);
}

bool MonitorLink::show_on_desktop(const std::string& id) {
  return ask(messages::ShowOnDesktop{id}).value_or(false);
}

Result<> MonitorLink::answer_grant(messages::AnswerGrant answer) {
  TRY(ask(std::move(answer)));
  return {};
}

void MonitorLink::refuse_held(const Need& need) { tell(messages::RefuseHeld{need}); }

// The client's next call may come before the monitor's news does.
void MonitorLink::use_once(const Need& need, messages::UseOnce::Step step) {
  policy_is_stale_ |= ask(messages::UseOnce{need, step}).has_value();
}

Result<> MonitorLink::keep_local(bool is_on) {
  TRY(ask(messages::KeepLocal{is_on}));
  return {};
}

messages::FileNews MonitorLink::fetch_file_news(bool catches_up) {
  return ask(messages::FetchFileNews{catches_up}).value_or(messages::FileNews());
}

std::optional<messages::WriteQuestion> MonitorLink::offer_writes(changes::Cause call) {
  const Event unasked{EventKind::file, Verdict::refuse, "", RuleId::protect,
                      "A write to a protected file was NOT made, whatever the server reports."};
  return ask(messages::OfferWrites{std::move(call)}).value_or(messages::WriteQuestion{.not_made = unasked});
}

bool MonitorLink::answer_writes(messages::AnswerWrites answer) {
  return ask(std::move(answer)).value_or(false);
}

}  // namespace bulkhead::gate

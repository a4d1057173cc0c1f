#include "host/monitor/requests.h"

#include <algorithm>
#include <csignal>

#include "host/monitor/under.h"
#include "host/trust/questions.h"
#include "model/managed/managed_refusals.h"

namespace bulkhead::monitor {
namespace {

Result<> refuse_offer(const Inquiry& inquiry) {
  if (inquiry.kind == QuestionKind::grant) return fail("a grant is asked for only through OfferGrant");
  if (inquiry.kind == QuestionKind::write) return fail("a write is asked for only through OfferWrites");
  return {};
}

}  // namespace

Result<> Requests::serve(const ipc::Channel& gate) {
  const auto received = TRY(gate.receive<messages::Request>(ipc::Channel::kLargestMessage));
  return std::visit(
      [&]<typename Request>(const Request& request) -> Result<> {
        if constexpr (messages::HasReply<Request>) {
          return gate.send<Result<typename Request::Reply>>(handle(request));
        } else {
          handle(request);
          return {};
        }
      },
      received);
}

Result<messages::Worker> Requests::handle(const messages::StartWorker& request) {
  return parts_.workers.start(request.tool);
}

void Requests::handle(const messages::StopWorker& request) {
  parts_.workers.stop(request.number, request.at_once ? SIGKILL : SIGTERM);
}

Result<messages::Review::Reply> Requests::handle(const messages::Review& request) {
  if (!parts_.policy.snapshot().trouble) parts_.notifier.settle_launch(invocation_);
  if (on_listing) on_listing(request.client);
  trust::ListingPlace place{.workspace = compartment_.facts().workspace};
  for (const auto& [name, value] : compartment_.credentials().delivered) place.secrets.push_back(value);
  return trust::review(invocation_.entry, invocation_.caller, request, place, reviewed_);
}

Result<std::optional<std::string>> Requests::handle(const messages::OfferTools& request) {
  return tools_.offer(request.tool);
}

Result<std::monostate> Requests::handle(const messages::AnswerTools& request) {
  TRY(tools_.answer(request.is_yes));
  return {};
}

Result<std::string> Requests::handle(const messages::FileQuestion& request) {
  const Inquiry& inquiry = request.inquiry;
  TRY(refuse_offer(inquiry));
  std::string id = TRY(trust::ask(invocation_.entry, invocation_.caller, inquiry, session_));
  if (invocation_.answering == Answering::wait) awaited_.insert(id);
  parts_.notifier.tell({EventKind::approval, Verdict::ask, inquiry.subject, joined_rule(inquiry.rules),
                        inquiry.reason, fix::Answer{id}});
  return id;
}

Strings Requests::take_closed_questions() {
  Strings closed;
  std::erase_if(awaited_, [&](const std::string& id) {
    const auto answer = trust::find_answer(invocation_.caller, id);
    if (!answer || answer->waits) return false;
    closed.push_back(id);
    return true;
  });
  return closed;
}

Result<std::optional<Scope>> Requests::handle(const messages::TakeAnswer& request) {
  return trust::take_answer(invocation_.entry, invocation_.caller, request.inquiry, session_);
}

Result<std::monostate> Requests::handle(const messages::RememberAnswer& request) {
  TRY(refuse_offer(request.inquiry));
  // "Always" turns one "ask" into "allow". The users of `serve` may not edit the operator's policy.
  const bool always = request.always && invocation_.user.empty();
  TRY(trust::remember(invocation_.entry, invocation_.caller, request.inquiry, session_,
                      always ? Scope::always : Scope::session));
  if (always) parts_.follower.reload();
  return {};
}

Result<bool> Requests::handle(const messages::LiesUnder& request) {
  const auto is_this_rule = [&](const policy::ToolRule& tool) {
    return std::ranges::count(tool.args, request.folders, &policy::ArgumentRule::under) > 0;
  };
  const auto has_this_rule = [&](const auto& rules) {
    return std::ranges::any_of(rules.tools, is_this_rule);
  };
  if (!has_this_rule(invocation_.entry) &&
      std::ranges::none_of(invocation_.entry.imposed.rules, has_this_rule))
    return fail("no rule names those folders");
  Strings folders;
  for (const auto& folder : request.folders)
    folders.push_back(TRY(plan::expand(folder, invocation_.caller, invocation_.workspace)));
  const rules::PathBases bases{invocation_.caller.folders.home, compartment_.working_folder()};
  return rules::lies_under(request.path, folders, bases);
}

void Requests::handle(const messages::NotifyUser& request) {
  const Need* need = need_in(request.event.fix);
  if (need == nullptr || !parts_.offers.was_declined(*need))
    parts_.notifier.tell(managed::attributed(request.event, invocation_.entry.imposed));
}

void Requests::handle(const messages::ReportUse& /*request*/) { on_use(); }

Result<PolicySnapshot> Requests::handle(const messages::FetchPolicy& /*request*/) {
  return parts_.follower.hand_to_gate();
}

Result<std::vector<Event>> Requests::handle(const messages::ExplainCall& request) {
  auto events = TRY(parts_.explainer.explain(request, parts_.workers));
  const Clock::time_point start{std::chrono::nanoseconds(request.since)};
  std::erase_if(events, [&](const Event& event) { return parts_.files.has_told(event, start); });
  return events;
}

Result<messages::FileNews> Requests::handle(const messages::FetchFileNews& request) {
  bool has_doubt = false;
  messages::FileNews news = parts_.files.fetch(
      [&] { has_doubt = request.catches_up && parts_.explainer.catch_up(parts_.workers); });
  news.has_doubt = has_doubt;
  return news;
}

Result<std::optional<messages::WriteQuestion>> Requests::handle(const messages::OfferWrites& request) {
  return parts_.writes.offer(parts_.files.take_held(), request.call);
}

Result<bool> Requests::handle(const messages::AnswerWrites& request) { return parts_.writes.answer(request); }

Result<std::optional<messages::GrantQuestion>> Requests::handle(const messages::OfferGrant& request) {
  return parts_.offers.offer(request);
}

Result<bool> Requests::handle(const messages::ShowOnDesktop& request) {
  return parts_.offers.show_on_desktop(request.id);
}

Result<std::monostate> Requests::handle(const messages::AnswerGrant& request) {
  TRY(parts_.offers.answer(request));
  return {};
}

void Requests::handle(const messages::RefuseHeld& request) {
  // The grant may have overtaken the refusal.
  if (has_grant(invocation_.entry, request.need) && !compartment_.is_kept_local()) return;
  parts_.workers.refuse_held(request.need);
}

Result<std::monostate> Requests::handle(const messages::UseOnce& request) {
  parts_.offers.use_once(request);
  return {};
}

Result<std::monostate> Requests::handle(const messages::KeepLocal& request) {
  const policy::Entry& entry = invocation_.entry;
  if (request.is_on && (!entry.has_namespaces() || entry.network != policy::Network::filtered))
    return fail("its network is not filtered");
  parts_.policy.compartment().keep_local(request.is_on);
  parts_.workers.update_networks();
  return {};
}

}  // namespace bulkhead::monitor

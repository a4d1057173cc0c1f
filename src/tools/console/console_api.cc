#include "tools/console/console_api.h"

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <variant>

#include "host/policy_file/load.h"
#include "host/trust/waiting.h"
#include "lib/base/hash.h"
#include "tools/console/change_views.h"
#include "tools/console/grant_changes.h"
#include "tools/console/overview.h"

namespace bulkhead::console {
namespace {

using messages::ConsoleRequest;

// A request is sent in one piece. One that stops halfway must not hold up the console.
constexpr auto kRequestTime = std::chrono::seconds(10);

journal::Filter filter_of(const messages::RecordQuery& query) {
  return {.server = query.server, .kinds = query.kinds, .verdicts = query.verdicts, .words = query.words};
}

template <typename Reply>
Result<> send_reply(const ipc::Channel& channel, const Result<Reply>& reply) {
  Result<> sent = channel.send<Result<Reply>>(reply);
  if (sent || sent.error().code != EMSGSIZE) return sent;
  return channel.send<Result<Reply>>(fail("the answer is too large; ask for less"));
}

}  // namespace

Result<> Api::take_request(ipc::Channel& http_process) {
  http_process.set_deadline(Clock::now() + kRequestTime);
  const auto request = TRY(http_process.receive<ConsoleRequest>(ConsoleRequest::kLargestEncoding));
  if (equal_in_constant_time(request.token, token_)) {
    return std::visit([&](const auto& action) { return send_reply(http_process, this->answer(action)); },
                      request.action);
  }
  if (std::holds_alternative<messages::CheckToken>(request.action))
    return send_reply<bool>(http_process, false);
  return fail("the console's HTTP process made a request without the token");
}

Result<bool> Api::answer(const messages::CheckToken& /*request*/) { return true; }

Result<> Api::check_writable() const {
  return settings_.read_only_reason.empty() ? Result<>() : fail("{}", settings_.read_only_reason);
}

const Strings& Api::policy_files() {
  if (policy_files_.empty()) policy_files_ = enforced::find_enforcement({}, caller_).policy_files();
  return policy_files_;
}

Result<std::string> Api::answer(const messages::GetOverview& /*request*/) {
  auto now = std::make_shared<const enforced::Enforcement>(
      enforced::find_enforcement({.policies = {caller_.policy_file}, .checks_launches = true}, caller_));
  for (const std::string& path : now->policy_files()) {
    if (std::ranges::count(policy_files_, path) == 0) policy_files_.push_back(path);
  }
  JsonObject overview = make_overview(std::move(now), caller_);
  overview["read_only"] = settings_.read_only_reason;
  return to_json(overview);
}

Result<std::string> Api::answer(const messages::ListWaiting& /*request*/) {
  const enforced::Decisions decisions = enforced::list_decisions(policy_files(), caller_);
  JsonArray waiting;
  for (const auto& decision : decisions.waiting) waiting.push_back(enforced::decision_to_json(decision));
  return to_json(JsonObject{{"waiting", waiting},
                            {"problems", to_json_array(decisions.problems)},
                            {"read_only", settings_.read_only_reason}});
}

Result<std::string> Api::answer(const messages::AnswerWaiting& request) {
  TRY(check_writable());
  const enforced::Decisions decisions = enforced::list_decisions(policy_files(), caller_);
  const auto decision = std::ranges::find(decisions.waiting, request.id,
                                          [](const enforced::Decision& one) { return one.item.id; });
  if (decision == decisions.waiting.end()) {
    return fail(
        "Nothing waits under {} any more: it has been answered, has expired, or has changed since it was "
        "shown.",
        visible(request.id, 40));
  }
  Caller owner = caller_;
  owner.policy_file = decision->policy_file;
  TRY(request.accept_for ? trust::accept(owner, request.id, *request.accept_for)
                         : trust::refuse(owner, request.id));
  return answer(messages::ListWaiting{});
}

Result<std::string> Api::answer(const messages::DescribeOffer& request) {
  const Offer offer = TRY(find_offer(request.record, policy_files(), caller_));
  return to_json(JsonObject{{"lines", to_json_array(offer.lines)}, {"shown", offer.digest}});
}

Result<std::string> Api::answer(const messages::AcceptOffer& request) {
  TRY(check_writable());
  const Offer offer = TRY(find_offer(request.record, policy_files(), caller_));
  if (offer.digest != request.shown) return fail("That has changed since it was shown. Look at it again.");
  return to_json(JsonObject{{"outcome", TRY(accept_offer(offer))}});
}

Result<std::string> Api::answer(const messages::RemoveGrant& request) const {
  TRY(check_writable());
  return to_json(JsonObject{{"outcome", TRY(remove_grant(request.id, caller_))}});
}

Result<std::string> Api::answer(const messages::ReadJournal& request) const {
  const journal::Page page =
      TRY(journal::read_page(caller_.folders, filter_of(request.query), request.limit, request.before));
  return to_json(JsonObject{{"records", records_to_json(page.records)}, {"more", page.more}});
}

Result<std::string> Api::answer(const messages::ListChanges& request) const {
  const undo::Listing listing = undo::list_changes(caller_.folders, {.id = request.id}, request.limit);
  return to_json(view_of_listing(listing, caller_.folders));
}

Result<std::string> Api::answer(const messages::ListChangedFiles& request) const {
  undo::Change change = TRY(undo::describe_change(caller_.folders, {.id = request.id}));
  return to_json(view_of_files(std::move(change), request.skipped, caller_.folders));
}

Result<std::string> Api::answer(const messages::PlanUndo& request) const {
  const undo::Plan plan = TRY(undo::plan_undo(caller_.folders, {.id = request.id}));
  return to_json(view_of_plan(plan, caller_.folders));
}

Result<std::string> Api::answer(const messages::ApplyUndo& request) const {
  TRY(check_writable());
  const undo::Plan plan = TRY(undo::plan_undo(caller_.folders, {.id = request.id}));
  if (plan.fingerprint != request.shown)
    return fail("The files have changed since they were shown, so nothing was undone. Look at it again.");
  if (request.overwrites_conflicts && !shows_every_conflict(plan))
    return fail("Those are too many conflicts to show here. Run `bulkhead undo {}`.",
                visible(request.id, 40));
  const auto conflicts = request.overwrites_conflicts ? undo::Conflicts::overwrite : undo::Conflicts::leave;
  const policy::Policy policy = TRY(policy::load(caller_));
  const undo::Outcome outcome = TRY(undo::apply_undo(caller_.folders, policy, plan, conflicts));
  return to_json(view_of_outcome(outcome, plan, caller_.folders));
}

Result<Fd> Api::answer(const messages::FollowJournal& request) {
  return live_.follow(filter_of(request.query));
}

}  // namespace bulkhead::console

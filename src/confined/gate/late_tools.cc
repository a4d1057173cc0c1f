#include "confined/gate/late_tools.h"

#include <tuple>
#include <utility>
#include <vector>

#include "model/mcp/revisions.h"

namespace bulkhead::gate {
namespace {

using namespace std::chrono_literals;

constexpr auto kTimeToList = 2s;
// Clients give a request a minute. The question stays open after that.
constexpr auto kTimeToAnswer = 45s;

}  // namespace

bool LateTools::concerns(const Exchange& exchange) const {
  const Catalog& tools = parts_.catalogs.tools();
  if (!parts_.server.ready()) return false;
  if (exchange.request.is(mcp::Method::tools_call) && !tools.current()) return true;
  return (is_asking_ || tools.has_unasked_tool()) &&
         (exchange.request.is(mcp::Method::tools_call) || exchange.request.is(mcp::Method::tools_list));
}

void LateTools::hold(Exchange& exchange, Resume resume) {
  const uint64_t serial = exchange.serial;
  held_.emplace(serial, Held{ExchangeTable::Handle(exchange), std::move(resume)});
  Catalog& tools = parts_.catalogs.tools();
  if (tools.current() || exchange.call == 0) return ask(serial);
  wait(serial, kTimeToList);
  tools.refresh(parts_.server.requests(), mcp::meta_like(exchange.request),
                [this, serial](const Result<>&) { ask(serial); });
}

void LateTools::wait(uint64_t serial, Clock::duration patience) {
  held_.at(serial).patience = parts_.scheduler.after(patience, [this, serial] { release(serial); });
}

void LateTools::ask(uint64_t serial) {
  const auto held = held_.find(serial);
  Exchange* exchange = held != held_.end() ? parts_.exchanges.find(held->second.handle) : nullptr;
  if (exchange == nullptr) return release(serial);
  if (is_asking_) {
    const auto left = shown_ + kTimeToAnswer - parts_.scheduler.now();
    return form_id_.empty() || left <= 0s ? release(serial) : wait(serial, left);
  }

  // Under the revision with no handshake only a call can carry a question, so a listing leaves it to the
  // next.
  const Asking way = way_to_ask(*exchange, parts_.client);
  if (way == Asking::impossible && exchange->modern && exchange->call == 0) return release(serial);
  if (!parts_.catalogs.tools().take_late_tools()) return release(serial);
  const Exchange* call = exchange->call != 0 ? exchange : parts_.exchanges.latest_call();
  // The client's own listing may overtake the call that waits here for ours.
  for (const auto& [number, other] : held_) {
    const Exchange* waiting = call == nullptr ? parts_.exchanges.find(other.handle) : nullptr;
    if (waiting != nullptr && waiting->call != 0) call = waiting;
  }
  const std::string enabler = call != nullptr ? call->subject : "";
  const auto text = way == Asking::impossible ? std::nullopt : parts_.monitor.offer_tools(enabler);
  if (!text) return release(serial);

  is_asking_ = true;
  shown_ = parts_.scheduler.now();
  std::ignore = parts_.reporter.record({EventKind::approval, Verdict::ask, enabler, RuleId::pin,
                                        "the user is asked about the tools that the server has enabled"},
                                       exchange->context());
  held->second.patience.reset();
  if (way == Asking::elicitation) wait(serial, kTimeToAnswer);
  form_id_ = parts_.forms.put(*exchange, way, make_form(*text, {Scope::always}, true),
                              [this](const FormAnswer& answer) { take_form_answer(answer); });
}

void LateTools::take_form_answer(const FormAnswer& answer) {
  form_id_.clear();
  // A no that no person gave leaves the tools waiting for `approve`.
  if (std::exchange(is_asking_, false) && (answer.scope || (answer.is_given && answer.is_considered))) {
    if (const auto taken = parts_.monitor.answer_tools(answer.scope.has_value()); !taken) {
      parts_.reporter.tell_user({EventKind::approval, Verdict::warn, "", RuleId::pin,
                                 "the answer could not be saved: " + taken.error().message});
    }
    parts_.catalogs.review_again();
  }
  std::vector<uint64_t> serials;
  serials.reserve(held_.size());
  for (const auto& [serial, held] : held_) serials.push_back(serial);
  for (const uint64_t serial : serials) ask(serial);  // More tools may have come meanwhile.
}

void LateTools::settle() {
  if (form_id_.empty() || parts_.catalogs.tools().has_late_tool()) return;
  parts_.client.requests().cancel(form_id_);
  take_form_answer({});
}

void LateTools::release(uint64_t serial) {
  const auto held = held_.extract(serial);
  if (Exchange* exchange = held ? parts_.exchanges.find(held.mapped().handle) : nullptr)
    held.mapped().resume(*exchange);
}

void LateTools::release_all() {
  std::vector<uint64_t> serials;
  for (const auto& [serial, held] : held_) {
    const Exchange* exchange = parts_.exchanges.find(held.handle);
    if (exchange == nullptr || !exchange->awaits_repetition) serials.push_back(serial);
  }
  for (const uint64_t serial : serials) release(serial);
}

}  // namespace bulkhead::gate

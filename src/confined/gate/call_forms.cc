#include "confined/gate/call_forms.h"

#include <utility>

#include "confined/gate/own_messages.h"

namespace bulkhead::gate {

std::string CallForms::put(Exchange& exchange, Asking way, const std::string& form, OnAnswer on_answer) {
  if (way == Asking::elicitation) {
    return parts_.client.requests().request(
        mcp::Method::elicitation_create, form, kApprovalLifetime,
        [this, on_answer = std::move(on_answer),
         shown = parts_.scheduler.now()](const Result<mcp::Message>& answer) {
          on_answer(
              read_form_answer(answer ? answer->result() : json::Value(), parts_.scheduler.now() - shown));
        });
  }
  const std::string key = std::to_string(++count_);
  const std::string result = rounds_.open(exchange.request, {.fingerprint = key}, form);
  parts_.replies.hand_back(exchange, own_message(mcp::make_result(exchange.request.id().raw(), result)));
  open_.emplace(key, Round{ExchangeTable::Handle(exchange), std::move(on_answer),
                           parts_.scheduler.after(kApprovalLifetime, [this, key] { abandon(key); })});
  return {};
}

void CallForms::abandon(const std::string& key) {
  const auto round = open_.extract(key);
  if (Exchange* abandoned = parts_.exchanges.find(round.mapped().handle)) {
    if (abandoned->at_server)
      parts_.server.send(make_cancellation(abandoned->request.id().raw(), "the client did not come back"));
    parts_.replies.drop(*abandoned);
  }
  round.mapped().on_answer({.is_considered = true});
}

void CallForms::take_reply(const mcp::Message& request) {
  const auto reply = rounds_.close(request);
  const auto round = open_.extract(reply ? reply->approval.fingerprint : "");
  if (Exchange* exchange = round ? parts_.exchanges.find(round.mapped().handle) : nullptr) {
    exchange->awaits_repetition = false;
    exchange->repeated_id = request.id().raw();
  } else {
    parts_.client.send(own_error(request.id().raw(), mcp::error_code::kRefused,
                                 "bulkhead: this call has ended meanwhile, and may have been carried out"));
  }
  if (round) round.mapped().on_answer(read_form_answer(reply->answer, reply->taken));
}

}  // namespace bulkhead::gate

#include "confined/gate/exchange_replies.h"

#include <string>

#include "confined/gate/own_messages.h"

namespace bulkhead::gate {
namespace {

int error_code_for(const Event& refusal) {
  if (refusal.rule == RuleId::methods) return mcp::error_code::kUnknownMethod;
  // No approval can lift such a refusal: the request names nothing that the server lists.
  const bool names_nothing = refusal.rule == RuleId::lock && !has_fix(refusal.fix);
  return names_nothing ? mcp::error_code::kInvalidParams : mcp::error_code::kRefused;
}

}  // namespace

void ExchangeReplies::send(const Exchange& exchange, const mcp::Message& answer) {
  if (exchange.awaits_repetition) return;  // The client has no request open to take it.
  if (exchange.repeated_id.empty()) return client_.send(answer);
  client_.send(with_value(answer, answer.id(), exchange.repeated_id));
}

void ExchangeReplies::hand_back(Exchange& exchange, const mcp::Message& question) {
  send(exchange, question);
  exchange.awaits_repetition = true;
  exchange.repeated_id.clear();
}

void ExchangeReplies::answer(Exchange& exchange, const mcp::Message& answer) {
  send(exchange, answer);
  drop(exchange);
}

void ExchangeReplies::refuse(Exchange& exchange, const Event& event) {
  const mcp::Message& request = exchange.request;
  journal::Context context = exchange.context();
  context.arguments = request.params()["arguments"];
  reporter_.refused(event, context);

  // A call that asked for a task can only be answered with a task, or an error.
  if (!request.is(mcp::Method::tools_call) || request.params()["task"]) {
    const std::string text =
        fmt::format("bulkhead refused {}: {}", visible(request.method(), 100), reporter_.words(event));
    return answer(exchange, own_error(request.id().raw(), error_code_for(event), text));
  }
  std::string text = fmt::format("bulkhead refused this call to {}: {}", visible(exchange.subject, 200),
                                 reporter_.words(event));
  if (const std::string lines = reporter_.take_lines(); !lines.empty()) text += "\n" + lines;
  const std::string result =
      fmt::format(R"({{{}"content":[{{"type":"text","text":{}}}],"isError":true}})",
                  exchange.modern ? R"("resultType":"complete",)" : "", json_quote(text));
  answer(exchange, own_message(mcp::make_result(request.id().raw(), result)));
}

void ExchangeReplies::drop(Exchange& exchange) {
  client_.requests().cancel(exchange.question_id);
  files_.forget(exchange);
  exchanges_.close(exchange);
}

}  // namespace bulkhead::gate

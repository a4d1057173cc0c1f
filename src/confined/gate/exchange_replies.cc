#include "confined/gate/exchange_replies.h"

#include <string>

#include "confined/gate/own_messages.h"
#include "confined/gate/trace_context.h"
#include "model/mcp/eras.h"

namespace bulkhead::gate {
namespace {

constexpr size_t kLongestWord = 128;

int error_code_for(const Event& refusal) {
  if (refusal.rule == RuleId::methods) return mcp::error_code::kUnknownMethod;
  // No approval can lift such a refusal: the request names nothing that the server lists.
  const bool names_nothing = refusal.rule == RuleId::lock && !has_fix(refusal.fix);
  return names_nothing ? mcp::error_code::kInvalidParams : mcp::error_code::kRefused;
}

std::string error_in(const mcp::Message& answer) {
  if (answer.kind() == mcp::Message::Kind::error)
    return std::to_string(answer.error()["code"].integer().value_or(mcp::error_code::kInternal));
  return std::string(answer.result()["isError"].is_true() ? journal::Ending::kToolError : "");
}

}  // namespace

void ExchangeReplies::record_end(const Exchange& exchange, std::string_view error, const Rule& rule) {
  const mcp::Message& request = exchange.request;
  const json::Value id = request.id();
  const std::string protocol = request.params()["_meta"][mcp::meta_key::kVersion].text();
  const journal::Ending ending{(id.is_string() ? id.text() : std::string(id.raw())).substr(0, kLongestWord),
                               std::string(error), trace_context_of(request).parent,
                               (exchange.modern ? protocol : protocol_).substr(0, kLongestWord)};
  journal::Context context = exchange.context();
  context.ending = &ending;
  // The refusal has a record of its own, which is the one to count.
  reporter_.answered({EventKind::answer, Verdict::allow, exchange.subject, rule, request.method()}, context,
                     exchange.arrived);
}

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
  if (reporter_.records_answers()) {
    if (exchange.request.is(mcp::Method::initialize)) protocol_ = answer.result()["protocolVersion"].text();
    record_end(exchange, error_in(answer), RuleId::none);
  }
  close(exchange);
}

void ExchangeReplies::send_refusal(Exchange& exchange, const mcp::Message& answer, const Rule& rule) {
  send(exchange, answer);
  if (reporter_.records_answers()) record_end(exchange, journal::Ending::kRefused, rule);
  close(exchange);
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
    return send_refusal(exchange, own_error(request.id().raw(), error_code_for(event), text), event.rule);
  }
  std::string text = fmt::format("bulkhead refused this call to {}: {}", visible(exchange.subject, 200),
                                 reporter_.words(event));
  if (const std::string lines = reporter_.take_lines(); !lines.empty()) text += "\n" + lines;
  const std::string result =
      fmt::format(R"({{{}"content":[{{"type":"text","text":{}}}],"isError":true}})",
                  exchange.modern ? R"("resultType":"complete",)" : "", json_quote(text));
  send_refusal(exchange, own_message(mcp::make_result(request.id().raw(), result)), event.rule);
}

void ExchangeReplies::drop(Exchange& exchange) {
  if (reporter_.records_answers()) record_end(exchange, journal::Ending::kCancelled, RuleId::none);
  close(exchange);
}

void ExchangeReplies::close(Exchange& exchange) {
  client_.requests().cancel(exchange.question_id);
  files_.forget(exchange);
  exchanges_.close(exchange);
}

}  // namespace bulkhead::gate

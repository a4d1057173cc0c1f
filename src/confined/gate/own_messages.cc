#include "confined/gate/own_messages.h"

#include <cstdlib>
#include <utility>

#include "lib/base/text.h"
#include "lib/json/splices.h"

namespace bulkhead::gate {

mcp::Message own_message(std::string json) {
  auto message = mcp::Message::parse(std::move(json));
  if (message) return std::move(*message);
  say("internal error: a message of bulkhead's own is unsound, because {}", message.error().message);
  std::abort();
}

mcp::Message own_error(std::string_view id, int code, std::string_view text) {
  return own_message(mcp::make_error(id, code, text));
}

mcp::Message make_cancellation(std::string_view id, std::string_view reason) {
  return own_message(mcp::make_notification(
      mcp::Method::cancelled, fmt::format(R"({{"requestId":{},"reason":{}}})", id, json_quote(reason))));
}

mcp::Message with_value(const mcp::Message& message, json::Value value, std::string json) {
  json::Splices splices;
  splices.replace(value, std::move(json));
  return own_message(splices.apply(message.root()));
}

mcp::Message copy_of(const mcp::Message& message) { return own_message(std::string(message.bytes())); }

}  // namespace bulkhead::gate

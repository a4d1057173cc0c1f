#pragma once

#include <string>
#include <string_view>

#include "model/mcp/message.h"

// Messages that bulkhead itself writes. `id` is JSON text.
namespace bulkhead::gate {

// Aborts if `json` is not a valid message, since that is a bug of ours.
mcp::Message own_message(std::string json);

mcp::Message own_error(std::string_view id, int code, std::string_view text);
mcp::Message make_cancellation(std::string_view id, std::string_view reason);

// A copy of `message` with `json` in place of `value`, which is a part of it.
mcp::Message with_value(const mcp::Message& message, json::Value value, std::string json);
mcp::Message copy_of(const mcp::Message& message);

}  // namespace bulkhead::gate

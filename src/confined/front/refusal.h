#pragma once

#include <cstdint>
#include <expected>
#include <string>

#include "model/mcp/message.h"

namespace bulkhead::serve {

// Why the front will not pass a message on.
struct Refusal {
  int status = 400;
  int code = mcp::error_code::kInvalidRequest;
  std::string reason;
  std::string rule;  // The key or guard that decided; journalled. Empty for a merely malformed request.
  std::string data;  // JSON text.

  std::string message() const {
    return rule.empty() ? reason : fmt::format("bulkhead: {} ({})", reason, rule);
  }
};

template <typename T = void>
using Checked = std::expected<T, Refusal>;

inline std::unexpected<Refusal> refusal(int status, int code, std::string reason, std::string rule = {}) {
  return std::unexpected(Refusal{status, code, std::move(reason), std::move(rule)});
}

}  // namespace bulkhead::serve

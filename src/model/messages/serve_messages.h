#pragma once

#include <cstddef>
#include <string>
#include <variant>

#include "lib/base/fd.h"
#include "lib/base/text.h"

// What the confined front of `bulkhead serve` says to its supervisor.
namespace bulkhead::messages {

// Asks for a gate and a sandbox. There is no reply: if they cannot start, the pipes close.
struct StartGate {
  static constexpr size_t kLargestEncoding = 32 << 10;

  std::string server;
  std::string user;  // "local", or a token's issuer and subject.
  Fd input;          // The gate reads the client's messages from this pipe.
  Fd output;

  bool within_bounds() const { return !user.empty() && is_utf8(user) && input && output; }
};

// Asks for a process that reads one request from the first pipe, to its end, and answers on the second
// (model/accounts/account_messages.h). If it cannot start, the pipes close.
struct StartAccountHelper {
  Fd input;
  Fd output;

  bool within_bounds() const { return input && output; }
};

using FrontRequest = std::variant<StartGate, StartAccountHelper>;

}  // namespace bulkhead::messages

#pragma once

#include <expected>
#include <string>
#include <utility>

#include "lib/base/result.h"

namespace bulkhead::remote {

// Why a message did not get through to the server, or its answer did not come back.
struct SendError {
  // With any cause but `other`, the request did not run.
  enum class Cause {
    other,
    login_needed,         // `bulkhead login` would help.
    credentials_refused,  // The policy entry lacks what the server wants, or the server refused it.
    foreign_origin,       // The server pointed to another origin, which the bridge never contacts.
    session_lost,         // A new session would help.
    not_streamable,       // The server takes no POST at its URL, so it may speak HTTP+SSE.
  };

  // Implicit, so that TRY and fail() work in a function that returns a SendResult.
  SendError(Error failure, Cause why = Cause::other)  // NOLINT(google-explicit-constructor)
      : error(std::move(failure)), cause(why) {}

  bool is_unauthorized() const { return cause == Cause::login_needed || cause == Cause::credentials_refused; }

  Error error;
  Cause cause;
};

// TRY does not compile on one of these, so a cause cannot be dropped by accident.
template <typename T = void>
using SendResult = std::expected<T, SendError>;
using SendFailure = std::unexpected<SendError>;

inline SendFailure fail_because(SendError::Cause cause, std::string message) {
  return SendFailure(SendError(Error{std::move(message)}, cause));
}

}  // namespace bulkhead::remote

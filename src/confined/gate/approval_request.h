#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "confined/gate/check.h"

namespace bulkhead::gate {

// How long an open question, a yes for "once" and a held answer last.
inline constexpr auto kApprovalLifetime = std::chrono::minutes(10);

// The questions that the user must say yes to before one message goes on.
struct ApprovalRequest {
  std::vector<Question> questions;
  std::string detail;         // What the user is shown: the arguments, or the held text.
  std::string fingerprint;    // Of the exact message.
  bool about_answer = false;  // The call has run, and its answer is held.
};

}  // namespace bulkhead::gate

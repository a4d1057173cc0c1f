#pragma once

#include <optional>
#include <string>
#include <vector>

#include "host/trust/waiting.h"

// The answering side of host/trust/questions.h, for host/trust/waiting.cc.
namespace bulkhead::trust {

Result<std::vector<Waiting>> waiting_questions(const Caller& caller);

// No scope is a refusal. False if no question waits under `id`.
Result<bool> answer_question(const Caller& caller, const std::string& id, std::optional<Scope> scope);

}  // namespace bulkhead::trust

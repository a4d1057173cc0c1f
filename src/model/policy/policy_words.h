#pragma once

#include <array>
#include <string_view>

#include "lib/base/spelling.h"
#include "model/policy/policy.h"

// The words by which the policy file writes the enumerations of policy.h.
namespace bulkhead::policy {

constexpr auto spellings(Mode) { return std::to_array<std::string_view>({"allow", "ask", "deny"}); }
constexpr auto spellings(Isolation) { return std::to_array<std::string_view>({"namespaces", "landlock"}); }
constexpr auto spellings(Network) { return std::to_array<std::string_view>({"filtered", "unfiltered"}); }
constexpr auto spellings(Pinning) { return std::to_array<std::string_view>({"first-use", "strict"}); }
constexpr auto spellings(Delivery) { return std::to_array<std::string_view>({"swap", "plain"}); }
constexpr auto spellings(FlaggedResults) { return std::to_array<std::string_view>({"warn", "hold"}); }
constexpr auto spellings(FlaggedDefinitions) { return std::to_array<std::string_view>({"cut", "withhold"}); }
constexpr auto spellings(OnRefusal) { return std::to_array<std::string_view>({"refuse", "ask"}); }
constexpr auto spellings(LoginOwner) { return std::to_array<std::string_view>({"shared", "user"}); }

}  // namespace bulkhead::policy

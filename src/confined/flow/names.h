#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "model/flow/state.h"

namespace bulkhead::flow {

// The same for names that a reader could take for each other: "send_mail", "sendMail", "send_rnai1".
std::string shape_of(std::string_view name);

struct NameClash {
  enum class Kind {
    collision,   // The same name.
    look_alike,  // This one imitates the other server's.
    imitated,    // The other server's, which came first, imitates this one.
  };
  Kind kind;
  std::string server;
};

// Offers a tool's name to the session, and says what it clashes with.
std::optional<NameClash> claim_name(const State& state, size_t member, std::string_view name);

// Whether the name mixes Latin letters with invisible characters, or with others that pass for them.
bool is_disguised_name(std::string_view name);

}  // namespace bulkhead::flow

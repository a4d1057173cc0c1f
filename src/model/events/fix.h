#pragma once

#include <string>
#include <variant>

#include "lib/base/spelling.h"
#include "model/events/need.h"

// What would allow the thing that an event reports. It is data until fix_text() words it, so that code can
// act on it and no program has to read a command line back.
namespace bulkhead::fix {

struct None {
  bool operator==(const None&) const = default;
};

// Review what waits for this server.
struct Approve {
  std::string server;
  std::string policy_file;  // Empty for the default file.
  bool operator==(const Approve&) const = default;
};

// Answer a question that was filed under this id.
struct Answer {
  std::string id;
  bool for_model = false;  // The model reads it, and must repeat its call afterwards.
  bool operator==(const Answer&) const = default;
};

// Add a grant, as `bulkhead allow` does.
struct Allow {
  std::string server;  // Empty for a server that is not in the policy.
  Need need;
  bool operator==(const Allow&) const = default;
};

// Lift the protection of the files that match a pattern.
struct Unprotect {
  enum class Origin { built_in, hide_key, protect_key };
  friend constexpr auto spellings(Origin /*any*/) {
    return std::to_array<std::string_view>({"built-in", "hide", "protect"});
  }

  std::string server;  // Empty for a server that is not in the policy.
  std::string pattern;
  Origin origin = Origin::built_in;
  bool operator==(const Unprotect&) const = default;
};

// Change one key of a server's entry, and approve the change.
struct EditEntry {
  enum class Edit {
    set_to_allow,
    set_to_ask,
    add_method,
    add_extension_methods,
    raise_calls_per_minute,
    raise_call_seconds,
    allow_extra_args,
    widen_argument_rule,
  };
  friend constexpr auto spellings(Edit /*any*/) {
    return std::to_array<std::string_view>({"set_to_allow", "set_to_ask", "add_method",
                                            "add_extension_methods", "raise_calls_per_minute",
                                            "raise_call_seconds", "allow_extra_args", "widen_argument_rule"});
  }

  std::string server;
  bool ad_hoc = false;  // The server has no entry yet.
  Edit edit = Edit::set_to_allow;
  std::string key;  // Dotted, within the entry, where `edit` does not name it.
  bool operator==(const EditEntry&) const = default;
};

struct Waive {
  std::string server;
  std::string tool;  // "*" for text that belongs to no tool.
  std::string rule;
  bool operator==(const Waive&) const = default;
};

// A [[flows]] entry denies this pair.
struct AllowFlow {
  std::string from;
  std::string to;
  bool operator==(const AllowFlow&) const = default;
};

struct Login {
  std::string server;
  std::string scopes;  // Separated by spaces; empty for those of the policy.
  bool operator==(const Login&) const = default;
};

struct Wrap {
  std::string file;
  bool unwrap_first = false;
  bool operator==(const Wrap&) const = default;
};

// What only the user can do, with no command of ours.
enum class ByHand { restart_server, move_secret_file, keep_redacted_lines, ask_administrator };
constexpr auto spellings(ByHand /*any*/) {
  return std::to_array<std::string_view>({"restart the server in your client",
                                          "keep the secret's file outside every grant",
                                          "change only the other lines, or edit the file yourself",
                                          "ask your administrator, who alone can change that file"});
}

}  // namespace bulkhead::fix

namespace bulkhead {

using Fix = std::variant<fix::None, fix::Approve, fix::Answer, fix::Allow, fix::Unprotect, fix::EditEntry,
                         fix::Waive, fix::AllowFlow, fix::Login, fix::Wrap, fix::ByHand>;

inline bool has_fix(const Fix& fix) { return !std::holds_alternative<fix::None>(fix); }

// The grant that the fix would add, or null.
inline const Need* need_in(const Fix& fix) {
  const auto* allow = std::get_if<fix::Allow>(&fix);
  return allow != nullptr ? &allow->need : nullptr;
}

// The command to run or the edit to make. Empty for fix::None. `policy_file` is empty for the default one.
std::string fix_text(const Fix& fix, std::string_view policy_file = {});

}  // namespace bulkhead

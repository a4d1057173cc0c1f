#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "confined/schema/patterns.h"
#include "lib/json/document.h"
#include "model/events/event.h"
#include "model/policy/policy.h"

namespace bulkhead::rules {

// Answers an `under` rule. `folders` are as the policy writes them. It must say no if it cannot find out.
using LiesUnder = std::function<bool(std::string_view path, const Strings& folders)>;

// Holds a call's arguments to the tool's schema and to the policy's rules.
class ArgumentValidator {
 public:
  explicit ArgumentValidator(LiesUnder lies_under) : lies_under_(std::move(lies_under)) {}

  // `rule` is all that the policy says of the tool. The refusal never quotes an argument's value.
  std::optional<Event> refusal(std::string_view server, std::string_view tool, const policy::ToolRule& rule,
                               json::Value schema, json::Value arguments);

 private:
  struct BrokenRule {
    std::string_view key;
    std::string demand;
  };

  std::optional<BrokenRule> check_value(const policy::ArgumentRule& rule, json::Value value);
  std::optional<BrokenRule> check_text(const policy::ArgumentRule& rule, std::string_view text,
                                       bool is_string);

  LiesUnder lies_under_;
  Patterns patterns_;
};

// A warning for each of the entry's rules that names none of `tools`, or none of their arguments.
std::vector<Event> find_idle_rules(const policy::Entry& entry, std::span<const json::Value> tools);

}  // namespace bulkhead::rules

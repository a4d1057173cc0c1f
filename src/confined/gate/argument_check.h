#pragma once

#include <memory>

#include "confined/arguments/argument_rules.h"
#include "confined/gate/check.h"

namespace bulkhead::gate {

// For the client's messages: holds a call's arguments to the pinned schema and the policy's rules.
std::unique_ptr<Check> make_argument_check(rules::LiesUnder lies_under);

// For the server's messages: warns, once, of each rule that names no existing tool or argument.
std::unique_ptr<Check> make_idle_rule_check();

}  // namespace bulkhead::gate

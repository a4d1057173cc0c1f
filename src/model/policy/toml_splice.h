#pragma once

#include <string>
#include <string_view>

#include "lib/json/json.h"

// The smallest changes to a valid TOML text. They know nothing of the policy.
namespace bulkhead::policy {

// Makes the value at `path`, which reads as `before` (null if absent), read as `after` (null to remove it).
Result<std::string> splice_value(std::string text, const Strings& path, const Json& before,
                                 const Json& after);

// `block` at the end, after a blank line, with the text's own line ends.
std::string append_block(std::string_view text, std::string_view block);

}  // namespace bulkhead::policy

#pragma once

#include <string>
#include <string_view>

#include "lib/base/text.h"

// The names of entries that the user has not named.
namespace bulkhead::policy {

// The program and a digest of the whole command, such as "sh-62037f46d7".
std::string name_from_command(const Strings& command);

// Such a name without its digest, and any other unchanged. For people: it tells no two commands apart.
std::string_view without_command_digest(std::string_view name);

}  // namespace bulkhead::policy

#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "lib/base/text.h"

namespace bulkhead::policy {

// Where one header, key or array element stands in a TOML text.
struct Place {
  enum class Kind { header, pair, member };  // A member lies in an inline table or an array.

  Kind kind = Kind::pair;
  Strings path;      // From the root. An array's element is keyed by its index.
  size_t scope = 0;  // How much of `path` the enclosing header or inline table supplies.
  size_t begin = 0;
  size_t value = 0;  // Where the value begins.
  size_t end = 0;
};

// In the order of the text, which must be valid TOML: this only finds what toml++ has read.
std::vector<Place> lay_out(std::string_view text);

// The first offset from `at` that is no blank, line end or comment.
size_t skip_trivia(std::string_view text, size_t at);

}  // namespace bulkhead::policy

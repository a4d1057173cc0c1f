#pragma once

#include <string_view>
#include <vector>

#include "lib/base/result.h"
#include "lib/base/text.h"

// Where things are written in a TOML text. toml++ reads the values, but its positions leave out dotted
// prefixes and comments, which an edit in place must know.
namespace bulkhead::toml_text {

// One header, key or array element. Offsets are in bytes.
struct Place {
  enum class Kind { header, pair, member };  // A member lies in an inline table or an array.

  Kind kind = Kind::pair;
  Strings path;      // From the root. An array's element is keyed by its index.
  size_t scope = 0;  // How much of `path` the enclosing header or inline table supplies.
  size_t begin = 0;
  size_t value = 0;  // Where the value begins.
  size_t end = 0;
};

// In the order of the text, which read_values() must have accepted. Fails if the paths would take too much
// memory, as a very long header above very many keys can make them.
Result<std::vector<Place>> find_places(std::string_view text);

// The comments between the elements of a place's value, without their line ends.
std::vector<std::string_view> comments_within(std::string_view text, const Place& place);

// The first offset from `at` that is no blank, line end or comment.
size_t skip_trivia(std::string_view text, size_t at);

}  // namespace bulkhead::toml_text

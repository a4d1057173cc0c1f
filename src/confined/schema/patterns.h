#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "lib/base/result.h"

namespace re2 {
class RE2;
}

namespace bulkhead::rules {

// `maybe` is for what only the server can decide. It never refuses a call, under `not` and `oneOf` either.
enum class Fit { no, maybe, yes };

// A JSON Schema (ECMAScript) pattern in RE2's syntax. Look-arounds, back-references and very large counts
// have no linear-time form, so they are loosened: the result then matches all that the original does, and
// more.
struct Translation {
  std::string pattern;
  bool exact = true;
};

Translation translate_pattern(std::string_view ecmascript);

// Compiles patterns when first used, and keeps a bounded number.
class Patterns {
 public:
  // For a schema: matches anywhere. Takes its cost from `budget`, and does not run if that goes below zero.
  Fit search(std::string_view pattern, std::string_view text, int64_t& budget);

  // For a policy: RE2's own syntax, against the whole text.
  Result<bool> matches_whole(const std::string& pattern, std::string_view text);

 private:
  struct Compiled {
    std::shared_ptr<const re2::RE2> expression;
    bool exact = true;
  };

  std::map<std::string, Compiled, std::less<>> from_schemas_;
  std::map<std::string, std::shared_ptr<const re2::RE2>> from_policy_;
};

}  // namespace bulkhead::rules

#pragma once

#include <string_view>
#include <vector>

#include "confined/inspect/engine.h"

namespace bulkhead::inspect {

struct FoundCredential {
  // "a GitHub token". Empty for a value that was recognised only by words before it, such as "password =".
  std::string_view format;
  std::string_view value;     // Within the text that was searched.
  bool begins_alike = false;  // `value` is only a beginning that others of its format share.
};

// Finds credentials by the formats in rules/credentials.toml.
class CredentialFinder {
 public:
  static Result<CredentialFinder> create();

  std::vector<FoundCredential> find(std::string_view text);

 private:
  explicit CredentialFinder(Engine engine) : engine_(std::move(engine)) {}
  Engine engine_;
};

// Whether a value is so long and random that finding it in a text can be no accident.
bool is_long_and_random(std::string_view value);

}  // namespace bulkhead::inspect

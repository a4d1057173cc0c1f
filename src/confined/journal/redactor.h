#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>

#include "confined/flow/held.h"
#include "confined/inspect/credential_finder.h"
#include "lib/json/document.h"
#include "lib/json/json.h"

namespace bulkhead::journal {

// Makes a call's arguments fit to be recorded: short, and without credentials.
class Redactor {
 public:
  explicit Redactor(flow::HeldCredentials& held) : held_(held) {}

  // An object, of at most kLongestValues as JSON. What is left out leaves an ellipsis.
  Result<Json> values_of(json::Value arguments);

 private:
  Json copy(json::Value value, size_t depth);
  JsonArray copy_array(json::Value array, size_t depth);
  JsonObject copy_object(json::Value object, size_t depth);
  std::string copy_text(std::string_view text, size_t limit);
  void spend(size_t bytes) { room_ -= std::min(room_, bytes); }

  flow::HeldCredentials& held_;
  std::optional<inspect::CredentialFinder> finder_;
  size_t room_ = 0;
};

}  // namespace bulkhead::journal

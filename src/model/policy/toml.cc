#include "model/policy/toml.h"

#include <utility>

#include "lib/toml/toml_values.h"

namespace bulkhead::policy {

Result<Document> read_toml(std::string_view text, std::string_view origin) {
  if (trim(text).starts_with('{')) {
    return fail_usage(
        "{}:1: this is JSON, and a policy is TOML; `bulkhead wrap FILE` converts a client's file", origin);
  }
  Document document{.origin = std::string(origin)};
  auto root = toml_text::read_values(text, &document.lines);
  if (!root) return fail_usage("{}:{}: {}", origin, root.error().line, root.error().cause);
  document.root = std::move(*root);
  return document;
}

}  // namespace bulkhead::policy

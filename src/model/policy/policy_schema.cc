#include "model/policy/policy_schema.h"

#include <utility>

#include "model/policy/policy_keys.h"

namespace bulkhead::policy {

JsonObject json_schema() {
  JsonObject schema{{"$schema", "http://json-schema.org/draft-07/schema#"}, {"title", "bulkhead policy"}};
  for (const auto& [keyword, value] : keys_schema<Policy>()) schema[keyword] = value;
  // An entry is a named definition, so that another schema can refer to it.
  Json& entry = schema["properties"].at("servers").at("additionalProperties");
  JsonObject definitions{{"server", std::exchange(entry, JsonObject{{"$ref", "#/definitions/server"}})}};
  schema["definitions"] = std::move(definitions);
  return schema;
}

}  // namespace bulkhead::policy

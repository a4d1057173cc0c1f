#pragma once

#include "lib/json/json.h"

namespace bulkhead::policy {

// The JSON schema (draft 7) of the policy file, for editors. docs/policy.schema.json is a copy.
JsonObject json_schema();

}  // namespace bulkhead::policy

#pragma once

#include "model/policy/policy.h"

// Where bulkhead's own credentials are, such as those for a collector or an issuer. No sandbox may have them.
namespace bulkhead::policy {

Strings own_credential_files(const Policy& policy);  // As written.
Strings own_credential_variables(const Policy& policy);

}  // namespace bulkhead::policy

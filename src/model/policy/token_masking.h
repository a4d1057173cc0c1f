#pragma once

#include "model/credentials/masking.h"

namespace bulkhead::policy {

using credentials::hidden;
using credentials::mask_arguments;
using credentials::mask_tokens;
using credentials::mask_value;

}  // namespace bulkhead::policy

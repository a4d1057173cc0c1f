#pragma once

#include "host/plan/compile.h"
#include "model/protection/protection.h"

namespace bulkhead::plan {

Result<Protection> find_protection(const policy::Entry& entry, const Caller& caller, const Launch& launch);

}  // namespace bulkhead::plan

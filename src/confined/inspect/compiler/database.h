#pragma once

#include <string>
#include <vector>

#include "confined/inspect/compiler/rule_source.h"

namespace bulkhead::inspect {

// The memory image of a Vectorscan database, usable at any 64-byte boundary on any processor that Vectorscan
// supports, whichever one built it.
Result<std::string> compile_database(const std::vector<Expression>& expressions);

}  // namespace bulkhead::inspect

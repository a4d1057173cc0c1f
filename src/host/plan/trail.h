#pragma once

#include "host/plan/resolved_path.h"

// The name that tools/learn still uses.
namespace bulkhead::plan {
using Trail = ResolvedPath;
}

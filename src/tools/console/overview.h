#pragma once

#include "lib/base/environment.h"
#include "lib/json/json.h"

namespace bulkhead::console {

// Each server with its exposure and reach, and the flows between servers. See Overview in
// confined/console/web/types.d.ts. What cannot be read is listed under "problems".
Json make_overview(const Caller& caller);

}  // namespace bulkhead::console

#pragma once

#include "host/plan/plan_builder.h"
#include "host/plan/trail.h"

// The name that tools/learn still uses.
namespace bulkhead::plan {
using Draft = PlanBuilder;
}

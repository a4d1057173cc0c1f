#pragma once

#include <cstddef>

#include "lib/json/json.h"
#include "tools/undo/undo.h"

// Changes to files as the page shows them: see confined/console/web/types.d.ts. A server chooses how many
// files it changes and what they hold, so each view has a bounded size, and says what it leaves out.
namespace bulkhead::console {

JsonObject view_of_listing(const undo::Listing& listing, const Folders& folders);

// Some of its files with their diffs, after the first `skipped`. Those that were not kept come first.
JsonObject view_of_files(undo::Change change, size_t skipped, const Folders& folders);

JsonObject view_of_plan(const undo::Plan& plan, const Folders& folders);

// The page may overwrite only conflicts that it has named.
bool shows_every_conflict(const undo::Plan& plan);

JsonObject view_of_outcome(const undo::Outcome& outcome, const undo::Plan& plan, const Folders& folders);

}  // namespace bulkhead::console

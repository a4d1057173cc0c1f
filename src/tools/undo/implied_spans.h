#pragma once

#include "tools/undo/change_history.h"

// The paths that an undo must see to although no record says that they changed.
namespace bulkhead::undo {

// Adds a changed database's other files. Its log beside another version of it would destroy it.
void add_database_files(Spans& spans, const Sets& sets);

// Adds what a skipped folder that the sets created held when its change ended.
void add_contents_of_made_folders(Spans& spans, const Sets& sets);

}  // namespace bulkhead::undo

#pragma once

#include "model/journal/handout.h"

namespace bulkhead::journal {

// A Writer that needs no system call but pwrite, close, and messages to the monitor.
Writer confined_writer(Handout handout);

}  // namespace bulkhead::journal

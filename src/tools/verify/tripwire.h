#pragma once

#include <string>

#include "lib/base/fd.h"

// Listeners that serve nothing. A connection waits in the backlog, which shows that it was made.
namespace bulkhead::verify {

Result<Fd> listen_at(const std::string& socket_path);
Result<> knock_at(const std::string& socket_path);
bool was_tripped(int listener);

}  // namespace bulkhead::verify

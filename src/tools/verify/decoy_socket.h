#pragma once

#include <string>

#include "lib/base/fd.h"

// Listeners that serve nothing. A connection waits in the backlog, which shows that it was made.
namespace bulkhead::verify {

Result<Fd> listen_at(const std::string& socket_path);
Result<> connect_to_socket(const std::string& socket_path);
bool has_connection(int listener);

}  // namespace bulkhead::verify

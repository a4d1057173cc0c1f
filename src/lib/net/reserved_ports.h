#pragma once

#include <cstdint>

#include "lib/base/environment.h"
#include "lib/base/fd.h"

// Loopback ports that no sandbox may reach, whatever it was granted and whenever it was started.
// A reservation is a lock on byte PORT of one file, so it ends with its holder, however that dies.
namespace bulkhead::net {

// Call between bind and the first accept. Holds until the Fd closes.
Result<Fd> reserve_port(const Folders& folders, uint16_t port);

// A descriptor for is_reserved(), which works in a confined process and answers true when in doubt.
Result<Fd> open_reservations(const Folders& folders);
bool is_reserved(int reservations, uint16_t port);

}  // namespace bulkhead::net

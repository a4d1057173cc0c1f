#pragma once

#include <cstddef>
#include <memory>

#include "lib/base/fd.h"

namespace bulkhead::ipc {

// A zeroed file in memory that no holder can resize, so that none can make another's mapping fault.
Result<Fd> make_shared_memory(size_t size);

// Maps the start of a file, for as long as the pointer lives. Fails if the file is smaller.
Result<std::shared_ptr<void>> map_shared_bytes(int file, size_t size);

// T is made of atomics, for which all zeroes is a value. Any holder may write anything there.
template <typename T>
Result<std::shared_ptr<T>> map_shared(int file) {
  return std::static_pointer_cast<T>(TRY(map_shared_bytes(file, sizeof(T))));
}

}  // namespace bulkhead::ipc

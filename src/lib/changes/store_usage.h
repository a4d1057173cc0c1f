#pragma once

#include <cstdint>

// The file that counts the store's bytes: one decimal number. Its writers take no lock, so two at the same
// instant can lose one's addition. The count is put right whenever the store is tidied.
namespace bulkhead::changes {

inline constexpr uint64_t kStoreBlock = 4096;  // What each file is taken to cost beyond its bytes.

uint64_t read_usage(int usage);
// Returns the new count.
uint64_t add_usage(int usage, int64_t bytes);

}  // namespace bulkhead::changes

#pragma once

#include <cerrno>
#include <cstdlib>

#include "lib/sandbox/privileges.h"

namespace bulkhead::broker {

// A broker usually has only sandbox::kTracing in force, which gives it no more rights to files than the
// server has.
class CapabilityScope {
 public:
  explicit CapabilityScope(uint32_t in_force) { use(in_force); }
  CapabilityScope(const CapabilityScope&) = delete;
  CapabilityScope& operator=(const CapabilityScope&) = delete;
  ~CapabilityScope() { use(sandbox::kTracing); }

  static void use(uint32_t in_force) {
    const int kept = errno;
    if (!sandbox::use_capabilities(in_force, sandbox::kTracing | sandbox::kSearching)) std::_Exit(1);
    errno = kept;
  }
};

// For the broker's own reading, which a server must not thwart by closing a folder. Never hand on what it
// opens.
template <typename Open>
auto open_even_if_closed(const Open& open) {
  auto opened = open();
  if (opened || opened.error().code != EACCES) return opened;
  const CapabilityScope scope(sandbox::kSearching);
  return open();
}

}  // namespace bulkhead::broker

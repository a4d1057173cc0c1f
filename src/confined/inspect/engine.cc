#include "confined/inspect/engine.h"

#include <hs/hs_runtime.h>
#include <sys/mman.h>

#include <cstdlib>
#include <span>

#include "lib/base/embedded.h"

namespace bulkhead {
std::span<const EmbeddedFile> rule_databases();
}

namespace bulkhead::inspect {
namespace {

const hs_database_t* image_of(Database database) {
  return reinterpret_cast<const hs_database_t*>(rule_databases()[static_cast<size_t>(database)].bytes.data());
}

int collect(unsigned id, unsigned long long begin, unsigned long long end, unsigned /*flags*/, void* found) {
  static_cast<std::vector<Occurrence>*>(found)->push_back(
      {id, static_cast<uint32_t>(begin), static_cast<uint32_t>(end)});
  return 0;
}

}  // namespace

void let_pages_go(Database database) {
  constexpr size_t kPage = 4096;
  const std::string_view image = rule_databases()[static_cast<size_t>(database)].bytes;
  const size_t skipped = -reinterpret_cast<uintptr_t>(image.data()) % kPage;
  if (image.size() > skipped)
    ::madvise(const_cast<char*>(image.data()) + skipped, (image.size() - skipped) / kPage * kPage,
              MADV_DONTNEED);
}

void Engine::Free::operator()(hs_scratch* scratch) const { hs_free_scratch(scratch); }

Result<Engine> Engine::create(Database database) {
  hs_scratch_t* scratch = nullptr;
  if (const hs_error_t error = hs_alloc_scratch(image_of(database), &scratch); error != HS_SUCCESS) {
    return fail("cannot load the scanner's rules: Vectorscan error {}", error);
  }
  Engine engine;
  engine.database_ = database;
  engine.scratch_.reset(scratch);
  return engine;
}

const std::vector<Occurrence>& Engine::find(std::string_view text) {
  found_.clear();
  if (text.empty()) return found_;
  const hs_error_t error = hs_scan(image_of(database_), text.data(), static_cast<unsigned>(text.size()), 0,
                                   scratch_.get(), collect, &found_);
  // Only misuse can fail here, and text that was not scanned must not pass as clean.
  if (error != HS_SUCCESS) std::abort();
  return found_;
}

}  // namespace bulkhead::inspect

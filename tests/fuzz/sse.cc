// Each event that is read must be written so that it reads the same again.
#include "lib/http/sse.h"

#include <cstdint>
#include <cstdlib>

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace bulkhead::http;
  const auto events = SseParser(1024).feed({reinterpret_cast<const char*>(data), size});
  for (const SseEvent& event : events.value_or(std::vector<SseEvent>())) {
    const auto again = SseParser(4096).feed(format_event(event));
    if (!again || *again != std::vector{event}) std::abort();
  }
  return 0;
}

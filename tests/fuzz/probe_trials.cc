// A probed server's tool definitions, from which its arguments are made.
#include <cstdint>
#include <cstdlib>

#include "confined/prober/trials.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace bulkhead;
  const auto tool = parse_json({reinterpret_cast<const char*>(data), size});
  if (!tool) return 0;
  const probe::Root root{"/root", true};
  if (!probe::plain_trial(*tool, root).arguments.is_object()) std::abort();
  for (const probe::Trial& trial : probe::marked_trials(*tool, root)) {
    if (!trial.arguments.is_object()) std::abort();
  }
  return 0;
}

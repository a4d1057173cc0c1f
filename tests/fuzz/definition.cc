// Whatever a server lists can be pinned, and still matches its pin after a trip through the lock.
#include <cstdint>
#include <cstdlib>

#include "confined/gate/pinned_form.h"
#include "confined/likeness/likeness_process.h"
#include "host/trust/diff.h"
#include "lib/ipc/wire.h"
#include "model/pins/canonical.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace bulkhead;
  const auto document = json::Document::parse({reinterpret_cast<const char*>(data), size});
  if (!document) return 0;
  const Json pinned = gate::pinned_form(document->root(), {"/home/a", {"placeholder"}});
  if (!ipc::decode<Json>(ipc::encode<Json>(pinned).bytes)) std::abort();
  const auto stored = parse_json(to_pretty_json(pinned));
  if (!stored || !trust::are_alike(*stored, "~/one", pinned, "~/two")) std::abort();
  for (const auto& line : trust::diff_lines("", trust::outline(pinned))) {
    if (line.text.find_first_of("\x1b\r\n") != std::string::npos) std::abort();
  }
  return 0;
}

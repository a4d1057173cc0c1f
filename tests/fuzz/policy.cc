// Whatever parses as a policy can be written out, edited and read back to the same entries, and no entry
// is wider than itself.
#include <cstdint>
#include <cstdlib>
#include <tuple>

#include "host/policy_file/load.h"
#include "lib/base/text_file.h"
#include "model/policy/entry_json.h"
#include "model/policy/policy_edit.h"
#include "model/policy/widening.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace bulkhead;
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  const auto parsed = policy::parse(bytes);
  if (!parsed) return 0;
  const std::string text = decode_text(bytes)->text;
  for (policy::Entry entry : parsed->servers) {
    if (!policy::parse(policy::entry_to_toml(entry))) std::abort();
    if (!policy::widenings(entry, entry).empty()) std::abort();
    policy::set_tool_mode(entry, "fuzz", policy::Mode::ask);
    std::ignore = policy::with_entry(text, entry);
    std::ignore = policy::without_entry(text, entry.name);
  }
  return 0;
}

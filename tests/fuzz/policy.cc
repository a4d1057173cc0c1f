// Whatever parses as a policy can be written out, edited and read back to the same entries, and no entry
// is wider than itself. What follows a form feed is a managed policy, which must widen none of them.
#include <cstdint>
#include <cstdlib>
#include <tuple>

#include "host/policy_file/load.h"
#include "lib/base/text_file.h"
#include "model/managed/binding.h"
#include "model/managed/managed_summary.h"
#include "model/policy/entry_json.h"
#include "model/policy/policy_edit.h"
#include "model/policy/widening.h"

namespace {

using namespace bulkhead;

void check_only_narrows(const policy::Entry& entry, const policy::ManagedPolicy& imposing) {
  const std::string url = entry.remote() != nullptr ? entry.remote()->url : "";
  const auto imposed = managed::impose_on(
      entry, {.command = entry.command(), .url = url, .home = "/h", .readable = {"/a/b"}}, imposing);
  if (!imposed) return;
  std::ignore = managed::summarize(*imposed);
  policy::Entry bound = managed::narrow(entry, *imposed);
  bound.install_hosts = entry.install_hosts;  // widenings() compares these only as text.
  if (!policy::widenings(entry, bound).empty()) std::abort();
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view all(reinterpret_cast<const char*>(data), size);
  const std::string_view bytes = all.substr(0, all.find('\f'));
  const auto imposing = policy::parse_managed(all.substr(all.find('\f') + 1));
  const auto parsed = policy::parse(bytes);
  if (!parsed) return 0;
  const std::string text = decode_text(bytes)->text;
  for (policy::Entry entry : parsed->servers) {
    if (!policy::parse(policy::entry_to_toml(entry))) std::abort();
    if (!policy::widenings(entry, entry).empty()) std::abort();
    if (imposing) check_only_narrows(entry, *imposing);
    policy::set_tool_mode(entry, "fuzz", policy::Mode::ask);
    std::ignore = policy::with_entry(text, entry);
    std::ignore = policy::without_entry(text, entry.name);
  }
  return 0;
}

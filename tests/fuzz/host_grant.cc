#include "lib/net/host_grant.h"

#include <cstdint>
#include <cstdlib>

#include "lib/net/url.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace bulkhead::net;
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  if (const auto grant = parse_host_grant(text)) {
    const auto again = parse_host_grant(grant->text());
    if (!again || *again != *grant || !grant->covers(*grant)) std::abort();
  }
  if (const auto url = parse_url(text)) {
    const auto again = parse_url(url->text());
    if (!again || again->origin() != url->origin()) std::abort();
  }
  return 0;
}

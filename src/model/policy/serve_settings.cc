#include "model/policy/serve_settings.h"

#include "lib/net/url.h"

namespace bulkhead::policy {

std::optional<std::string> plain_origin(std::string_view url) {
  const auto parsed = net::parse_url(url);
  if (!parsed || parsed->target() != "/" || !parsed->userinfo.empty() || !parsed->fragment.empty()) {
    return std::nullopt;
  }
  return parsed->origin();
}

}  // namespace bulkhead::policy

#include "confined/egress/seen_request.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "lib/net/url.h"
#include "model/credentials/redaction.h"

namespace bulkhead::egress {

SeenRequest seen_request(const http::Head& request, const SecretValues& secrets) {
  constexpr size_t kLongestPath = 1024;
  // Decoded, so that no escape hides a credential.
  const std::string path = net::percent_decode(request.target.substr(0, request.target.find_first_of("?#;")));
  std::vector<credentials::Stretch> stretches =
      credentials::credential_stretches(std::string_view(path).substr(0, 4 * kLongestPath));
  for (const auto& [name, value] : secrets) {
    for (size_t at = path.find(value); !value.empty() && at < kLongestPath; at = path.find(value, at + 1))
      stretches.push_back({at, value.size()});
  }
  return {request.method, credentials::redact(path, std::move(stretches), kLongestPath)};
}

}  // namespace bulkhead::egress

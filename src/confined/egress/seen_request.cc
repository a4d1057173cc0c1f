#include "confined/egress/seen_request.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "lib/base/text.h"
#include "lib/net/url.h"
#include "model/credentials/redaction.h"

namespace bulkhead::egress {

SeenRequest seen_request(const http::Head& request, const SecretValues& secrets) {
  constexpr size_t kLongestPath = 1024;
  // Decoded, so that no escape hides a credential.
  const std::string path = net::percent_decode(request.target.substr(0, request.target.find_first_of("?#;")));
  const std::string whole = net::percent_decode(request.target);
  std::vector<credentials::Stretch> stretches =
      credentials::credential_stretches(std::string_view(path).substr(0, 4 * kLongestPath));
  for (const auto& [name, value] : secrets) {
    // One that was not escaped may reach past the path's end, and has been decoded with it.
    for (const std::string& spelling : {value, net::percent_decode(value)}) {
      for (size_t at = whole.find(spelling); !value.empty() && at < kLongestPath;
           at = whole.find(spelling, at + 1))
        stretches.push_back({at, spelling.size()});
    }
  }
  return {request.method, credentials::redact(path, std::move(stretches), kLongestPath)};
}

std::string with_seen_path(std::string why, std::string_view path, const SeenRequest& seen) {
  if (path.empty() || net::percent_decode(path) == seen.path) return why;
  constexpr std::string_view kCut = "…";
  const std::string quoted = visible(path);
  for (size_t at = why.find(quoted.front()); at != std::string::npos; at = why.find(quoted.front(), at + 1)) {
    const std::string_view rest = std::string_view(why).substr(at);
    const auto size = static_cast<size_t>(std::ranges::mismatch(rest, quoted).in1 - rest.begin());
    const bool is_cut = size < quoted.size();
    if (is_cut && !rest.substr(size).starts_with(kCut)) continue;
    const std::string kept = is_cut ? visible(seen.path, size) : visible(seen.path);
    why.replace(at, is_cut ? size + kCut.size() : size, kept);
    at += std::max<size_t>(kept.size(), 1) - 1;
  }
  return why;
}

}  // namespace bulkhead::egress

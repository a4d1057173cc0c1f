// Whatever the request, the real value reaches only the places that the rule allows, and the request stays
// one.
#include <cstdint>
#include <cstdlib>

#include "confined/egress/swap.h"
#include "lib/base/text.h"
#include "lib/http/http_parser.h"
#include "lib/net/url.h"

namespace {

using namespace bulkhead;

std::optional<http::Head> read_request(std::string_view bytes) {
  http::Parser parser(http::Parser::Reads::requests);
  const auto step = parser.next(bytes);
  return step && step->kind == http::Parser::Step::head ? std::optional(parser.head()) : std::nullopt;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const auto before = read_request({reinterpret_cast<const char*>(data), size});
  if (!before) return 0;
  const egress::SecretRule rule{
      .name = "TOKEN", .header = "X-Named", .query = "key", .placeholder = "fake/token"};
  http::Head request = *before;
  if (!egress::swap_in(request, {&rule, "real/token"}).any)
    std::ignore = egress::find_placeholder(request, rule);

  const auto written = http::serialize(request);
  if (!written) return 0;
  const auto after = read_request(*written);
  if (!after || after->path() != before->path() || after->headers.fields != request.headers.fields)
    std::abort();
  for (const char* header : {"Host", "Cookie", "User-Agent", "Content-Length"}) {
    if (after->headers.find(header) != before->headers.find(header)) std::abort();
  }
  const auto old_pairs = split(before->query(), '&');
  const auto new_pairs = split(after->query(), '&');
  if (old_pairs.size() != new_pairs.size()) std::abort();
  for (size_t at = 0; at < old_pairs.size(); ++at) {
    const std::string_view name = new_pairs[at].substr(0, new_pairs[at].find('='));
    if (old_pairs[at] != new_pairs[at] && net::percent_decode(name) != rule.query) std::abort();
  }
  return 0;
}

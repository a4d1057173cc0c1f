#include "confined/front/trusted_proxies.h"

#include <algorithm>
#include <optional>

namespace bulkhead::serve {
namespace {

// Azure's gateways add the port, and with it brackets around IPv6.
std::optional<net::Address> forwarded_address(std::string_view text) {
  if (text.starts_with('[')) return net::parse_address(text.substr(1, text.find(']') - 1));
  return net::parse_address(std::ranges::count(text, ':') == 1 ? text.substr(0, text.find(':')) : text);
}

}  // namespace

TrustedProxies::TrustedProxies(const Strings& networks) {
  for (const std::string& network : networks) {
    if (const auto range = policy::AddressRange::parse(network)) ranges_.push_back(*range);
  }
}

bool TrustedProxies::cover(std::string_view address) const {
  const auto parsed = ranges_.empty() ? std::nullopt : net::parse_address(address);
  return parsed && std::ranges::any_of(ranges_, [&](const auto& range) { return range.covers(*parsed); });
}

std::string TrustedProxies::client_of(const http::Headers& headers, const std::string& peer) const {
  if (!cover(peer)) return peer;
  std::vector<std::string_view> hops;
  for (const http::Header& field : headers.fields) {
    if (ascii_lower(field.name) != "x-forwarded-for") continue;
    for (const std::string_view hop : split(field.value, ',')) hops.push_back(trim(hop));
  }
  std::string client = peer;
  for (; !hops.empty() && cover(client); hops.pop_back()) {
    const auto address = forwarded_address(hops.back());
    if (!address) break;
    client = address->text();
  }
  return client;
}

}  // namespace bulkhead::serve

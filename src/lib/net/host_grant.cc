#include "lib/net/host_grant.h"

#include <algorithm>

#include "lib/net/address.h"

namespace bulkhead::net {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

bool is_label(std::string_view label) {
  const auto allowed = [](char c) { return is_digit(c) || (c >= 'a' && c <= 'z') || c == '-' || c == '_'; };
  return !label.empty() && label.size() <= 63 && std::ranges::all_of(label, allowed);
}

bool is_below(std::string_view host, std::string_view parent) {
  return host.size() > parent.size() && host.ends_with(parent) &&
         host[host.size() - parent.size() - 1] == '.';
}

std::optional<uint16_t> parse_port(std::string_view text) {
  const auto number = std::ranges::all_of(text, is_digit) ? parse_integer(text) : std::nullopt;
  if (!number || *number < 1 || *number > 65535) return std::nullopt;
  return static_cast<uint16_t>(*number);
}

// The colon before the port, if there is one. A bare IPv6 address has several and no port.
size_t find_port_colon(std::string_view text) {
  const size_t last = text.rfind(':');
  if (last == std::string_view::npos || last == 0) return last;
  return text[last - 1] == ']' || text.find(':') == last ? last : std::string_view::npos;
}

std::string_view advice_for(std::string_view text) {
  if (text.contains("://")) return "leave out the scheme and the path, as in api.example.com";
  if (text.contains('/'))
    return "leave out the path or prefix length; each host or address is granted by itself";
  if (text.contains('*')) return R"(a star stands alone or as the first label, as in "*.example.com")";
  if (std::ranges::any_of(text, [](char c) { return (c & 0x80) != 0; }))
    return "write an international name in its xn-- form";
  return "write HOST or HOST:PORT, as in api.example.com, localhost:5432 or [::1]:5432";
}

}  // namespace

std::optional<std::string> normal_host(std::string_view text) {
  if (text.starts_with('[') && text.ends_with(']') && text.contains(':')) {
    const auto address = parse_address(text.substr(1, text.size() - 2));
    return address ? std::optional(address->text()) : std::nullopt;
  }
  if (const auto address = parse_address(text)) return address->text();
  if (text.ends_with('.')) text.remove_suffix(1);
  std::string name = ascii_lower(text);
  if (name.empty() || name.size() > 253) return std::nullopt;
  const auto labels = split(name, '.');
  if (!std::ranges::all_of(labels, is_label)) return std::nullopt;
  if (std::ranges::all_of(labels.back(), is_digit) || labels.back().starts_with("0x")) return std::nullopt;
  return name;
}

std::optional<HostPort> parse_host_port(std::string_view text) {
  const size_t colon = find_port_colon(text);
  auto host = normal_host(text.substr(0, colon));
  if (!host) return std::nullopt;
  if (colon == std::string_view::npos) return HostPort{*std::move(host), 0};
  const auto port = parse_port(text.substr(colon + 1));
  if (!port) return std::nullopt;
  return HostPort{*std::move(host), *port};
}

std::string format_host_port(std::string_view host, uint16_t port) {
  const std::string shown = host.contains(':') ? fmt::format("[{}]", host) : std::string(host);
  return port == 0 ? shown : fmt::format("{}:{}", shown, port);
}

bool is_loopback_host(std::string_view host) {
  if (const auto address = parse_address(host)) return classify(*address) == AddressClass::loopback;
  return host == "localhost" || is_below(host, "localhost");
}

bool HostGrant::matches_host(std::string_view normal) const {
  if (kind == Kind::subdomains) return is_below(normal, host);
  if (kind != Kind::any) return normal == host;
  if (const auto address = parse_address(normal)) return within_reach(*address, Reach::public_only);
  return !is_loopback_host(normal);
}

bool HostGrant::matches(std::string_view normal, uint16_t wanted_port) const {
  const bool port_matches = port == 0 ? wanted_port == 80 || wanted_port == 443 : wanted_port == port;
  return port_matches && matches_host(normal);
}

bool HostGrant::covers(const HostGrant& other) const {
  if (port != other.port && !(port == 0 && (other.port == 80 || other.port == 443))) return false;
  if (other.kind == Kind::any) return kind == Kind::any;
  if (other.kind != Kind::subdomains) return matches_host(other.host);
  return (kind == Kind::subdomains && host == other.host) ||
         ((kind == Kind::subdomains || kind == Kind::any) && matches_host(other.host));
}

std::vector<uint16_t> HostGrant::ports() const {
  if (port == 0) return {80, 443};
  return {port};
}

std::string HostGrant::text() const {
  if (kind == Kind::any) return format_host_port("*", port);
  return format_host_port(kind == Kind::subdomains ? "*." + host : host, port);
}

Result<HostGrant> parse_host_grant(std::string_view text) {
  const auto refuse = [&](std::string_view advice) {
    // What precedes an @ may be a password, so the error must not quote it.
    const size_t at = text.rfind('@');
    const std::string shown =
        at == std::string_view::npos ? std::string(text) : fmt::format("...{}", text.substr(at));
    return fail_usage("\"{}\" is not a host grant: {}", visible(shown, 300), advice);
  };
  if (text.contains('/')) return refuse(advice_for(text));

  HostGrant grant;
  const size_t colon = find_port_colon(text);
  if (colon != std::string_view::npos) {
    const auto port = parse_port(text.substr(colon + 1));
    if (!port) return refuse("the port must be one number from 1 to 65535");
    grant.port = *port;
  }
  std::string_view host = text.substr(0, colon);
  if (host == "*") return HostGrant{HostGrant::Kind::any, "", grant.port};
  if (host.starts_with("*.")) {
    grant.kind = HostGrant::Kind::subdomains;
    host.remove_prefix(2);
  }
  auto normal = normal_host(host);
  if (!normal) return refuse(advice_for(host));
  grant.host = *std::move(normal);

  const auto address = parse_address(grant.host);
  if (!address) return grant;
  if (grant.kind == HostGrant::Kind::subdomains) return refuse("an address has no subdomains");
  if (!within_reach(*address, Reach::private_too))
    return refuse(fmt::format("{} addresses are always refused", class_name(classify(*address))));
  grant.kind = HostGrant::Kind::address;
  return grant;
}

Result<HostGrants> parse_host_grants(const Strings& texts) {
  HostGrants parsed;
  for (const auto& text : texts) {
    HostGrant grant = TRY(parse_host_grant(text));
    parsed.push_back(std::move(grant));
  }
  return parsed;
}

bool grants_host(const HostGrants& grants, std::string_view normal) {
  return std::ranges::any_of(grants, [&](const HostGrant& grant) { return grant.matches_host(normal); });
}

bool grants(const HostGrants& grants, std::string_view normal, uint16_t port) {
  return std::ranges::any_of(grants, [&](const HostGrant& grant) { return grant.matches(normal, port); });
}

}  // namespace bulkhead::net

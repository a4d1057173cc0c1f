#include "model/policy/auth_checks.h"

#include <algorithm>
#include <charconv>

#include "model/policy/table.h"

namespace bulkhead::policy {
namespace {

constexpr std::string_view kUnsafeUrl = "must be an https URL (http only on loopback)";

// RFC 6749's scope-token.
bool is_one_word(std::string_view text) {
  return !text.empty() &&
         std::ranges::all_of(text, [](char c) { return c > ' ' && c <= '~' && c != '"' && c != '\\'; });
}

void check_scopes(Table& table, std::string_view key, const Strings& scopes) {
  if (!std::ranges::all_of(scopes, is_one_word))
    table.refuse(key, "must be single scope names, without spaces or quotes");
}

// https, http on loopback, or an application's own scheme, such as cursor://.
bool is_redirect_uri(std::string_view uri) {
  if (!is_one_word(uri) || uri.contains('#') || uri.contains('*')) return false;
  return ascii_lower(uri).starts_with("http") ? is_safe_key_source(uri) : uri.contains(":/");
}

}  // namespace

std::optional<AddressRange> AddressRange::parse(std::string_view text) {
  const size_t slash = text.find('/');
  const auto base = net::parse_address(text.substr(0, slash));
  if (!base) return std::nullopt;
  if (slash == std::string_view::npos) return AddressRange{*base};
  const std::string_view digits = text.substr(slash + 1);
  const int most = text.contains(':') ? 128 : 32;
  int bits = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), bits);
  // Zero bits would let every client name its own address.
  if (error != std::errc() || end != digits.data() + digits.size() || bits < 1 || bits > most)
    return std::nullopt;
  return AddressRange{*base, bits + 128 - most};
}

bool AddressRange::covers(const net::Address& address) const {
  for (int bit = 0; bit < bits; ++bit) {
    const auto byte = static_cast<size_t>(bit / 8);
    if (((base.bytes[byte] ^ address.bytes[byte]) & (0x80 >> (bit % 8))) != 0) return false;
  }
  return true;
}

void check_auth_settings(Table& table, AuthSettings& auth) {
  if (!table.root().has("auth")) return;
  if (auth.issuer.empty()) table.refuse("", "needs an issuer, the URL of the authorization server");
  if (!is_safe_key_source(auth.issuer)) table.refuse("issuer", kUnsafeUrl);
  if (!std::ranges::all_of(auth.issuer_aliases, is_safe_key_source))
    table.refuse("issuer_aliases", kUnsafeUrl);
  if (!auth.jwks_url.empty() && !is_safe_key_source(auth.jwks_url)) table.refuse("jwks_url", kUnsafeUrl);
  const Strings supported = supported_algorithms();
  const auto known = [&](const std::string& name) { return std::ranges::count(supported, name) > 0; };
  if (auth.algorithms.empty() || !std::ranges::all_of(auth.algorithms, known)) {
    table.refuse("algorithms", "must list some of " + join(supported, ", "));
  }
  if (table.has("clients") && (auth.clients.empty() || !std::ranges::all_of(auth.clients, is_one_word))) {
    table.refuse("clients", "must list client IDs; leave it out to accept any client");
  }
  if (auth.user_claim.empty()) table.refuse("user_claim", "must name a claim, such as \"sub\"");
  if (!auth.scope_prefix.empty() && !is_one_word(auth.scope_prefix)) {
    table.refuse("scope_prefix", "must have no spaces or quotes");
  }
  check_scopes(table, "default_scopes", auth.default_scopes);
  for (const std::string& proxy : auth.trusted_proxies) {
    if (!AddressRange::parse(proxy)) {
      table.refuse("trusted_proxies",
                   "must list the proxies' own addresses or networks, such as \"10.0.0.0/24\"");
    }
  }
  const auto names_no_scope = [](const AccessRule& rule) { return rule.scopes.empty(); };
  if (!auth.scope_prefix.empty() && auth.default_scopes.empty() &&
      std::ranges::any_of(auth.access, names_no_scope)) {
    table.refuse(
        "", "needs default_scopes: a rule names no scope, and without one clients get no token for this API");
  }
  if (auth.adapter && auth.dpop == Dpop::require) {
    table.refuse("dpop", "cannot be required with [auth.adapter], which obtains only bearer tokens");
  }
}

void check_auth_access(Table& table, AccessRule& rule) {
  if (rule.scopes.empty() && rule.groups.empty() && rule.roles.empty() && rule.subjects.empty()) {
    table.refuse("", "needs scopes, groups, roles or subjects, to say whom it is for");
  }
  if (rule.servers.empty()) table.refuse("", "needs servers, such as [\"files\"] or [\"*\"]");
  check_scopes(table, "scopes", rule.scopes);
  if (!rule.tools && (table.has("resources") || table.has("prompts"))) {
    table.refuse("", "gives the whole server unless it lists tools; add tools = [\"*\"] or tools = []");
  }
}

void check_auth_introspection(Table& table, IntrospectionSettings& introspection) {
  if (!introspection.url.empty() && !is_safe_key_source(introspection.url)) table.refuse("url", kUnsafeUrl);
  if (introspection.client_id.empty())
    table.refuse("", "needs a client_id, which the issuer gave to bulkhead");
  if (introspection.client_secret_file.empty() == introspection.client_secret_env.empty()) {
    table.refuse("", "needs either client_secret_file or client_secret_env");
  }
}

void check_auth_adapter(Table& table, AdapterSettings& adapter) {
  if (adapter.client_id.empty()) table.refuse("", "needs a client_id, that of a public client at the issuer");
  if (adapter.redirect_uris.empty() || !std::ranges::all_of(adapter.redirect_uris, is_redirect_uri)) {
    table.refuse("redirect_uris", "must list whole URIs without * or #, and http ones only on loopback");
  }
  check_scopes(table, "add_scopes", adapter.add_scopes);
}

}  // namespace bulkhead::policy

#include "model/policy/account_checks.h"

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>

#include "lib/net/network_settings.h"
#include "model/policy/entry_proxy.h"

namespace bulkhead::policy {
namespace {

// Whoever chooses the host or the proxy receives the entry's other credentials, and reaches into the
// operator's network.
bool chooses_destination(const Entry& entry, const Secret& secret) {
  const std::string reference = fmt::format("${{secret:{}}}", secret.name);
  const auto sets_proxy = [&](const auto& variable) {
    return (net::names_proxy(variable.first) || net::names_proxy_bypass(variable.first)) &&
           variable.second.contains(reference);
  };
  if (is_proxy_secret(secret) || std::ranges::any_of(entry.env, sets_proxy)) return true;
  if (entry.remote() == nullptr) return false;
  const std::string_view url = entry.remote()->url;
  const size_t scheme_end = url.find("://");
  const size_t host_end = url.find_first_of("/?", scheme_end == std::string_view::npos ? 0 : scheme_end + 3);
  return url.substr(0, host_end).contains(reference);
}

// A login remembers the issuer to which the client's secret went. Each new user starts with no login, so the
// server could name an issuer of its own at any time.
bool lets_server_place_client_secret(const Entry& entry) {
  if (entry.remote() == nullptr || !entry.remote()->oauth.issuer.empty()) return false;
  const auto secret = std::ranges::find(entry.secrets, entry.remote()->oauth.client_secret, &Secret::name);
  return secret != entry.secrets.end() && !secret->is_per_user() &&
         (entry.has_per_user_login() || std::ranges::any_of(entry.secrets, &Secret::is_per_user));
}

}  // namespace

void check_per_user_keys(const Entry& entry, Table& table) {
  if (lets_server_place_client_secret(entry)) {
    table.table("oauth").refuse("client_secret",
                                "needs oauth.issuer where each user has their own credentials; "
                                "set it to the issuer at which the client is registered");
  }
  if (entry.has_per_user_login() && entry.remote()->oauth.grant == "client_credentials") {
    table.refuse("login", R"(contradicts grant = "client_credentials", with which nobody signs in; )"
                          R"(remove it, and give the client's secret from = "user:NAME")");
  }
  for (const Secret& secret : entry.secrets) {
    Table keys = table.table("secrets").table(secret.name);
    if (!secret.hint.empty() && !secret.is_per_user())
      keys.refuse("hint", R"(is for from = "user:NAME"; remove it)");
    if (secret.is_per_user() && chooses_destination(entry, secret)) {
      keys.refuse("from",
                  "would let each user choose a host or a proxy; use it in a header, a path or a query");
    }
  }
}

void check_accounts(Table& table, AccountSettings& accounts) {
  Table oauth = table.table("oauth");
  for (const char* key : {"grant", "issuer", "redirect_port", "redirect_host", "redirect_path"}) {
    if (oauth.has(key)) oauth.refuse(key, "has no effect here, where a browser signs in at auth.issuer");
  }
  for (const auto& [key, name] : {std::pair{"client_secret", accounts.oauth.client_secret},
                                  {"private_key", accounts.oauth.private_key}}) {
    if (!name.empty() && std::ranges::count(accounts.secrets, name, &Secret::name) == 0)
      oauth.refuse(key, "must be the name of one of accounts.secrets, never the credential itself");
  }
  for (const Secret& secret : accounts.secrets) {
    if (secret.is_per_user())
      table.table("secrets").table(secret.name).refuse("from", "must be the operator's own, not user:NAME");
  }
}

}  // namespace bulkhead::policy

// How a remote entry signs in. Each client has its own keys for the same few things.
#include <algorithm>
#include <initializer_list>

#include "lib/net/url.h"
#include "model/policy/oauth_keys.h"
#include "tools/wrap/proposal_draft.h"

namespace bulkhead::wrap {
namespace {

// The keys of `oauth`, of Cursor's `auth`, and those that Codex and Copilot CLI put in the entry itself. Each
// is taken out as it is read, so that the user can be told of the rest.
class LoginKeys {
 public:
  explicit LoginKeys(const Json& fields) {
    for (const char* key : {"scopes", "oauth_resource", "oauthClientId"}) {
      if (!member(fields, key).is_null()) keys_[key] = member(fields, key);
    }
    for (const char* table : {"auth", "oauth"}) {
      for (const auto& item : object_member(fields, table)) keys_[item.key()] = item.value();
    }
    keys_.erase("enabled");
  }

  // The value under the last of these spellings that has one.
  Json take(std::initializer_list<std::string_view> spellings) {
    Json found;
    for (const std::string_view key : spellings) {
      if (const Json* value = keys_.if_contains(key)) found = *value;
      keys_.erase(key);
    }
    return found;
  }

  std::string take_text(std::initializer_list<std::string_view> spellings) {
    const Json value = take(spellings);
    if (value.is_double()) return fmt::format("{}", value.get_double());  // 7421.0 gives "7421".
    return value.is_string() ? std::string(value.get_string()) : value.is_int64() ? to_json(value) : "";
  }

  Strings rest() const {
    Strings names;
    for (const auto& item : keys_) names.push_back(visible(item.key(), 40));
    return names;
  }

 private:
  JsonObject keys_;
};

Strings scopes_in(const Json& value) {
  Strings scopes;
  for (const Json& item : value.is_array() ? value.get_array() : JsonArray(1, value)) {
    if (!item.is_string()) continue;
    for (const auto word : split(item.get_string(), ' ')) {
      if (!word.empty()) add_once(scopes, std::string(word));
    }
  }
  return scopes;
}

// Ways to sign in that only the client has.
Result<> refuse_clients_own_logins(const Json& fields) {
  if (!member(fields, "headersHelper").is_null() || !member(fields, "http_headers_helper").is_null())
    return fail(
        "its headers come from a shell command; write a `url` entry with a `command:` secret by hand");
  for (const char* key : {"auth", "authProviderType"}) {
    const std::string way = string_member(fields, key);
    if (!way.empty() && way != "oauth" && way != "dynamic_discovery")
      return fail("it signs in with the client's own account ({} is {}), which bulkhead does not have", key,
                  visible(way, 40));
  }
  return {};
}

Result<> take_redirect(Draft& draft, LoginKeys& keys, policy::OAuthClient& client) {
  const auto address = net::parse_url(keys.take_text({"redirectUri", "callback_url"}));
  const std::string written = keys.take_text({"callbackPort", "callback_port"});
  const int64_t port = written.empty() ? (address && !address->secure() ? address->port : 0)
                                       : parse_integer(written).value_or(-1);
  if (port < 0 || port > UINT16_MAX) return fail("its OAuth callback port must be a number from 1 to 65535");
  client.redirect_port = static_cast<uint16_t>(port);
  if (client.client_id.empty() || !client.grant.empty()) return {};
  // The OAuth client is registered for the address that the AI client used, so bulkhead uses that too.
  if (address && !address->secure() && (address->host == "localhost" || address->host == "127.0.0.1")) {
    client.redirect_host = address->host == "localhost" ? address->host : "";
    if (address->path != "/callback" && policy::redirect_path_complaint(address->path).empty())
      client.redirect_path = address->path;
  }
  draft.note(fmt::format("its OAuth client must accept the redirect http://{}:{}{}",
                         client.redirect_host.empty() ? "127.0.0.1" : client.redirect_host,
                         port == 0 ? "PORT" : std::to_string(port),
                         client.redirect_path.empty() ? "/callback" : client.redirect_path));
  return {};
}

Result<> take_profile_login(Draft& draft, policy::OAuthClient& client) {
  if (!draft.profile || !draft.profile->proposal.login) return {};
  const profiles::LoginFacts& known = *draft.profile->proposal.login;
  const policy::Remote& remote = *draft.entry().remote();
  const bool has_token = std::ranges::any_of(remote.headers, [](const auto& header) {
    return equal_ignoring_case(header.first, "Authorization") || header.second.contains("${");
  });
  if (!remote.url.contains(known.path) || (has_token && client.client_id.empty())) return {};
  if (client.client_id.empty() && !known.needs_client.empty()) {
    return fail("bulkhead could not sign in: {}. Give the entry a token or an OAuth client of your own",
                known.needs_client);
  }
  if (client.issuer.empty()) client.issuer = known.issuer;
  client.redirect_host = known.redirect_host;
  client.parameters = known.parameters;
  client.assume_pkce = known.assume_pkce;
  client.omit_resource = client.omit_resource || known.omit_resource;
  return {};
}

}  // namespace

Result<> propose_login(Draft& draft, policy::OAuthClient& client) {
  const Json fields = clients::fields_of(draft.file.client.dialect, draft.server.written);
  TRY(refuse_clients_own_logins(fields));
  LoginKeys keys(fields);
  const auto known_now = [&](std::string_view what, const std::string& written) -> Result<std::string> {
    if (auto value = resolve_now(draft, written)) return std::move(*value);
    return fail("only the client knows its OAuth {}, {}; set that here, or write it out", what,
                visible(written, 80));
  };
  client.client_id =
      TRY(known_now("client", keys.take_text({"clientId", "client_id", "CLIENT_ID", "oauthClientId"})));
  client.resource = TRY(known_now("resource", keys.take_text({"resource", "oauth_resource"})));
  client.issuer = TRY(known_now("issuer", keys.take_text({"issuer"})));
  client.scopes = scopes_in(keys.take({"scope", "scopes"}));
  if (keys.take_text({"grant_type"}) == "client_credentials") client.grant = "client_credentials";
  const std::string secret =
      translate(draft, keys.take_text({"clientSecret", "client_secret", "CLIENT_SECRET"}));
  if (!secret.empty()) {
    const std::string reference = hide_tokens(draft, secret, {{0, secret.size(), "CLIENT_SECRET"}});
    client.client_secret =
        reference.substr(reference.find(':') + 1, reference.find('}') - reference.find(':') - 1);
  }
  client.omit_resource = keys.take({"omit_resource"}) == true;
  TRY(take_profile_login(draft, client));
  TRY(take_redirect(draft, keys, client));
  if (const Strings rest = keys.rest(); !rest.empty())
    draft.note(fmt::format("bulkhead signs in without these OAuth settings: {}", join(rest, ", ")));
  return {};
}

}  // namespace bulkhead::wrap

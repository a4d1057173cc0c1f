#include "host/accounts/browser_sign_in.h"

#include <cstdint>
#include <utility>

#include "host/accounts/user_accounts.h"
#include "host/oauth/code_flow.h"
#include "host/oauth/registration.h"
#include "lib/base/hash.h"
#include "model/policy/coverage.h"

namespace bulkhead::accounts {
namespace {

// An issuer may drop a registration, and then tells only the browser.
constexpr int64_t kRegistrationMilliseconds = int64_t{24} * 3600 * 1000;

// The issuer's address is the operator's own, so it may be private, like an entry's URL.
policy::Entry issuer_as_entry(const BrowserSignIn& sign_in) {
  policy::Remote remote{.url = sign_in.issuer, .oauth = sign_in.settings.oauth};
  remote.oauth.issuer = sign_in.issuer;
  return {.name = "[accounts]", .backend = std::move(remote), .secrets = sign_in.settings.secrets};
}

store::File client_file(const BrowserSignIn& sign_in) {
  const std::string bound = join(
      {sign_in.issuer, sign_in.caller.served_at, sign_in.server, sign_in.settings.oauth.client_id}, "\n");
  const std::string name = "account-pages/" + to_hex(sha256(bound));
  const Folders& folders = sign_in.caller.folders;
  return store::shareable(folders, name,
                          {.path = fmt::format("{}/{}.json", folders.state, name), .version = 1});
}

// Also stores what the second step needs, so that it asks the issuer for nothing but the token.
Result<auth::Login> client_for(const BrowserSignIn& sign_in, const auth::OAuthHttp& http,
                               const auth::Provider& provider, const Strings& scopes) {
  const std::string redirect_uri = sign_in_callback_url(sign_in.caller.served_at);
  auth::Login login;
  TRY(store::update(client_file(sign_in), [&](JsonObject& stored) -> Result<> {
    login = auth::login_from_json(stored);
    const bool registers = sign_in.settings.oauth.client_id.empty();
    const int64_t age = unix_milliseconds() - integer_member(stored, "registered_at");
    if (!registers || age > kRegistrationMilliseconds || !policy::lists_all(login.scopes, scopes)) {
      login =
          TRY(auth::begin_login(http, provider, {}, auth::merge_scopes(login.scopes, scopes), redirect_uri));
      if (registers) stored["registered_at"] = unix_milliseconds();
    }
    auth::write_login(login, stored);
    stored["sends_issuer"] = provider.sends_issuer;
    return {};
  }));
  login.scopes = scopes;
  return login;
}

}  // namespace

Result<SignInStarted> BrowserSignIn::begin(const BeginSignIn& request) const {
  const Strings scopes =
      settings.oauth.scopes.empty() ? auth::parse_scopes(join(request.scopes, " ")) : settings.oauth.scopes;
  SignInStarted started;
  TRY(with_oauth(issuer_as_entry(*this), caller, spawner, [&](const auth::OAuthHttp& http) -> Result<> {
    auth::Provider provider = TRY(auth::discover_issuer(http, issuer));
    provider.resource = fmt::format("{}/mcp/{}", caller.served_at, server);
    TRY(auth::check_code_flow_is_offered(http.server(), provider));
    auth::Login client = TRY(client_for(*this, http, provider, scopes));
    auth::Authorization attempt = TRY(auth::authorization_for(http.server(), provider, std::move(client),
                                                              sign_in_callback_url(caller.served_at)));
    started = {std::move(attempt.url), std::move(attempt.pending.state), std::move(attempt.pending.verifier)};
    return {};
  }));
  return started;
}

Result<SignedIn> BrowserSignIn::finish(const FinishSignIn& request) const {
  const JsonObject stored = TRY(store::read(client_file(*this)));
  if (stored.empty()) return fail("no sign-in has been started");
  // The issuer sees to it that a code is young, and is used once.
  const auth::PendingLogin pending{.login = auth::login_from_json(stored),
                                   .redirect_uri = sign_in_callback_url(caller.served_at),
                                   .state = request.state,
                                   .verifier = request.verifier,
                                   .sends_issuer = bool_member(stored, "sends_issuer"),
                                   .expires_at = INT64_MAX};
  SignedIn signed_in;
  TRY(with_oauth(issuer_as_entry(*this), caller, spawner, [&](const auth::OAuthHttp& http) -> Result<> {
    signed_in.token = TRY(auth::finish_authorization(http, pending, request.response)).access_token;
    return {};
  }));
  return signed_in;
}

}  // namespace bulkhead::accounts

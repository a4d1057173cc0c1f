#include "host/oauth/login.h"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "confined/redirect/redirect_process.h"
#include "host/oauth/redirect.h"
#include "host/oauth/token_requests.h"
#include "lib/base/hash.h"
#include "lib/http/listener.h"

namespace bulkhead::auth {
namespace {

struct Attempt {
  std::string redirect_uri;
  std::string state = to_base64url(random_bytes(32));
  std::string verifier = to_base64url(random_bytes(32));
};

std::string authorization_url(net::Url url, const Login& login, const Attempt& attempt) {
  net::Parameters parameters = {{"response_type", "code"},
                                {"client_id", login.client.id},
                                {"redirect_uri", attempt.redirect_uri},
                                {"state", attempt.state},
                                {"code_challenge", to_base64url(sha256(attempt.verifier))},
                                {"code_challenge_method", "S256"},
                                {"resource", login.resource}};
  if (!login.scopes.empty()) parameters.emplace_back("scope", join(login.scopes, " "));
  // OpenID Connect ignores offline_access unless the user is asked for consent.
  if (std::ranges::count(login.scopes, "offline_access") > 0) parameters.emplace_back("prompt", "consent");

  // The endpoint's own query may not choose where the code goes, or what it is for.
  net::Parameters ours = parameters;
  ours.insert(ours.end(), {{"scope", ""}, {"request", ""}, {"request_uri", ""}});  // The last two: RFC 9101.
  for (auto& given : net::decode_parameters(url.query)) {
    if (std::ranges::count(ours, given.first, &net::Parameters::value_type::first) == 0) {
      parameters.push_back(std::move(given));
    }
  }
  url.query = net::encode_parameters(parameters);
  return browser_text(url);
}

void print_instructions(const RemoteServer& server, const Login& login, const std::string& url, bool opened) {
  say("signing in to {} at {}{}", server.name, login.issuer,
      login.scopes.empty() ? "" : ", with the scopes " + join(login.scopes, " "));
  say("{}\n\n{}\n",
      opened ? "your browser is opening this address:" : "open this address in a browser:", url);
  say("if the browser is on another machine, its last page will not load: paste that page's address here");
}

Result<Login> log_in_as_user(const OAuthHttp& http, const std::optional<Challenge>& challenge,
                             const Login& previous, const LoginOptions& options,
                             const Environment& environment) {
  const RemoteServer& server = http.server();
  const Provider provider = TRY(discover(http, challenge));
  if (!provider.authorization_endpoint) {
    return fail("{} signs in no users. If you have a client there, set oauth.grant = \"client_credentials\"",
                provider.issuer);
  }
  if (!provider.has_pkce)
    return fail("refused {}: it does not offer PKCE with S256, which MCP requires", provider.issuer);

  Strings scopes = merge_scopes(choose_scopes(server, provider, challenge, previous), options.more_scopes);
  // If offline_access were the only scope, it would displace the server's default scopes.
  if (provider.offers_offline_access && !scopes.empty()) scopes = merge_scopes(scopes, {"offline_access"});

  http::Listener listener = TRY(http::listen_on(fmt::format("127.0.0.1:{}", server.oauth.redirect_port)));
  const Attempt attempt{.redirect_uri = fmt::format("http://{}{}", listener.authority(), kRedirectPath)};
  Login login = TRY(begin_login(http, provider, previous, std::move(scopes), attempt.redirect_uri));

  const std::string url = authorization_url(*provider.authorization_endpoint, login, attempt);
  print_instructions(server, login, url, options.use_browser && open_browser(url, environment));
  const std::string code =
      TRY(await_code(http.spawner(), std::move(listener.socket), STDIN_FILENO, attempt.state, provider));
  net::Parameters grant = {{"grant_type", "authorization_code"},
                           {"code", code},
                           {"redirect_uri", attempt.redirect_uri},
                           {"code_verifier", attempt.verifier}};
  TRY(request_tokens(http, login, std::move(grant)));
  return login;
}

}  // namespace

Result<> log_in(const OAuthHttp& http, const store::File& file, const LoginOptions& options,
                const Environment& environment) {
  const RemoteServer& server = http.server();
  if (server.headers.find("Authorization")) {
    return fail_usage("{} sends an Authorization header of its own. Remove it from the policy to use a login",
                      server.name);
  }
  if (!server.url.secure() && !net::is_loopback_host(server.url.host)) {
    return fail_usage("refused to log in to {}: a token is only ever sent over HTTPS, or on loopback",
                      server.name);
  }
  const JsonObject before = TRY(store::read(file));
  const Login previous = login_from_json(before);
  std::optional<Challenge> challenge = TRY(http.request_challenge());
  if (!challenge) challenge = previous.wanted;

  Login login =
      TRY(server.uses_client_credentials() ? log_in_as_client(http, challenge, previous, options.more_scopes)
                                           : log_in_as_user(http, challenge, previous, options, environment));
  if (challenge) login.wanted = Challenge{.resource_metadata = challenge->resource_metadata};
  return store::update(file, [&](JsonObject& stored) -> Result<> {
    write_login(login, stored);
    return {};
  });
}

Result<bool> log_out(const OAuthHttp& http, const store::File& file) {
  Login forgotten;
  TRY(store::update(file, [&](JsonObject& stored) -> Result<> {
    forgotten = login_from_json(stored);
    // The issuer stays, since the policy's client is bound to it.
    write_login({.issuer = forgotten.issuer}, stored);
    return {};
  }));
  if (forgotten.access_token.empty()) return false;
  if (const Result<> revoked = revoke_tokens(http, forgotten); !revoked) {
    say("the tokens stay valid until they expire: {}", revoked.error().message);
  }
  return true;
}

}  // namespace bulkhead::auth

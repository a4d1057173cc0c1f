#include "host/oauth/login.h"

#include <unistd.h>

#include <thread>
#include <utility>

#include "host/oauth/device_flow.h"
#include "host/oauth/redirect.h"
#include "host/oauth/registration.h"
#include "host/oauth/token_requests.h"

namespace bulkhead::auth {
namespace {

void announce(const RemoteServer& server, const Login& login) {
  say("signing in to {} at {}{}", server.name, login.issuer,
      login.scopes.empty() ? "" : ", with the scopes " + join(login.scopes, " "));
}

Result<Login> log_in_by_redirect(const OAuthHttp& http, const Login& previous, const LoginOptions& options,
                                 const Environment& environment) {
  RedirectPort port = TRY(open_redirect_port(http.server()));
  const Authorization authorization = TRY(begin_authorization(http, previous, port.uri, options.more_scopes));
  const auto& [url, pending] = authorization;
  const bool opened = options.use_browser && open_browser(url, environment);
  announce(http.server(), pending.login);
  say("{}\n\n{}\n",
      opened ? "your browser is opening this address:" : "open this address in a browser:", url);
  say("if the browser is on another machine, its last page will not load: paste that page's address here");
  const AuthorizationResponse response =
      TRY(await_response(http.spawner(), std::move(port.listener), STDIN_FILENO, pending));
  return finish_authorization(http, pending, response);
}

Result<Login> log_in_by_device_code(const OAuthHttp& http, const Login& previous,
                                    const LoginOptions& options) {
  const DeviceAuthorization device = TRY(begin_device_authorization(http, previous, options.more_scopes));
  announce(http.server(), device.login);
  say("open this address in a browser on any machine:\n\n{}\n\nand enter this code:\n\n{}\n", device.page,
      device.user_code);
  if (!device.page_with_code.empty())
    say("or open {}, and check that it shows that code", device.page_with_code);
  return await_device_tokens(http, device,
                             [](std::chrono::seconds time) { std::this_thread::sleep_for(time); });
}

Result<Login> obtain_login(const OAuthHttp& http, const Login& previous, const LoginOptions& options,
                           const Environment& environment) {
  const RemoteServer& server = http.server();
  if (!server.uses_client_credentials()) {
    return options.use_device || server.uses_device_code()
               ? log_in_by_device_code(http, previous, options)
               : log_in_by_redirect(http, previous, options, environment);
  }
  if (options.use_device)
    return fail_usage("{} signs in with its client's own credentials, so leave out --device", server.name);
  const std::optional<Challenge> challenge = TRY(challenge_for_login(http, previous));
  Login login = TRY(log_in_as_client(http, challenge, previous, options.more_scopes));
  remember_metadata_url(login, challenge);
  return login;
}

}  // namespace

Result<> log_in(const OAuthHttp& http, const store::File& file, const LoginOptions& options,
                const Environment& environment) {
  const JsonObject before = TRY(store::read(file));
  const Login login = TRY(obtain_login(http, login_from_json(before), options, environment));
  return store::update(file, [&](JsonObject& stored) -> Result<> {
    write_login(login, stored);
    return {};
  });
}

std::string obstacle_to_login(const OAuthHttp& http, const Challenge& challenge) {
  const auto check = [&]() -> Result<> {
    const Provider provider = TRY(discover(http, challenge));
    TRY(check_client_is_possible(http, provider));
    TRY(choose_scopes(http.server(), provider, challenge, {}));
    return http.server().uses_device_code() ? check_device_flow_is_offered(provider)
                                            : check_code_flow_is_offered(http.server(), provider);
  };
  const Result<> checked = check();
  return !checked && checked.error().code == kCannotSignIn ? checked.error().message : "";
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

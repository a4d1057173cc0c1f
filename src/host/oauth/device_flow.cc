#include "host/oauth/device_flow.h"

#include <algorithm>
#include <utility>

#include "host/oauth/registration.h"
#include "host/oauth/token_requests.h"
#include "lib/base/hash.h"

namespace bulkhead::auth {
namespace {

using std::chrono::seconds;

constexpr seconds kUsualInterval{5};  // Also what each slow_down adds (RFC 8628, section 3.5).
constexpr seconds kLongestDeviceWait{1800};
constexpr size_t kLongestUserCode = 64;

seconds stated_time(int64_t stated, seconds otherwise) {
  return stated > 0 ? std::min(seconds(stated), kLongestDeviceWait) : otherwise;
}

// No redirect ties the code to its issuer. So a server that chooses the issuer could show the real sign-in
// page of another, with a code that it has fetched there itself, and collect the user's token.
Result<> check_is_at_issuer(const RemoteServer& server, const Provider& provider, const net::Url& url) {
  const net::Url issuer = TRY(net::parse_url(provider.issuer));
  if (!server.oauth.issuer.empty() || url.origin() == issuer.origin()) return {};
  return cannot_sign_in(
      "refused the device login at {}: it leads to {}. If you trust that issuer, set oauth.issuer to it",
      provider.issuer, url.origin());
}

Result<std::string> page_to_show(const RemoteServer& server, const Provider& provider,
                                 std::string_view text) {
  // Some providers' pages keep their route in the fragment.
  const size_t hash = std::min(text.find('#'), text.size());
  const net::Url url = TRY(checked_url(server, "verification_uri", text.substr(0, hash)));
  TRY(check_is_at_issuer(server, provider, url));
  if (text.size() > Challenge::kLongestUrl)
    return fail("{} gave an address that is too long", provider.issuer);
  std::string page = browser_text(url);
  if (hash == text.size()) return page;
  net::Url route = url;
  route.path = text.substr(hash + 1);
  route.query.clear();
  return page + "#" + browser_text(route).substr(url.origin().size());
}

Result<DeviceCode> request_device_code(const OAuthHttp& http, const Provider& provider,
                                       DeviceAuthorization& device) {
  net::Parameters form = requested_access(http.server(), device.login);
  const auto post = [&] {
    return post_as_client(http, device.login, provider.device_endpoint->text(), form,
                          DocumentKind::device_code);
  };
  FetchReply answer = TRY(post());
  // A Keycloak client that requires PKCE requires it here too, though RFC 8628 has none.
  if (answer.error.code == "invalid_request" && provider.pkce == Pkce::s256) {
    device.verifier = to_base64url(random_bytes(32));
    form.emplace_back("code_challenge", to_base64url(sha256(device.verifier)));
    form.emplace_back("code_challenge_method", "S256");
    answer = TRY(post());
  }
  DeviceCode code = answer.document_as<DeviceCode>().value_or(DeviceCode{});
  if (code.device_code.empty()) return fail("{} gave no device code: {}", provider.issuer, describe(answer));
  return code;
}

}  // namespace

Result<> check_device_flow_is_offered(const Provider& provider) {
  if (provider.device_endpoint) return {};
  return cannot_sign_in(
      "{} does not offer the device grant. Sign in without it; `--no-browser` works from any machine",
      provider.issuer);
}

Result<DeviceAuthorization> begin_device_authorization(const OAuthHttp& http, const Login& previous,
                                                       const Strings& more_scopes) {
  const RemoteServer& server = http.server();
  const std::optional<Challenge> challenge = TRY(challenge_for_login(http, previous));
  const Provider provider = TRY(discover(http, challenge));
  TRY(check_device_flow_is_offered(provider));
  TRY(check_is_at_issuer(server, provider, *provider.device_endpoint));
  TRY(check_is_at_issuer(server, provider, provider.token_endpoint));

  DeviceAuthorization device;
  Strings scopes = TRY(scopes_for_user(server, provider, challenge, previous, more_scopes));
  device.login = TRY(begin_login(http, provider, previous, std::move(scopes), ""));
  remember_metadata_url(device.login, challenge);
  const DeviceCode code = TRY(request_device_code(http, provider, device));
  // A code that had to be altered to be shown would be of no use.
  if (code.user_code.empty() || code.user_code.size() > kLongestUserCode ||
      visible(code.user_code) != code.user_code || code.user_code.contains('\n'))
    return fail("{} gave a code that cannot be typed: \"{}\"", provider.issuer, visible(code.user_code, 60));

  device.device_code = code.device_code;
  device.lifetime = stated_time(code.lifetime_seconds, kLongestDeviceWait);
  device.interval = stated_time(code.interval_seconds, kUsualInterval);
  device.user_code = code.user_code;
  device.page = TRY(page_to_show(server, provider, code.verification_uri));
  if (!code.verification_uri_complete.empty())
    device.page_with_code = TRY(page_to_show(server, provider, code.verification_uri_complete));
  return device;
}

Result<Login> await_device_tokens(const OAuthHttp& http, const DeviceAuthorization& device,
                                  const std::function<void(seconds)>& wait) {
  net::Parameters grant = {{"grant_type", std::string(kDeviceGrant)}, {"device_code", device.device_code}};
  if (!device.verifier.empty()) grant.emplace_back("code_verifier", device.verifier);
  Login login = device.login;
  std::string outage;
  seconds interval = device.interval;
  for (seconds waited = interval; waited <= device.lifetime; waited += interval) {
    wait(interval);
    const auto outcome = request_tokens(http, login, grant);
    if (outcome) return login;
    const TokenError& error = outcome.error();
    // Google sends these errors with 428 and 403, and GitHub with 200, so the status is not looked at.
    const std::string& code = error.oauth_error;
    outage = error.is_outage ? fmt::format(" ({})", error.message) : "";
    if (code == "expired_token") break;
    if (code == "access_denied" || code == "authorization_declined")  // The second is Entra's.
      return fail("{} did not allow the login: it was declined in the browser", login.issuer);
    if (code == "slow_down") {
      interval += kUsualInterval;
    } else if (error.is_outage && code.empty()) {
      interval *= 2;
    } else if (code != "authorization_pending") {
      return Failure(error);
    }
    interval = std::max(interval, stated_time(error.retry_seconds, interval));
  }
  return fail("the code expired before the login was finished{}. Run `bulkhead login` again", outage);
}

}  // namespace bulkhead::auth

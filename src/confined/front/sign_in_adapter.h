#pragma once

#include <expected>
#include <string>
#include <string_view>

#include "confined/front/resources.h"
#include "lib/http/http_server.h"
#include "lib/net/url.h"

namespace bulkhead::serve {

// RFC 6749's error response.
http::Response oauth_error(int status, std::string_view error, std::string_view description);

// [auth.adapter]: stands between MCP clients and an issuer at which they cannot register. To a client it is
// an authorization server. To the issuer it is one public client with one redirect URI. Codes and tokens are
// the issuer's own, and the issuer checks PKCE.
//
// It has no secret and stores nothing, so any replica can take any step. A sign-in under way is a cookie in
// the browser, which is set only once the user has agreed, and without which the issuer's code goes nowhere.
class SignInAdapter {
 public:
  static constexpr std::string_view kPath = "/oauth";

  explicit SignInAdapter(const FrontConfiguration& front) : front_(front) {}

  http::Response metadata() const;                         // RFC 8414
  http::Response register_client(std::string body) const;  // RFC 7591

  // A GET asks the user, and the POST of that page sends them on to the issuer.
  http::Response authorize(const http::Head& head, const net::Url& issuer_endpoint) const;

  // Where the issuer sends the browser back to.
  http::Response callback(const http::Head& head, bool issuer_sends_iss) const;

  // The form for the issuer's token endpoint, given a client's.
  std::expected<std::string, http::Response> token_form(std::string_view body) const;

  bool may_return_to(std::string_view uri) const;

 private:
  class Form;

  std::string url(std::string_view page) const { return fmt::format("{}{}{}", front_.origin, kPath, page); }
  Strings known_scopes() const;
  Strings scopes_to_ask(const Form& form) const;
  void add_resource(const Form& form, net::Parameters& parameters) const;
  http::Response return_to_client(const Form& client, net::Parameters answer) const;
  std::string cookie_name(std::string_view state) const;
  std::string cookie(std::string_view state, std::string_view value, int seconds) const;

  const FrontConfiguration& front_;
  const policy::AuthSettings& auth_ = front_.settings.auth;
  const policy::AdapterSettings& settings_ = *auth_.adapter;
  Resources resources_{front_};
};

}  // namespace bulkhead::serve

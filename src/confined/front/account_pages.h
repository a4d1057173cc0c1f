#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "confined/front/account_helpers.h"
#include "confined/front/authenticator.h"

namespace bulkhead::serve {

// Writes to the journal that `user` did something to their account for `server`.
using AccountRecorder =
    std::function<void(const std::string& user, const std::string& server, const std::string& what)>;

// Below /account/: the page for a browser that brought the answer to a sign-in which it had not started.
inline constexpr std::string_view kNotStartedHerePath = "-/not-started-here";

// A redirect to there, so that the code does not stay in the address bar, from where its user could be talked
// into passing it on.
http::Response disown_answer();

// The page at which a browser supplies its user's credentials. An address gives no authority: the browser
// signs in at the issuer as any client does, and what it supplies is stored for the user who it proved to be.
// Cookies tie each answer of an authorization server to the browser that asked for it.
class AccountPages {
 public:
  AccountPages(const FrontConfiguration& front, Authenticator& authenticator, AccountHelpers& helpers,
               AccountRecorder record);

  // Each `server` is one that is served.
  void show(const http::Request& request, const http::Reply& reply, const std::string& server);
  void take_form(const http::Request& request, const http::Reply& reply, const std::string& server);
  void finish_login(const http::Request& request, const http::Reply& reply, const std::string& server);
  void finish_sign_in(const http::Request& request, const http::Reply& reply);

 private:
  struct Visitor {
    http::Reply reply;
    std::string peer;
    std::string server;
    bool has_stepped_up = false;  // It has been sent back to the issuer once, for other scopes.
  };

  void sign_in(const Visitor& visitor);
  void send_to_issuer(const Visitor& visitor, Strings scopes);
  void check_token(const Visitor& visitor, const std::string& token);
  void open_visit(const Visitor& visitor, const Identity& identity);
  void change(const http::Reply& reply, const accounts::AccountRequest& request, const std::string& what);

  std::optional<accounts::AccountRequest> visit_of(const http::Head& head, const std::string& server) const;
  std::string cookie_name(std::string_view kind, std::string_view server) const;
  http::Response with_cookie(http::Response response, std::string_view name, std::string_view value) const;

  const FrontConfiguration& front_;
  Authenticator& authenticator_;
  AccountHelpers& helpers_;
  AccountRecorder record_;
};

}  // namespace bulkhead::serve

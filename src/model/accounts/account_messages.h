#pragma once

#include <array>
#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "lib/base/text.h"
#include "model/accounts/account_view.h"
#include "model/oauth/oauth_records.h"

// What the front of `serve` says to an account helper, which answers one request and ends. No answer holds a
// stored credential.
namespace bulkhead::accounts {

// These two sign a browser in at auth.issuer. There is no user yet, and nothing is stored for a stranger: the
// browser keeps the attempt in a cookie.
struct BeginSignIn {
  Strings scopes;
};
struct FinishSignIn {
  std::string state;
  std::string verifier;
  auth::AuthorizationResponse response;
};

// The front has checked the browser's token. A user has one visit for each entry, which replaces any other.
struct OpenVisit {};

struct ListAccounts {
  Strings servers;
};
struct ShowAccount {};
struct SetSecrets {
  std::map<std::string, std::string> values;  // An empty one keeps what is stored.
  std::string terms;                          // From a browser: those of the view that it was shown.
};
struct ForgetAccount {};
struct BeginLogin {};
struct FinishLogin {
  auth::AuthorizationResponse response;
};

struct AccountRequest {
  static constexpr size_t kLargestEncoding = 160 << 10;

  std::string server;
  std::string user;
  std::optional<std::string> visit;  // A browser's secret. Unset if the front has checked the user's token.
  std::variant<BeginSignIn, FinishSignIn, OpenVisit, ListAccounts, ShowAccount, SetSecrets, ForgetAccount,
               BeginLogin, FinishLogin>
      action;

  bool within_bounds() const { return is_utf8(user); }
};

enum class Objection { no_such_page, not_signed_in, bad_request, busy, failed };
constexpr auto spellings(Objection) {
  return std::to_array<std::string_view>({"no_such_page", "not_signed_in", "bad_request", "busy", "failed"});
}

struct Declined {
  Objection objection = Objection::failed;
  std::string reason;  // For the user.
};
struct SignInStarted {
  std::string url;
  std::string state;
  std::string verifier;
};
struct SignedIn {
  std::string token;  // For `serve` itself, as any client would bring one.
};
struct VisitOpened {
  std::string secret;
};
struct LoginStarted {
  std::string url;
};

using AccountAnswer = std::variant<Declined, SignInStarted, SignedIn, VisitOpened, LoginStarted, AccountView,
                                   std::vector<AccountView>>;

}  // namespace bulkhead::accounts

#include "host/oauth/keeper.h"

#include <utility>

#include "host/oauth/login.h"
#include "host/oauth/token_requests.h"

namespace bulkhead::auth {
namespace {

using remote::Access;
using remote::TokenQuestion;

bool is_before(int64_t moment) { return moment == 0 || unix_milliseconds() < moment; }

bool is_untried(const Login& login, const TokenQuestion& question) {
  return !login.access_token.empty() && login.access_token != question.refused;
}

bool lacks_scope(const TokenQuestion& question) {
  return question.challenge && question.challenge->lacks_scope();
}

void note_challenge(Login& login, Challenge challenge) {
  if (login.wanted) challenge.scopes = merge_scopes(login.wanted->scopes, challenge.scopes);
  login.wanted = std::move(challenge);
}

Result<> refresh_login(const OAuthHttp& http, Login& login) {
  const auto refreshed =
      request_tokens(http, login, {{"grant_type", "refresh_token"}, {"refresh_token", login.refresh_token}});
  if (refreshed) return {};
  if (!refreshed.error().grant_rejected) return Failure(refreshed.error());
  login.refresh_token.clear();
  return {};
}

Result<> renew_login(const OAuthHttp& http, Login& login, const TokenQuestion& question) {
  const RemoteServer& server = http.server();
  if (!server.uses_client_credentials()) {
    // A refresh cannot add a scope.
    return login.refresh_token.empty() || lacks_scope(question) ? Result<>() : refresh_login(http, login);
  }
  if (lacks_scope(question) && !server.oauth.scopes.empty()) return {};
  const std::optional<Challenge> challenge = login.wanted;
  login = TRY(log_in_as_client(http, challenge, login, {}));
  login.wanted = challenge;
  return {};
}

}  // namespace

Result<Access> obtain_access(const OAuthHttp& http, const store::File& file, const TokenQuestion& question) {
  const JsonObject unlocked = TRY(store::read(file));
  Login login = login_from_json(unlocked);
  const auto is_good = [&] { return is_untried(login, question) && is_before(login.renew_at); };
  if (!question.challenge && login.access_token.empty()) return Access{};

  Result<> renewed;
  if (!is_good()) {
    TRY(store::update(file, [&](JsonObject& stored) -> Result<> {
      login = login_from_json(stored);
      if (is_good()) return {};
      if (question.challenge) note_challenge(login, *question.challenge);
      renewed = renew_login(http, login, question);
      write_login(login, stored);
      return {};
    }));
  }
  if (is_good()) return Access{login.access_token, login.renew_at};
  // A renewal ahead of time failed, but the old token has not expired yet.
  if (is_untried(login, question) && is_before(login.expires_at))
    return Access{login.access_token, login.expires_at};
  TRY(std::move(renewed));
  // Once a login has worked, another is the thing to try.
  if (question.challenge && login.issuer.empty())
    return Access{.obstacle = obstacle_to_login(http, *question.challenge)};
  return Access{};
}

Result<> answer_token_questions(const ipc::Channel& bridge, const OAuthHttp& http, const store::File& file) {
  for (;;) {
    const TokenQuestion question = TRY(bridge.receive<TokenQuestion>());
    TRY(bridge.send<Result<Access>>(obtain_access(http, file, question)));
  }
}

}  // namespace bulkhead::auth

#include "host/oauth/keeper.h"

#include "host/oauth/token_requests.h"

namespace bulkhead::auth {
namespace {

bool is_before(int64_t moment) { return moment == 0 || unix_milliseconds() < moment; }

bool is_untried(const Login& login, const TokenQuestion& question) {
  return !login.access_token.empty() && login.access_token != question.refused;
}

bool lacks_scope(const TokenQuestion& question) {
  return question.challenge && question.challenge->error == "insufficient_scope";
}

void note_challenge(Login& login, Challenge challenge) {
  if (login.wanted) challenge.scopes = merge_scopes(login.wanted->scopes, challenge.scopes);
  login.wanted = std::move(challenge);
}

Result<> refresh_login(const Web& web, Login& login) {
  Result<> refreshed =
      request_tokens(web, login, {{"grant_type", "refresh_token"}, {"refresh_token", login.refresh_token}});
  if (refreshed || refreshed.error().code != EKEYREJECTED) return refreshed;
  login.refresh_token.clear();
  return {};
}

Result<> renew_login(const Web& web, Login& login, const TokenQuestion& question) {
  const Site& site = web.site();
  if (!site.uses_client_credentials()) {
    // A refresh cannot add a scope.
    return login.refresh_token.empty() || lacks_scope(question) ? Result<>() : refresh_login(web, login);
  }
  if (lacks_scope(question) && !site.oauth.scopes.empty()) return {};
  const std::optional<Challenge> challenge = login.wanted;
  login = TRY(log_in_as_client(web, challenge, login, {}));
  login.wanted = challenge;
  return {};
}

}  // namespace

Result<Access> obtain_access(const Web& web, const store::File& file, const TokenQuestion& question) {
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
      renewed = renew_login(web, login, question);
      write_login(login, stored);
      return {};
    }));
  }
  if (is_good()) return Access{login.access_token, login.renew_at};
  // An early renewal that failed costs nothing while the token lasts.
  if (is_untried(login, question) && is_before(login.expires_at))
    return Access{login.access_token, login.expires_at};
  TRY(std::move(renewed));
  return Access{};
}

void answer_token_questions(const ipc::Channel& channel, const Web& web, const store::File& file) {
  while (const auto letter = channel.receive_json()) {
    TokenQuestion question{.refused = string_member(letter->body, "refused")};
    if (const Json& challenge = member(letter->body, "challenge"); challenge.is_object()) {
      question.challenge = challenge_from_json(challenge);
    }
    const Result<Access> access = obtain_access(web, file, question);
    const JsonObject answer = access ? JsonObject{{"token", access->token}, {"renew_at", access->renew_at}}
                                     : JsonObject{{"error", visible(access.error().message)}};
    if (!channel.send_json(answer)) return;
  }
}

Result<Access> ask_keeper(const ipc::Channel& channel, const TokenQuestion& question) {
  JsonObject letter{{"refused", question.refused}};
  if (question.challenge) letter["challenge"] = challenge_to_json(*question.challenge);
  TRY(channel.send_json(letter));
  const ipc::Channel::Letter answer = TRY(channel.receive_json());
  if (const std::string error = string_member(answer.body, "error"); !error.empty()) return fail("{}", error);
  return Access{string_member(answer.body, "token"), integer_member(answer.body, "renew_at")};
}

}  // namespace bulkhead::auth

#include "host/accounts/account_helper.h"

#include <sys/prctl.h>

#include <algorithm>
#include <chrono>
#include <optional>
#include <utility>

#include "host/accounts/browser_sign_in.h"
#include "host/accounts/user_accounts.h"
#include "host/oauth/code_flow.h"
#include "host/oauth/discovery.h"
#include "host/policy_file/load.h"
#include "host/secrets/account.h"
#include "lib/base/hash.h"
#include "lib/ipc/wire.h"
#include "model/accounts/account_messages.h"
#include "model/policy/coverage.h"
#include "model/policy/parse_policy.h"

namespace bulkhead::accounts {
namespace {

// An error is for the operator's eyes. What the user may read is a Declined.
class Helper {
 public:
  Helper(const AccountRequest& request, const policy::Policy& policy, const policy::ServeSettings& settings,
         const Strings& served, const Caller& caller, const auth::Spawner& spawner)
      : request_(request),
        policy_(policy),
        settings_(settings),
        served_(served),
        caller_(caller),
        spawner_(spawner) {}

  Result<AccountAnswer> answer() {
    entry_ = personal_entry(request_.server);
    if (entry_ == nullptr && !is<ListAccounts>())
      return Declined{Objection::no_such_page, "This server takes no credentials of yours."};
    if (!is<BeginSignIn>() && !is<FinishSignIn>() && !TRY(is_authentic()))
      return Declined{Objection::not_signed_in, "This page has expired, and nothing was changed."};
    return std::visit([this](const auto& action) { return perform(action); }, request_.action);
  }

 private:
  template <typename Action>
  bool is() const {
    return std::holds_alternative<Action>(request_.action);
  }

  const policy::Entry* personal_entry(const std::string& name) const {
    const policy::Entry* entry = policy::lists(served_, name) ? policy::listed_entry(policy_, name) : nullptr;
    return entry != nullptr && secrets::has_per_user_credentials(*entry) ? entry : nullptr;
  }

  store::File visit_file() const { return account_.visit_file(entry_->name); }

  std::string login_binding() const {
    const store::File file = account_.login_file(*entry_);
    return file.is_shared() ? file.name : file.path;
  }

  Result<bool> is_authentic() const {
    if (request_.user.empty()) return false;
    if (!request_.visit) return true;
    if (is<OpenVisit>() || is<ListAccounts>()) return false;
    const Json visit = TRY(store::read(visit_file()));
    return unix_milliseconds() < integer_member(visit, "expires_at") &&
           equal_in_constant_time(to_hex(sha256(*request_.visit)), string_member(visit, "digest"));
  }

  BrowserSignIn sign_in() const {
    return {policy_.accounts, settings_.auth.issuer, request_.server, caller_, spawner_};
  }

  Result<AccountAnswer> perform(const BeginSignIn& action) const {
    auto started = sign_in().begin(action);
    if (started) return *std::move(started);
    return fail("cannot sign a browser in for {}; these keys go under [accounts]: {}", entry_->name,
                started.error().message);
  }

  Result<AccountAnswer> perform(const FinishSignIn& action) const {
    auto signed_in = sign_in().finish(action);
    if (signed_in) return *std::move(signed_in);
    say("a browser was not signed in for {}: {}", entry_->name, signed_in.error().message);
    return Declined{Objection::not_signed_in, "The sign-in did not succeed."};
  }

  Result<AccountAnswer> perform(const OpenVisit& /*action*/) const {
    const std::string secret = to_base64url(random_bytes(32));
    TRY(store::update(visit_file(), [&](JsonObject& visit) -> Result<> {
      visit["digest"] = to_hex(sha256(secret));
      visit["expires_at"] = unix_milliseconds() + static_cast<int64_t>(settings_.limits.state_seconds) * 1000;
      visit.erase("pending");
      return {};
    }));
    return VisitOpened{secret};
  }

  Result<AccountAnswer> perform(const ListAccounts& action) const {
    std::vector<AccountView> views;
    for (const std::string& name : served_) {
      const policy::Entry* entry = personal_entry(name);
      if (entry != nullptr && policy::lists(action.servers, name))
        views.push_back(TRY(view_of(*entry, caller_)));
    }
    return views;
  }

  Result<AccountAnswer> perform(const ShowAccount& /*action*/) const {
    return TRY(view_of(*entry_, caller_));
  }

  Result<AccountAnswer> perform(const SetSecrets& action) const {
    if (request_.visit && action.terms != TRY(view_of(*entry_, caller_)).terms()) {
      return Declined{Objection::bad_request,
                      "Nothing was stored: where it is sent has changed since this page was shown."};
    }
    secrets::Values values;
    for (const auto& [name, given] : action.values) {
      const auto secret = std::ranges::find(entry_->secrets, name, &policy::Secret::name);
      // Not quoted, since it may be a value in the wrong place.
      if (secret == entry_->secrets.end() || !secret->is_per_user())
        return Declined{Objection::bad_request,
                        "Nothing was stored: the server has no such secret of yours. GET lists the names."};
      const auto value = given.empty() ? given : secrets::check_value(*entry_, *secret, given);
      if (!value) {
        return Declined{Objection::bad_request,
                        fmt::format("Nothing was stored. {}: {}.", name, value.error().message)};
      }
      values[name] = *value;
    }
    TRY(account_.set(*entry_, values));
    return perform(ShowAccount{});
  }

  Result<AccountAnswer> perform(const ForgetAccount& /*action*/) const {
    TRY(disconnect(policy_, *entry_, caller_, spawner_));
    return perform(ShowAccount{});
  }

  // Runs one step of the login at the entry's own authorization server. Empty if it succeeded.
  Result<std::optional<Declined>> upstream(
      const std::function<Result<>(const auth::OAuthHttp&)>& step) const {
    if (!request_.visit || !entry_->has_per_user_login())
      return Declined{Objection::bad_request, "This server has no login of yours."};
    const policy::Entry admitted = TRY(admitted_remote(policy_, *entry_, caller_));
    std::optional<Declined> declined;
    const Result<> done = with_oauth(admitted, caller_, spawner_, [&](const auth::OAuthHttp& http) {
      declined.emplace();
      return step(http);
    });
    if (done) return std::nullopt;
    if (!declined) return Failure(done.error());  // It is about the operator's secrets or settings.
    say("a user's login to {} failed: {}", entry_->name, done.error().message);
    return Declined{Objection::bad_request, "The sign-in did not succeed: " + done.error().message};
  }

  // The server chooses the issuer and the scopes. Most issuers ignore `resource`, so from ours it could get a
  // token with which it is this user to all of `serve`.
  Result<> check_issuer_is_not_ours(std::string_view issuer) const {
    const auto is_same = [&](const std::string& ours) { return auth::is_same_issuer(ours, issuer); };
    const bool is_ours =
        is_same(settings_.auth.issuer) || std::ranges::any_of(settings_.auth.issuer_aliases, is_same);
    if (!is_ours || !entry_->remote()->oauth.issuer.empty()) return {};
    return fail("{} asks for a token from auth.issuer. If it may have one, the operator can set oauth.issuer",
                entry_->name);
  }

  Result<AccountAnswer> perform(const BeginLogin& /*action*/) const {
    auth::Authorization attempt;
    const auto declined = TRY(upstream([&](const auth::OAuthHttp& http) -> Result<> {
      const JsonObject previous = TRY(store::read(account_.login_file(*entry_)));
      attempt = TRY(auth::begin_authorization(http, auth::login_from_json(previous),
                                              login_callback_url(caller_.served_at, entry_->name)));
      return check_issuer_is_not_ours(attempt.pending.login.issuer);
    }));
    if (declined) return *declined;
    TRY(store::update(visit_file(), [&](JsonObject& visit) -> Result<> {
      // Another browser may have replaced the visit meanwhile.
      if (string_member(visit, "digest") != to_hex(sha256(*request_.visit)))
        return fail("the visit has ended");
      visit["pending"] = auth::pending_to_json(attempt.pending);
      visit["pending_for"] = login_binding();
      return {};
    }));
    return LoginStarted{attempt.url};
  }

  // Takes the attempt out of the visit, if `state` is its own and the entry has not been edited since.
  Result<std::optional<auth::PendingLogin>> take_pending(const std::string& state) const {
    std::optional<auth::PendingLogin> taken;
    TRY(store::update(visit_file(), [&](JsonObject& visit) -> Result<> {
      const Json whole = visit;
      auth::PendingLogin pending = auth::pending_from_json(object_member(whole, "pending"));
      if (pending.state.empty() || !equal_in_constant_time(pending.state, state)) return {};
      if (string_member(whole, "pending_for") == login_binding()) taken = std::move(pending);
      visit.erase("pending");
      return {};
    }));
    return taken;
  }

  Result<AccountAnswer> perform(const FinishLogin& action) const {
    const auto pending =
        entry_->has_per_user_login() ? TRY(take_pending(action.response.state)) : std::nullopt;
    if (!pending) return Declined{Objection::not_signed_in, "This browser did not start that sign-in."};
    auth::Login login;
    const auto declined = TRY(upstream([&](const auth::OAuthHttp& http) -> Result<> {
      login = TRY(auth::finish_authorization(http, *pending, action.response));
      return {};
    }));
    if (declined) return *declined;
    TRY(store::update(account_.login_file(*entry_), [&](JsonObject& stored) -> Result<> {
      TRY(auth::keep_sign_in_id(stored));
      auth::write_login(login, stored);
      return {};
    }));
    return perform(ShowAccount{});
  }

  const AccountRequest& request_;
  const policy::Policy& policy_;
  const policy::ServeSettings& settings_;
  const Strings& served_;
  const Caller& caller_;
  const auth::Spawner& spawner_;
  const secrets::Account account_{caller_};
  const policy::Entry* entry_ = nullptr;
};

}  // namespace

Result<> run_account_helper(int input, int output, const policy::ServeSettings& settings,
                            const Strings& served, Caller caller) {
  ::prctl(PR_SET_NAME, "bulkhead-acct");
  // Before the request is read, so that no fetcher has a credential in its memory.
  const auth::Spawner spawner = TRY(auth::Spawner::start());
  ::prctl(PR_SET_DUMPABLE, 0);
  const std::string bytes = TRY(read_all(input, AccountRequest::kLargestEncoding));
  const AccountRequest request = TRY(ipc::decode<AccountRequest>(bytes));
  caller.served_user = request.user;
  const policy::Policy policy = TRY(policy::load(caller));
  const AccountAnswer answer = TRY(Helper(request, policy, settings, served, caller, spawner).answer());
  return write_all(output, ipc::encode<AccountAnswer>(answer).bytes);
}

}  // namespace bulkhead::accounts

#include "cli/secret_users.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "cli/terminal.h"
#include "host/accounts/user_accounts.h"
#include "host/secrets/account.h"
#include "lib/json/json.h"

namespace bulkhead::cli {
namespace {

struct UserSecret {
  const policy::Entry* entry;
  const policy::Secret* secret;
};

// Each entry has a copy of its own.
Result<std::vector<UserSecret>> user_secrets_named(const policy::Policy& policy, const std::string& name) {
  std::vector<UserSecret> found;
  for (const policy::Entry& entry : policy.servers) {
    for (const policy::Secret& secret : entry.secrets) {
      if (secret.from == "user:" + name) found.push_back({&entry, &secret});
    }
  }
  if (found.empty()) return fail_usage("no entry of the policy has a secret with from = \"user:{}\"", name);
  return found;
}

}  // namespace

Result<int> list_user_secrets(const policy::Policy& policy, const Caller& user, bool as_json) {
  JsonArray items;
  std::vector<Strings> rows{{"ENTRY", "NAME", "STATE", "UPDATED"}};
  for (const policy::Entry& entry : policy.servers) {
    if (!secrets::has_per_user_credentials(entry)) continue;
    const accounts::AccountView view = TRY(accounts::view_of(entry, user));
    const auto add = [&](std::string_view kind, const std::string& name, accounts::Supplied state,
                         const std::string& updated) {
      items.push_back(JsonObject{{"entry", entry.name},
                                 {"kind", kind},
                                 {"name", name},
                                 {"state", spelling(state)},
                                 {"updated", updated.empty() ? Json() : Json(updated)}});
      rows.push_back({entry.name, name.empty() ? "(login)" : visible(name), std::string(spelling(state)),
                      visible(updated)});
    };
    for (const accounts::SecretView& secret : view.secrets) {
      const std::string& from = std::ranges::find(entry.secrets, secret.name, &policy::Secret::name)->from;
      add("secret", from.substr(from.find(':') + 1), secret.state, secret.updated);
    }
    if (view.login) add("login", "", *view.login, "");
  }
  if (as_json) {
    fmt::print(
        "{}", to_pretty_json(JsonObject{{"version", 1}, {"user", user.served_user}, {"credentials", items}}));
  } else {
    fmt::print("{}", items.empty() ? "No entry has from = \"user:NAME\" or login = \"user\".\n"
                                   : format_table(rows));
  }
  return 0;
}

Result<int> set_user_secret(const policy::Policy& policy, const Caller& user, const std::string& name,
                            const std::function<Result<std::string>()>& read_value) {
  const auto uses = TRY(user_secrets_named(policy, name));
  const std::string typed = TRY(read_value());
  Strings values;
  for (const auto& [entry, secret] : uses)
    values.push_back(TRY(secrets::check_value(*entry, *secret, typed)));
  for (size_t i = 0; i < uses.size(); ++i) {
    TRY(secrets::Account(user).set(*uses[i].entry, {{uses[i].secret->name, values[i]}}));
    fmt::print("Stored {} for {}, as {} of {}.\n", name, visible(user.served_user), uses[i].secret->name,
               uses[i].entry->name);
  }
  return 0;
}

Result<int> remove_user_secret(const policy::Policy& policy, const Caller& user, const std::string& name) {
  bool removed = false;
  for (const auto& [entry, secret] : TRY(user_secrets_named(policy, name)))
    removed |= TRY(secrets::Account(user).remove(*entry, secret->name));
  if (!removed) return fail("{} has no secret {}", visible(user.served_user), name);
  fmt::print("Removed {} for {}.\n", name, visible(user.served_user));
  return 0;
}

Result<int> remove_user(const policy::Policy& policy, const Caller& user) {
  const auth::Spawner spawner = TRY(auth::Spawner::start());
  const secrets::Account account(user);
  // A mistyped name must not pass for a user who has been removed.
  if (TRY(account.is_empty())) return fail("nothing is stored for {}", visible(user.served_user));
  for (const policy::Entry& entry : policy.servers) {
    if (entry.has_per_user_login()) TRY(accounts::disconnect(policy, entry, user, spawner));
  }
  TRY(account.forget_all());
  fmt::print("Removed all the secrets and logins of {}.\n", visible(user.served_user));
  return 0;
}

}  // namespace bulkhead::cli

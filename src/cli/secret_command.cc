#include <poll.h>
#include <termios.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <optional>

#include "cli/command.h"
#include "cli/secret_users.h"
#include "cli/secret_uses.h"
#include "cli/swap_offers.h"
#include "cli/terminal.h"
#include "host/accounts/user_accounts.h"
#include "host/policy_file/load.h"
#include "host/secrets/sources.h"
#include "host/secrets/store.h"
#include "lib/base/event_loop.h"
#include "lib/base/files.h"
#include "lib/json/json.h"

namespace bulkhead::cli {
namespace {

// In raw mode, because a terminal's own line editing cuts a long token short.
Result<std::string> secret_read_keys(const termios& keys, int signals) {
  for (std::string typed;;) {
    std::array<pollfd, 2> watched{{{STDIN_FILENO, POLLIN, 0}, {signals, POLLIN, 0}}};
    char key = 0;
    if (::poll(watched.data(), watched.size(), -1) < 0 || watched[1].revents != 0 ||
        ::read(STDIN_FILENO, &key, 1) != 1)
      return fail("interrupted; nothing was stored");
    const auto code = static_cast<cc_t>(key);
    if (key == '\n' || key == '\r' || code == keys.c_cc[VEOF]) return typed;
    if (code == keys.c_cc[VKILL]) {
      typed.clear();
    } else if (code != keys.c_cc[VERASE]) {
      typed += key;
    } else {
      while (!typed.empty() && (typed.back() & 0xc0) == 0x80) typed.pop_back();
      if (!typed.empty()) typed.pop_back();
    }
  }
}

Result<std::string> secret_read_value(std::string_view name) {
  termios before{};
  if (::tcgetattr(STDIN_FILENO, &before) != 0) return read_all(STDIN_FILENO, secrets::kValueLimit + 2);

  const Fd signals = TRY(catch_signals({SIGINT, SIGTERM, SIGQUIT, SIGTSTP}));
  termios silent = before;
  silent.c_lflag &= ~static_cast<tcflag_t>(ECHO | ICANON);
  silent.c_cc[VMIN] = 1;
  if (::tcsetattr(STDIN_FILENO, TCSAFLUSH, &silent) != 0) return fail_errno("turn off the terminal's echo");
  fmt::print(stderr, "Value of {} (not shown): ", name);
  auto typed = secret_read_keys(before, signals.get());
  // Flushing keeps the further lines of a paste from the shell.
  ::tcsetattr(STDIN_FILENO, TCSAFLUSH, &before);
  fmt::print(stderr, "\n");
  return typed;
}

// Empty if the policy cannot be read, which must not keep the user from the store.
using KnownPolicy = std::optional<policy::Policy>;

KnownPolicy secret_policy(const Caller& caller) {
  if (!path_exists(caller.policy_file)) return policy::Policy{};
  auto policy = policy::load(caller);
  if (!policy) say("cannot tell what uses a secret: {}", policy.error().message);
  return policy ? KnownPolicy(*std::move(policy)) : std::nullopt;
}

Result<int> secret_set(const secrets::Store& store, const std::string& name, const KnownPolicy& policy) {
  std::string typed = TRY(secret_read_value(name));
  const std::string value = TRY(secrets::clean_value(std::move(typed)));
  TRY(store.set(name, value));
  if (const Strings users = policy ? entries_using(*policy, name) : Strings(); !users.empty()) {
    fmt::print("Stored {}, which is used by {}.\n", name, join(users, ", "));
    return 0;
  }
  fmt::print("Stored {0}{1}. In a policy: from = \"store:{0}\"\n", name,
             policy ? ", but nothing uses it" : "");
  for (const auto& line : policy ? advice_on_unused(*policy, name) : Strings()) fmt::print("{}\n", line);
  return 0;
}

Result<int> secret_remove(const secrets::Store& store, const std::string& name, const KnownPolicy& policy) {
  const bool removed = TRY(store.remove(name));
  if (!removed) return fail("no secret is stored as {}; `bulkhead secret list` shows the names", name);
  fmt::print("Removed {}.\n", name);
  if (const Strings users = policy ? entries_using(*policy, name) : Strings(); !users.empty())
    fmt::print("{} will not start until it is set again.\n", join(users, ", "));
  return 0;
}

Result<int> secret_list(const secrets::Store& store, const KnownPolicy& policy, bool as_json) {
  const auto listed = TRY(store.list());
  JsonArray items;
  std::vector<Strings> rows{{"NAME", "UPDATED", "USED BY"}};
  for (const auto& [name, updated] : listed) {
    const Strings users = policy ? entries_using(*policy, name) : Strings();
    items.push_back(JsonObject{
        {"name", name}, {"updated", updated}, {"used_by", policy ? Json(to_json_array(users)) : Json()}});
    rows.push_back({visible(name), visible(updated),
                    !policy         ? "unknown"
                    : users.empty() ? "nothing"
                                    : join(users, ", ")});
  }
  if (as_json) {
    fmt::print("{}", to_pretty_json(JsonObject{{"version", 1}, {"secrets", items}}));
  } else {
    fmt::print("{}", listed.empty() ? "No secrets are stored. Add one with `bulkhead secret set NAME`.\n"
                                    : format_table(rows));
  }
  return 0;
}

// `name` is empty for `list`, and with --all.
Result<int> secret_run_for_user(const std::string& action, const std::string& name,
                                const Arguments& arguments, const Caller& caller) {
  const policy::Policy policy = TRY(policy::load(caller));
  const Caller user = TRY(accounts::as_user(caller, policy, arguments.value("user")));
  if (action == "list") return list_user_secrets(policy, user, arguments.has("json"));
  if (action == "set") return set_user_secret(policy, user, name, [&] { return secret_read_value(name); });
  return name.empty() ? remove_user(policy, user) : remove_user_secret(policy, user, name);
}

Result<int> secret_run(const Arguments& arguments, const Caller& caller) {
  const Strings& words = arguments.operands;
  const secrets::Store store(caller.folders);
  const std::string action = words.empty() ? "list" : words[0] == "rm" ? "remove" : words[0];
  const bool for_user = arguments.has("user");
  if (arguments.has("all")) {
    if (action != "remove" || words.size() != 1 || !for_user)
      return fail_usage("write `bulkhead secret remove --all --user SUBJECT`");
    return secret_run_for_user(action, "", arguments, caller);
  }
  if (action == "list" && words.size() <= 1) {
    return for_user ? secret_run_for_user(action, "", arguments, caller)
                    : secret_list(store, secret_policy(caller), arguments.has("json"));
  }
  if (action == "swap" && words.size() == 2 && !for_user) return run_secret_swap(words[1], arguments, caller);
  if (action == "set" && words.size() > 2)
    return fail_usage("give the value on stdin or at the prompt: other processes can read a command line");
  if ((action != "set" && action != "remove") || words.size() != 2)
    return fail_usage(
        "write `bulkhead secret set NAME`, `bulkhead secret list`, `bulkhead secret remove NAME` or "
        "`bulkhead secret swap ENTRY`");
  TRY(secrets::check_store_name(words[1]));
  if (for_user) return secret_run_for_user(action, words[1], arguments, caller);
  const KnownPolicy policy = secret_policy(caller);
  return action == "set" ? secret_set(store, words[1], policy) : secret_remove(store, words[1], policy);
}

}  // namespace

Command secret_command() {
  return {.name = "secret",
          .summary = "Store, list or remove credentials for from = \"store:NAME\"",
          .operands = "set NAME | list | remove NAME | swap ENTRY",
          // So that a value typed as an operand is refused here, without being quoted.
          .most_operands = kAnyNumber,
          .options = {kYesOption,
                      kJsonOption,
                      {"user", "SUBJECT", "Act on the credentials of this user of serve"},
                      {"all", "", "With remove and --user: all their secrets and logins"}},
          .examples = {"bulkhead secret set GITHUB_TOKEN", "gh auth token | bulkhead secret set GITHUB_TOKEN",
                       "bulkhead secret list", "bulkhead secret remove GITHUB_TOKEN",
                       "bulkhead secret swap tracker", "bulkhead secret remove --all --user alice"},
          .run = secret_run};
}

}  // namespace bulkhead::cli

#include <poll.h>
#include <termios.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "cli/command.h"
#include "cli/terminal.h"
#include "host/secrets/sources.h"
#include "host/secrets/store.h"
#include "lib/base/event_loop.h"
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

Result<int> secret_set(const secrets::Store& store, const std::string& name) {
  std::string typed = TRY(secret_read_value(name));
  const std::string value = TRY(secrets::clean_value(std::move(typed)));
  TRY(store.set(name, value));
  fmt::print("Stored {0}. In a policy: from = \"store:{0}\"\n", name);
  return 0;
}

Result<int> secret_remove(const secrets::Store& store, const std::string& name) {
  const bool removed = TRY(store.remove(name));
  if (!removed) return fail("no secret is stored as {}; `bulkhead secret list` shows the names", name);
  fmt::print("Removed {}.\n", name);
  return 0;
}

Result<int> secret_list(const secrets::Store& store, bool as_json) {
  const auto listed = TRY(store.list());
  JsonArray items;
  std::vector<Strings> rows{{"NAME", "UPDATED"}};
  for (const auto& [name, updated] : listed) {
    items.push_back(JsonObject{{"name", name}, {"updated", updated}});
    rows.push_back({visible(name), visible(updated)});
  }
  if (as_json) {
    fmt::print("{}", to_pretty_json(JsonObject{{"version", 1}, {"secrets", items}}));
  } else {
    fmt::print("{}", listed.empty() ? "No secrets are stored. Add one with `bulkhead secret set NAME`.\n"
                                    : format_table(rows));
  }
  return 0;
}

Result<int> secret_run(const Arguments& arguments, const Caller& caller) {
  const Strings& words = arguments.operands;
  const secrets::Store store(caller.folders);
  const std::string action = words.empty() ? "list" : words[0];
  if (action == "list" && words.size() <= 1) return secret_list(store, arguments.has("json"));
  if (action == "set" && words.size() > 2)
    return fail_usage("give the value on stdin or at the prompt: other processes can read a command line");
  if ((action != "set" && action != "remove") || words.size() != 2)
    return fail_usage(
        "write `bulkhead secret set NAME`, `bulkhead secret list` or `bulkhead secret remove NAME`");
  TRY(secrets::check_store_name(words[1]));
  return action == "set" ? secret_set(store, words[1]) : secret_remove(store, words[1]);
}

}  // namespace

Command secret_command() {
  return {.name = "secret",
          .summary = "Store, list or remove credentials for from = \"store:NAME\"",
          .operands = "set NAME | list | remove NAME",
          // So that a value typed as an operand is refused here, without being quoted.
          .most_operands = kAnyNumber,
          .options = {kJsonOption},
          .examples = {"bulkhead secret set GITHUB_TOKEN", "gh auth token | bulkhead secret set GITHUB_TOKEN",
                       "bulkhead secret list", "bulkhead secret remove GITHUB_TOKEN"},
          .run = secret_run};
}

}  // namespace bulkhead::cli

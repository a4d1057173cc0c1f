#include <algorithm>
#include <initializer_list>
#include <optional>
#include <utility>

#include "lib/net/network_settings.h"
#include "lib/net/url.h"
#include "model/policy/account_checks.h"
#include "model/policy/agent_tables.h"
#include "model/policy/aws_keys.h"
#include "model/policy/coverage.h"
#include "model/policy/entry_proxy.h"
#include "model/policy/key_checks.h"
#include "model/policy/read_entry.h"

namespace bulkhead::policy {
namespace {

void refuse_any(Table& table, std::initializer_list<std::string_view> keys, std::string_view complaint) {
  for (const auto key : keys) {
    if (table.has(key)) table.refuse(key, complaint);
  }
}

const Secret* secret_named(const Entry& entry, std::string_view name) {
  const auto found = std::ranges::find(entry.secrets, name, &Secret::name);
  return found == entry.secrets.end() ? nullptr : &*found;
}

bool reaches(const Entry& entry, const std::string& host) {
  return covers_host(entry.hosts, host) || covers_host(entry.private_hosts, host);
}

// The NAME of each ${KIND:NAME}.
Strings references(std::string_view text, std::string_view kind) {
  const std::string opening = fmt::format("${{{}:", kind);
  Strings names;
  for (size_t at = 0; (at = text.find(opening, at)) != std::string_view::npos;) {
    at += opening.size();
    names.emplace_back(text.substr(at, text.find('}', at) - at));
  }
  return names;
}

void check_references(const Entry& entry, Table& table, std::string_view key, std::string_view text) {
  for (const auto& name : references(text, "secret")) {
    if (secret_named(entry, name) == nullptr)
      table.refuse(key, "uses a ${secret:NAME} that `secrets` does not define");
  }
  if (key != "env" && !lists_all(entry.pass_env, references(text, "env"))) {
    table.refuse(key, "uses an ${env:NAME} that `pass_env` does not list");
  }
}

void check_remote(const Entry& entry, Table& table) {
  refuse_any(table,
             {"cwd", "read", "write", "hide", "protect", "unprotect", "sockets", "exec", "fresh", "isolation",
              "network", "container_allow", "display", "listen", "on_refusal", "install_hosts", "undo"},
             "has no effect on a `url` entry, which starts no process; remove it");
  for (const auto& [name, value] : entry.env) {
    if (net::names_proxy(name) || net::names_proxy_bypass(name) || net::names_ca(name)) continue;
    table.refuse("env",
                 "has no effect on a `url` entry, but for its proxy and CA variables; remove the others");
  }
  const auto url = net::parse_url(entry.remote()->url);
  if (!entry.remote()->url.contains("${") && (!url || !url->userinfo.empty())) {
    table.refuse("url",
                 "must be an https:// or http:// URL with no user or password; put credentials in `secrets`");
  }
  Table oauth = table.table("oauth");
  for (const auto& [key, name] : {std::pair{"client_secret", entry.remote()->oauth.client_secret},
                                  {"private_key", entry.remote()->oauth.private_key}}) {
    if (!name.empty() && secret_named(entry, name) == nullptr) {
      oauth.refuse(key, "must be the name of one of the entry's `secrets`, never the credential itself");
    }
  }
  if (entry.remote()->oauth.grant == "client_credentials" &&
      (entry.remote()->oauth.client_id.empty() ||
       (entry.remote()->oauth.client_secret.empty() && entry.remote()->oauth.private_key.empty()))) {
    oauth.refuse("grant", "needs a client_id, and a client_secret or private_key");
  }
}

bool filters_network(const Entry& entry) {
  return entry.network == Network::filtered && entry.has_namespaces();
}

void check_local(const Entry& entry, Table& table) {
  refuse_any(table, {"transport", "headers", "oauth", "login"}, "is for `url` entries; remove it");
  const bool needs_command = !entry.is_agent() || table.has("command");
  if (needs_command && (entry.command().empty() || entry.command()[0].empty()))
    table.refuse("command", "must name a program");
  if (entry.container() == nullptr) {
    refuse_any(table, {"container_allow"}, R"(needs isolation = "container")");
  }
  if (entry.container() != nullptr) {
    refuse_any(table, {"on_refusal", "undo"},
               "has no effect on a container, which its engine confines; remove it");
  }
  if (entry.fresh && !entry.listen.empty()) {
    table.refuse("listen", "contradicts fresh = true, which runs several sandboxes at once; keep one");
  }
  if (filters_network(entry)) return;
  if (!entry.listen.empty()) {
    table.refuse("listen", "has no effect where bulkhead does not filter the network; remove it");
  }
  for (const auto& [key, hosts] :
       {std::pair{"hosts", &entry.hosts}, {"private_hosts", &entry.private_hosts}}) {
    if (hosts->empty()) continue;
    table.refuse(key, entry.network == Network::unfiltered
                          ? R"(contradicts network = "unfiltered", which reaches every host; remove one)"
                          : fmt::format(R"(cannot be enforced with isolation = "{}"; remove one of the two, )"
                                        R"(and set network = "unfiltered" if it may reach every host)",
                                        isolation_name(entry.backend)));
  }
}

void check_secret(const Entry& entry, const Secret& secret, Table table) {
  if (entry.env.contains(secret.name) || lists(entry.pass_env, secret.name)) {
    table.refuse("", "is also in `env` or `pass_env`; keep one");
  }
  if (secret.optional && !secret.from.starts_with("env:"))
    table.refuse("optional", R"(is for from = "env:NAME"; remove it)");
  if (secret.optional && secret.require_placeholder.value_or(false))
    table.refuse("require_placeholder",
                 "contradicts optional = true, which may leave no placeholder; keep one");
  if (entry.remote() != nullptr || is_proxy_secret(secret)) {
    refuse_any(
        table, {"requests", "repositories", "require_placeholder"},
        entry.remote() != nullptr
            ? "cannot be enforced on a `url` entry, whose server makes its requests elsewhere; remove it"
            : "needs the `hosts` that it applies to");
  }
  if (entry.remote() != nullptr) return;
  if (secret.deliver == Delivery::plain) {
    return refuse_any(table, {"hosts", "header", "query", "requests", "repositories", "require_placeholder"},
                      R"(has no effect with deliver = "plain": the server holds the real value; remove one)");
  }
  if (!filters_network(entry)) {
    table.refuse("",
                 R"(cannot be swapped where bulkhead does not filter the network; set deliver = "plain")");
  }
  if (secret.hosts.empty() && !is_proxy_secret(secret))
    table.refuse("", R"(needs the `hosts` that may receive it, or deliver = "plain")");
  const auto is_reached = [&](const std::string& host) {
    return reaches(entry, host) || (host == kAwsHosts && is_aws_key_variable(secret.name));
  };
  if (!std::ranges::all_of(secret.hosts, is_reached)) {
    table.refuse("hosts", "names a host that the entry may not reach; add it to the entry's `hosts`");
  }
  if (secret.from.starts_with("env:") && lists(entry.pass_env, secret.from.substr(4))) {
    table.refuse("from", "names a variable that `pass_env` hands to the server as it is; remove it there");
  }
}

void check_narrowing(const Entry& entry, const Narrowing& narrowing, Table table) {
  if (!entry.fresh) {
    return refuse_any(table, {"read", "write", "hosts", "secrets", "exec"},
                      "needs fresh = true: only a process of its own can have grants of its own");
  }
  const auto check = [&](std::string_view key, const std::optional<Strings>& items, auto is_granted) {
    if (items && !std::ranges::all_of(*items, is_granted)) {
      table.refuse(key, "can only narrow: grant the same to the entry, spelled the same way");
    }
  };
  check("read", narrowing.read, [&](const auto& path) { return covers_path(entry, path, Access::read); });
  check("write", narrowing.write, [&](const auto& path) { return covers_path(entry, path, Access::write); });
  check("hosts", narrowing.hosts, [&](const auto& host) { return reaches(entry, host); });
  check("secrets", narrowing.secrets, [&](const auto& name) { return secret_named(entry, name) != nullptr; });
  check("exec", narrowing.exec,
        [&](const auto& program) { return !entry.exec || lists(*entry.exec, program); });
  if (narrowing.secrets && !lists_all(*narrowing.secrets, references(join(entry.command(), " "), "secret"))) {
    table.refuse("secrets", "leaves out a secret that `command` needs");
  }
}

}  // namespace

void check_entry(const Entry& entry, Table& table) {
  if (entry.is_agent()) {
    refuse_keys_of_servers(table);
  } else if (table.has("remotes")) {
    table.refuse("remotes", "is for [agents.NAME]; remove it");
  } else if (table.has("command") == table.has("url")) {
    table.refuse(table.has("url") ? "url" : "",
                 table.has("url") ? "contradicts `command`; keep one" : "needs a `command` or a `url`");
  }
  table.has("url") ? check_remote(entry, table) : check_local(entry, table);
  if (entry.dev && entry.pin == Pinning::strict)
    table.refuse("dev", R"(contradicts pin = "strict"; keep one)");

  for (const auto& word : entry.command()) check_references(entry, table, "command", word);
  if (const Remote* remote = entry.remote()) {
    check_references(entry, table, "url", remote->url);
    for (const auto& header : remote->headers) check_references(entry, table, "headers", header.second);
  }
  for (const auto& [name, value] : entry.env) {
    check_references(entry, table, "env", value);
    if (lists(entry.pass_env, name)) table.table("env").refuse(name, "is also in `pass_env`; keep one");
  }
  for (const auto& secret : entry.secrets)
    check_secret(entry, secret, table.table("secrets").table(secret.name));
  check_per_user_keys(entry, table);
  for (const auto& rule : entry.tools)
    check_narrowing(entry, rule.narrowing, table.table("tools").table(rule.pattern));
}

}  // namespace bulkhead::policy

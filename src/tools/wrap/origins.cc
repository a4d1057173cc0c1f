#include "tools/wrap/origins.h"

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "host/policy_file/load.h"
#include "host/secrets/store.h"
#include "lib/base/hash.h"
#include "lib/store/stored.h"
#include "model/policy/coverage.h"
#include "model/policy/policy_edit.h"

namespace bulkhead::wrap {
namespace {

constexpr std::array kGrantLists = {std::pair("read", &policy::Entry::read),
                                    std::pair("write", &policy::Entry::write),
                                    std::pair("hosts", &policy::Entry::hosts),
                                    std::pair("private_hosts", &policy::Entry::private_hosts),
                                    std::pair("install_hosts", &policy::Entry::install_hosts),
                                    std::pair("pass_env", &policy::Entry::pass_env)};

std::string part(std::string_view kind, std::string_view name, std::string_view value = {}) {
  return to_hex(sha256(to_json(JsonArray{kind, name, value}))).substr(0, 32);
}

std::string launch_part(const Strings& command, const Proposal& proposal) {
  const policy::Entry& entry = proposal.entry;
  const policy::Remote remote = entry.remote() != nullptr ? *entry.remote() : policy::Remote();
  Strings words{remote.url, proposal.given_cwd};
  for (const auto& [name, value] : remote.headers) words.push_back(fmt::format("{}: {}", name, value));
  return part("launch", to_json(to_json_array(command)), to_json(to_json_array(words)));
}

const std::string& value_behind(const Proposal& proposal, const policy::Secret& secret) {
  return proposal.tokens.contains(secret.name) ? proposal.tokens.at(secret.name) : secret.from;
}

bool took(const Origin& origin, const std::string& digest) {
  return std::ranges::count(origin.taken, digest) > 0;
}

// Calls `visit` with the name of each OAuth key that `wrap` may write, and a pointer to its member.
void for_each_login_key(const auto& visit) {
  using Client = policy::OAuthClient;
  visit("client_id", &Client::client_id);
  visit("client_secret", &Client::client_secret);
  visit("grant", &Client::grant);
  visit("issuer", &Client::issuer);
  visit("resource", &Client::resource);
  visit("scopes", &Client::scopes);
  visit("redirect_port", &Client::redirect_port);
  visit("redirect_host", &Client::redirect_host);
  visit("redirect_path", &Client::redirect_path);
  visit("parameters", &Client::parameters);
  visit("assume_pkce", &Client::assume_pkce);
  visit("omit_resource", &Client::omit_resource);
}

std::string login_part(std::string_view key, const Strings& value) {
  return part("oauth", key, join(value, " "));
}
std::string login_part(std::string_view key, const std::map<std::string, std::string>& pairs) {
  Strings words;
  for (const auto& [name, value] : pairs) words.push_back(fmt::format("{}={}", name, value));
  return login_part(key, std::as_const(words));
}
std::string login_part(std::string_view key, const auto& value) {
  return part("oauth", key, fmt::format("{}", value));
}

// A value that the user has set in the policy stays.
void take_login_changes(const Origin& origin, const policy::Remote& proposed, policy::Remote& remote) {
  const policy::OAuthClient unset;
  for_each_login_key([&](std::string_view key, auto field) {
    const bool is_users =
        remote.oauth.*field != unset.*field && !took(origin, login_part(key, remote.oauth.*field));
    if (!is_users && !took(origin, login_part(key, proposed.oauth.*field)))
      remote.oauth.*field = proposed.oauth.*field;
  });
  // The first release wrote "http" for an entry of that type, which is why an HTTP+SSE server failed its try.
  if (!origin.worked && remote.transport == "http") remote.transport = proposed.transport;
}

Origin origin_from_json(const Json& json) {
  return {string_member(json, "path"),   strings_member(json, "location"), string_member(json, "entry"),
          string_member(json, "policy"), strings_member(json, "taken"),    bool_member(json, "worked")};
}

JsonObject origin_to_json(const Origin& origin) {
  return {{"path", origin.path},
          {"location", to_json_array(origin.location)},
          {"entry", origin.entry},
          {"policy", origin.policy_file},
          {"taken", to_json_array(origin.taken)},
          {"worked", origin.worked}};
}

// What the wrapped server gets under that name. A broken policy or store must not stand in the way of going
// back.
std::optional<std::string> value_in_use(const Proposal& proposal, const std::string& name,
                                        const Caller& caller) {
  if (proposal.tokens.contains(name))
    return secrets::Store(caller.folders).find(stored_name(proposal, name)).value_or(std::nullopt);
  const auto entry = policy::find_entry(policy::load(caller).value_or(policy::Policy{}), proposal.entry.name);
  if (!entry || !entry->env.contains(name) || entry->env.at(name).contains("${")) return std::nullopt;
  return entry->env.at(name);
}

Result<> return_values(clients::Unwrapping& plan, const clients::Server& server, Origin& origin,
                       Caller caller) {
  const clients::ConfigFile& file = plan.remaining.file;
  caller.policy_file = origin.policy_file;
  Proposal proposal = propose(file, server, caller, {}).value_or(Proposal{});
  name_proposal(proposal, origin.entry);
  Variables written = proposal.tokens;
  written.insert(server.env.begin(), server.env.end());
  for (const auto& [name, old] : written) {
    if (!origin.took_value(name, old)) continue;
    const std::string now = value_in_use(proposal, name, caller).value_or(old);
    if (now == old) continue;
    const clients::Replacement replacement{name, old, now, proposal.tokens.contains(name)};
    std::string edited = TRY(clients::replace_value(file, plan.after, server.location, replacement));
    if (edited == plan.after) {
      say("{} has a newer {} than its restored entry: correct it in {}", origin.entry, visible(name),
          visible(file.path));
      continue;
    }
    plan.after = std::move(edited);
    plan.exact = false;
    plan.remaining.digest.clear();
    std::ranges::replace(origin.taken, part("value", name, old), part("value", name, now));
  }
  return {};
}

}  // namespace

bool Origin::took_value(std::string_view name, std::string_view value) const {
  return took(*this, part("value", name, value));
}

bool Origin::took_launch(const Proposal& proposal) const {
  return took(*this, launch_part(proposal.given_command, proposal)) ||
         (worked && took(*this, launch_part(proposal.written_command, proposal)));
}

bool Origin::took_all(const Proposal& proposal) const {
  // Grants and defaults follow from these, and may differ only because another release proposed them.
  const auto took_variable = [&](const auto& variable) {
    return took_value(variable.first, variable.second);
  };
  const auto took_passed = [&](const std::string& name) {
    return took(*this, part("pass_env", name)) || took_value(name, "env:" + name);
  };
  const auto took_secret = [&](const policy::Secret& secret) {
    return secret.from.starts_with("env:") ? took_passed(secret.name)
                                           : took_value(secret.name, value_behind(proposal, secret));
  };
  return took_launch(proposal) && std::ranges::all_of(proposal.given_env(), took_variable) &&
         std::ranges::all_of(proposal.entry.pass_env, took_passed) &&
         std::ranges::all_of(proposal.entry.secrets, took_secret);
}

Strings parts_of(const Proposal& proposal) {
  const policy::Entry& entry = proposal.entry;
  Strings parts{launch_part(proposal.given_command, proposal)};
  for (const auto& [name, value] : entry.env) parts.push_back(part("value", name, value));
  for (const auto& secret : entry.secrets)
    parts.push_back(part("value", secret.name, value_behind(proposal, secret)));
  for (const auto& [key, list] : kGrantLists) {
    for (const auto& item : entry.*list) parts.push_back(part(key, item));
  }
  if (const policy::Remote* remote = entry.remote()) {
    for_each_login_key([&](std::string_view key, auto field) {
      if (remote->oauth.*field != policy::OAuthClient().*field)
        parts.push_back(login_part(key, remote->oauth.*field));
    });
  }
  return parts;
}

Result<std::vector<Origin>> read_origins(const Folders& folders) {
  const Json root = TRY(store::read({.path = clients::records_path(folders)}));
  std::vector<Origin> origins;
  for (const auto& item : array_member(root, "origins")) origins.push_back(origin_from_json(item));
  return origins;
}

Result<> save_origins(const Folders& folders, const std::vector<Origin>& origins) {
  if (origins.empty()) return {};
  return store::update({.path = clients::records_path(folders)}, [&](JsonObject& root) -> Result<> {
    JsonArray items;
    const Json old_root = root;
    for (const auto& item : array_member(old_root, "origins")) {
      const Origin old = origin_from_json(item);
      if (!find_origin(origins, {.path = old.path}, old.location)) items.push_back(item);
    }
    for (const auto& origin : origins) items.push_back(origin_to_json(origin));
    root["origins"] = std::move(items);
    return {};
  });
}

std::optional<Origin> find_origin(const std::vector<Origin>& origins, const clients::ConfigFile& file,
                                  const Strings& location, const std::string& wrapped_as) {
  std::optional<Origin> found;
  for (const auto& origin : origins) {
    if (!wrapped_as.empty() && origin.entry != wrapped_as) continue;
    if (origin.path == file.path && origin.location == location) return origin;
    if (!wrapped_as.empty())
      found = Origin{file.path, location, origin.entry, origin.policy_file, origin.taken, origin.worked};
  }
  return found;
}

void take_changes(const Origin& origin, const Proposal& proposal, policy::Entry& entry) {
  if (entry.remote() != nullptr && proposal.entry.remote() != nullptr)
    take_login_changes(origin, *proposal.entry.remote(), *entry.remote());
  policy::Entry news = proposal.entry;
  std::erase_if(news.env, [&](const auto& variable) {
    const std::string& name = variable.first;
    const bool is_users = entry.env.contains(name) || policy::lists(entry.pass_env, name) ||
                          std::ranges::count(entry.secrets, name, &policy::Secret::name) > 0;
    return origin.took_value(name, variable.second) ||
           (is_users && policy::lists(proposal.default_variables, name));
  });
  for (const auto& list : kGrantLists) {
    std::erase_if(news.*list.second, [&](const auto& item) { return took(origin, part(list.first, item)); });
  }
  policy::add_grants(entry, news);
  std::erase_if(entry.secrets, [&](const auto& secret) {
    return news.env.contains(secret.name) || std::ranges::count(news.pass_env, secret.name) > 0;
  });
  for (const auto& secret : news.secrets) {
    if (origin.took_value(secret.name, value_behind(proposal, secret))) continue;
    const bool was_taken_away = secret.from.starts_with("env:") &&
                                took(origin, part("pass_env", secret.name)) &&
                                !policy::lists(entry.pass_env, secret.name);
    if (was_taken_away) continue;
    entry.env.erase(secret.name);
    std::erase(entry.pass_env, secret.name);
    const auto known = std::ranges::find(entry.secrets, secret.name, &policy::Secret::name);
    if (known == entry.secrets.end()) {
      // The user may have taken away the hosts that it would be swapped for.
      const auto is_granted = [&](const std::string& host) {
        return policy::covers_host(entry.hosts, host) || policy::covers_host(entry.private_hosts, host);
      };
      entry.secrets.push_back(std::ranges::all_of(secret.hosts, is_granted)
                                  ? secret
                                  : policy::Secret{.name = secret.name,
                                                   .from = secret.from,
                                                   .deliver = policy::Delivery::plain,
                                                   .optional = secret.optional});
    } else {
      known->from = secret.from;
      known->optional = secret.optional;
      known->command.clear();
    }
  }
}

Result<std::vector<Origin>> return_changes(clients::Unwrapping& plan, const Caller& caller) {
  const std::vector<Origin> origins = TRY(read_origins(caller.folders));
  const std::vector<clients::Server> servers = TRY(clients::parse_servers(plan.remaining.file, plan.after));
  std::vector<Origin> updated;
  for (const auto& wrapped : plan.restored) {
    const clients::Server* server = clients::server_at(servers, wrapped.rewrite.location);
    auto origin = find_origin(origins, plan.remaining.file, wrapped.rewrite.location, wrapped.entry);
    if (server == nullptr || !origin) continue;
    TRY(return_values(plan, *server, *origin, caller));
    updated.push_back(std::move(*origin));
  }
  return updated;
}

}  // namespace bulkhead::wrap

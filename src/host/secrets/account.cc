#include "host/secrets/account.h"

#include <algorithm>
#include <utility>

#include "host/secrets/entry_network.h"
#include "host/secrets/placeholder.h"
#include "host/secrets/sources.h"
#include "lib/base/hash.h"
#include "lib/net/url.h"
#include "model/policy/coverage.h"

namespace bulkhead::secrets {
namespace {

using accounts::Supplied;

constexpr size_t kDigestLength = 32;

std::string short_digest(std::string_view text) { return to_hex(sha256(text)).substr(0, kDigestLength); }

// Where an entry sends a secret. A stored value holds while `fixed` is the same, and `hosts` has not grown.
struct Destination {
  std::string fixed;
  Strings hosts;
  std::string shown;
};

Destination destination_of(const policy::Entry& entry, const policy::Secret& secret, const Caller& caller) {
  const auto filled = [&](const std::string& text) { return with_caller_variables(text, entry, caller); };
  const bool is_held = entry.remote() == nullptr && secret.deliver == policy::Delivery::plain;
  JsonObject variables;
  for (const auto& [name, value] : entry.env) {
    // With a CA of its own choice, a proxy could read the value. A server that holds it obeys any variable.
    if (is_held || net::names_ca(name)) variables[name] = filled(value);
  }
  const auto digest = [&](std::string_view kind, const Strings& parts) {
    return short_digest(to_json(JsonArray{kind, to_json_array(parts), variables}));
  };
  if (const policy::Remote* remote = entry.remote()) {
    const std::string url = filled(remote->url);
    const size_t host = url.find("://");
    return {digest("url", {url, remote->oauth.issuer}),
            {},
            host == std::string::npos ? "its server" : url.substr(0, url.find_first_of("/?", host + 3))};
  }
  if (!is_held)
    return {digest("swap", {secret.header, secret.query}), secret.hosts, join(secret.hosts, ", ")};

  Strings command = entry.command();
  std::ranges::transform(command, command.begin(), filled);
  command.push_back(entry.cwd());
  Strings hosts = entry.hosts;
  hosts.insert(hosts.end(), entry.private_hosts.begin(), entry.private_hosts.end());
  if (entry.network == policy::Network::unfiltered || entry.container() != nullptr)
    return {digest("unfiltered", command), {}, "the server itself, whose network is not filtered"};
  return {digest("plain", command), hosts,
          "the server itself, which can reach " + (hosts.empty() ? "no host" : join(hosts, ", "))};
}

Supplied state_of(const Json& stored, const Destination& now) {
  if (stored.is_null()) return Supplied::missing;
  const Strings agreed = strings_member(stored, "hosts");
  const auto is_agreed = [&](const std::string& host) { return policy::covers_host(agreed, host); };
  return string_member(stored, "bound_to") == now.fixed && std::ranges::all_of(now.hosts, is_agreed)
             ? Supplied::set
             : Supplied::moved;
}

bool is_made_of(std::string_view value, std::string_view marks) {
  const auto is_plain = [&](char c) { return marks.contains(c) || net::percent_encode({&c, 1}).size() == 1; };
  return std::ranges::all_of(value, is_plain) && value != "." && value != "..";
}

Result<> check_for_url(std::string_view url, std::string_view reference, std::string_view value) {
  const size_t first = url.find(reference);
  if (first == std::string_view::npos) return {};
  const std::string_view marks = url.find('?') < first ? "+=:,/" : "+=:,";
  if (is_made_of(value, marks)) return {};
  return fail_usage("it is part of a URL, so it may hold only letters, digits and the marks -._~{}", marks);
}

// Unless the value is all of the word, or all that follows NAME=, the word may be a shell's line, a path, a
// URL or a mount.
Result<> check_for_word(std::string_view word, std::string_view reference, std::string_view value) {
  const size_t first = word.find(reference);
  if (first == std::string_view::npos) return {};
  if (first == 0 && value.starts_with('-'))
    return fail_usage("it is an argument of the server's command, so it may not start with \"-\"");
  const std::string_view before = word.substr(0, first);
  const bool follows_name = before.ends_with('=') && is_made_of(before.substr(0, first - 1), "");
  if (word.substr(first) == reference && (before.empty() || follows_name)) return {};
  const std::string_view marks = word.contains('/') ? "+=%" : "+=%:,/";
  if (is_made_of(value, marks)) return {};
  return fail_usage("it is part of a command, so it may hold only letters, digits and the marks -._~{}",
                    marks);
}

}  // namespace

bool has_per_user_credentials(const policy::Entry& entry) {
  return entry.has_per_user_login() || std::ranges::any_of(entry.secrets, &policy::Secret::is_per_user);
}

bool uses_account(const policy::Entry& entry, const Caller& caller) {
  return !caller.served_user.empty() && has_per_user_credentials(entry);
}

std::string account_page(const policy::Entry& entry, const Caller& caller) {
  return accounts::page_url(caller.served_at, entry.name);
}

std::string login_binding(const policy::Entry& entry) {
  const policy::OAuthClient& oauth = entry.remote()->oauth;
  Strings bound = {entry.remote()->url, oauth.client_id, oauth.issuer,
                   oauth.grant.empty() ? "authorization_code" : oauth.grant};
  if (!oauth.resource.empty()) bound.push_back(oauth.resource);
  return short_digest(join(bound, "\n"));
}

Strings in_concealing_order(const policy::Entry& entry, const Values& values) {
  Strings ordered;
  Strings users;
  for (const auto& [name, value] : values) {
    const auto secret = std::ranges::find(entry.secrets, name, &policy::Secret::name);
    (secret != entry.secrets.end() && secret->is_per_user() ? users : ordered).push_back(value);
  }
  ordered.insert(ordered.end(), users.begin(), users.end());
  return ordered;
}

store::File Account::folder() const {
  const std::string name = "accounts/" + to_hex(sha256(caller_.served_user));
  return store::shareable(caller_.folders, name, {.path = fmt::format("{}/{}", caller_.folders.state, name)});
}

store::File Account::file(std::string_view name) const {
  const std::string whole = fmt::format("accounts/{}/{}", to_hex(sha256(caller_.served_user)), name);
  return store::shareable(caller_.folders, whole,
                          {.path = fmt::format("{}/{}.json", caller_.folders.state, whole), .version = 1});
}

store::File Account::secrets_file(std::string_view entry) const {
  return file(fmt::format("secrets.{}", entry));
}

store::File Account::visit_file(std::string_view entry) const { return file(fmt::format("visit.{}", entry)); }

store::File Account::login_file(policy::Entry entry) const {
  entry.remote()->url = with_caller_variables(entry.remote()->url, entry, caller_);
  return file(fmt::format("login.{}.{}", login_binding(entry), entry.name));
}

Result<std::string> Account::value_of(const policy::Entry& entry, const policy::Secret& secret) const {
  const Json document = TRY(store::read(secrets_file(entry.name)));
  const Json& stored = member(member(document, "secrets"), secret.name);
  const Supplied state = state_of(stored, destination_of(entry, secret, caller_));
  // An edit of the entry may have put it into a URL or a command since.
  if (state == Supplied::set) return check_value(entry, secret, string_member(stored, "value"));
  return fail_usage("{} at {}",
                    state == Supplied::missing
                        ? "it is each user's own, and you have none. Supply yours"
                        : "the entry now sends it elsewhere than when you supplied it. Agree to that",
                    account_page(entry, caller_));
}

Result<std::vector<accounts::SecretView>> Account::list(const policy::Entry& entry) const {
  const Json document = TRY(store::read(secrets_file(entry.name)));
  std::vector<accounts::SecretView> views;
  for (const policy::Secret& secret : entry.secrets) {
    if (!secret.is_per_user()) continue;
    const Json& stored = member(member(document, "secrets"), secret.name);
    const Destination destination = destination_of(entry, secret, caller_);
    views.push_back({secret.name, secret.hint, destination.shown, state_of(stored, destination),
                     string_member(stored, "updated")});
  }
  return views;
}

// With client_credentials, the stored token was had with the old secret.
Result<> Account::drop_derived_tokens(const policy::Entry& entry) const {
  if (entry.remote() == nullptr || entry.has_per_user_login()) return {};
  return store::remove(login_file(entry));
}

Result<> Account::set(const policy::Entry& entry, const Values& values) const {
  TRY(store::update(secrets_file(entry.name), [&](JsonObject& document) -> Result<> {
    JsonObject& all = store::object_at(document, "secrets");
    for (const policy::Secret& secret : entry.secrets) {
      const auto given = values.find(secret.name);
      if (!secret.is_per_user() || given == values.end()) continue;
      if (given->second.empty() && !all.contains(secret.name)) continue;
      JsonObject& stored = store::object_at(all, secret.name);
      if (!given->second.empty()) {
        stored["value"] = given->second;
        stored["updated"] = format_time(unix_milliseconds());
      }
      const Destination destination = destination_of(entry, secret, caller_);
      stored["bound_to"] = destination.fixed;
      stored["hosts"] = to_json_array(destination.hosts);
    }
    return {};
  }));
  return drop_derived_tokens(entry);
}

Result<bool> Account::remove(const policy::Entry& entry, std::string_view secret) const {
  bool removed = false;
  TRY(store::update(secrets_file(entry.name), [&](JsonObject& document) -> Result<> {
    removed = document.contains("secrets") && store::object_at(document, "secrets").erase(secret) > 0;
    return {};
  }));
  TRY(drop_derived_tokens(entry));
  return removed;
}

Result<> Account::forget(std::string_view entry) const {
  constexpr std::string_view kLogin = "login.";
  TRY(store::remove(secrets_file(entry)));
  for (const std::string& name : TRY(store::list(folder(), {.starting_with = std::string(kLogin)}))) {
    if (name.substr(std::min(name.size(), kLogin.size() + kDigestLength + 1)) == entry)
      TRY(store::remove(file(name)));
  }
  return {};
}

Result<> Account::forget_all() const {
  for (const std::string& name : TRY(store::list(folder()))) TRY(store::remove(file(name)));
  return {};
}

Result<bool> Account::is_empty() const { return TRY(store::list(folder())).empty(); }

Result<std::string> check_value(const policy::Entry& entry, const policy::Secret& secret, std::string value) {
  value = TRY(tidy_value(secret, std::move(value)));
  const std::string reference = fmt::format("${{secret:{}}}", secret.name);
  if (const policy::Remote* remote = entry.remote()) {
    TRY(check_for_url(remote->url, reference, value));
    const auto holds_it = [&](const auto& header) { return header.second.contains(reference); };
    const auto is_control = [](unsigned char c) { return c < ' ' || c == 0x7f; };
    if (std::ranges::any_of(remote->headers, holds_it) && std::ranges::any_of(value, is_control))
      return fail_usage("it is sent in a header, so it must be one line of text");
    return value;
  }
  if (secret.deliver == policy::Delivery::swap) TRY(make_placeholder(value));
  for (const std::string& word : entry.command()) TRY(check_for_word(word, reference, value));
  return value;
}

}  // namespace bulkhead::secrets

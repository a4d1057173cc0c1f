#include "host/secrets/credentials.h"

#include <algorithm>
#include <utility>

#include "host/secrets/account.h"
#include "host/secrets/placeholder.h"
#include "host/secrets/sealed.h"
#include "host/secrets/sources.h"
#include "host/secrets/store.h"
#include "lib/base/paths.h"
#include "model/policy/entry_proxy.h"

namespace bulkhead::secrets {
namespace {

// What an earlier reading has left, which need not be read or made again.
struct Kept {
  Values placeholders;
  Values real;
};

constexpr std::string_view kHeld = "held:";

// No secret can have this name. Its value tells one sign-in from the next, so that a bridge, which keeps its
// access token, is replaced when its user signs out or in again.
constexpr std::string_view kSignIn = "login:";

bool follows_login(const policy::Entry& entry, const Caller& caller) {
  return entry.has_per_user_login() && uses_account(entry, caller);
}

Result<std::string> read_value(const policy::Entry& entry, const policy::Secret& secret,
                               const Caller& caller) {
  if (secret.is_per_user() && uses_account(entry, caller)) return Account(caller).value_of(entry, secret);
  return read_source(secret, caller);
}

std::optional<int> holder_of(const policy::Secret& secret) {
  if (!secret.from.starts_with(kHeld)) return std::nullopt;
  return static_cast<int>(parse_integer(secret.from.substr(kHeld.size())).value_or(-1));
}

std::vector<int> descriptors_to_keep(const policy::Entry& entry, int sealed = -1) {
  std::vector<int> keep{sealed};
  for (const policy::Secret& secret : entry.secrets) keep.push_back(holder_of(secret).value_or(-1));
  return keep;
}

// What the server is given, and the real values.
Result<std::pair<Values, Values>> read_secrets(const policy::Entry& entry, const Caller& caller,
                                               const Kept& kept = {}) {
  Values delivered;
  Values real;
  for (const auto& secret : entry.secrets) {
    if (const auto holder = holder_of(secret)) {
      const HeldValue held = TRY(unseal<HeldValues>(*holder)).at(secret.name);
      delivered[secret.name] = held.placeholder;
      real[secret.name] = held.real;
      continue;
    }
    if (secret.optional && trim(caller.environment.get(secret.from.substr(4))).empty()) {
      (entry.remote() != nullptr ? real : delivered)[secret.name] = "";
      continue;
    }
    const auto value =
        kept.real.contains(secret.name) ? kept.real.at(secret.name) : read_value(entry, secret, caller);
    if (!value)
      return fail_usage("cannot read the secret {} of {}: {}", secret.name, entry.name,
                        value.error().message);
    real[secret.name] = *value;
    // A remote server's secrets and a proxy's URL are used by bulkhead itself, and delivered to nobody.
    if (entry.remote() != nullptr || policy::is_proxy_secret(secret)) continue;
    const auto given = secret.deliver == policy::Delivery::plain ? value : make_placeholder(*value);
    if (!given) {
      return fail_usage(
          "the secret {} of {} cannot be swapped into a request: {}. To hand it to the server as it is, "
          "add deliver = \"plain\"",
          secret.name, entry.name, given.error().message);
    }
    delivered[secret.name] =
        kept.placeholders.contains(secret.name) ? kept.placeholders.at(secret.name) : *given;
  }
  if (follows_login(entry, caller)) {
    const Json login = TRY(store::read(Account(caller).login_file(entry)));
    if (const std::string id = string_member(login, "sign_in"); !id.empty()) real[std::string(kSignIn)] = id;
  }
  return std::pair{std::move(delivered), std::move(real)};
}

}  // namespace

std::string held_source(int sealed) { return fmt::format("{}{}", kHeld, sealed); }

Result<Credentials> resolve(const policy::Entry& entry, const Caller& caller) {
  if (entry.secrets.empty() && !follows_login(entry, caller)) return Credentials{};
  Sealed<Values> sealed =
      TRY(seal<Values, Values>([&] { return read_secrets(entry, caller); }, descriptors_to_keep(entry)));
  return Credentials{std::move(sealed.open), std::move(sealed.hidden)};
}

Result<std::optional<Credentials>> resolve_again(const policy::Entry& entry, const Caller& caller,
                                                 const policy::Entry& before, const Credentials& old) {
  if (entry.secrets.empty() && !follows_login(entry, caller))
    return old.sealed ? std::optional(Credentials{}) : std::nullopt;
  using Open = std::optional<Values>;
  const auto read_again = [&]() -> Result<std::pair<Open, Values>> {
    const Values real = TRY(reveal(old));
    Kept kept;
    for (const policy::Secret& secret : entry.secrets) {
      const auto was = std::ranges::find(before.secrets, secret.name, &policy::Secret::name);
      if (was == before.secrets.end() || was->from != secret.from || was->command != secret.command) continue;
      if (secret.from.starts_with("command:")) kept.real[secret.name] = real.at(secret.name);
      const bool stays_swapped = was->deliver == policy::Delivery::swap && secret.deliver == was->deliver;
      if (stays_swapped && old.delivered.contains(secret.name))
        kept.placeholders[secret.name] = old.delivered.at(secret.name);
    }
    auto now = TRY(read_secrets(entry, caller, kept));
    const bool is_same = now.first == old.delivered && now.second == real;
    return std::pair{is_same ? Open() : Open(std::move(now.first)), std::move(now.second)};
  };
  Sealed<Open> sealed = TRY(seal<Open, Values>(read_again, descriptors_to_keep(entry, old.sealed.get())));
  if (!sealed.open) return std::nullopt;
  return std::optional(Credentials{*std::move(sealed.open), std::move(sealed.hidden)});
}

Strings source_files(const policy::Entry& entry, const Caller& caller) {
  Strings files;
  if (follows_login(entry, caller)) files.push_back(Account(caller).login_file(entry).path);
  for (const policy::Secret& secret : entry.secrets) {
    if (secret.is_per_user() && uses_account(entry, caller)) {
      files.push_back(Account(caller).secrets_file(entry.name).path);
    } else if (name_in_store(secret)) {
      files.push_back(Store(caller.folders).path());
    }
    if (secret.from.starts_with("file:"))
      files.push_back(expand_home(secret.from.substr(5), caller.folders.home));
  }
  return files;
}

Result<Values> reveal(const Credentials& credentials) {
  if (!credentials.sealed) return Values{};
  return unseal<Values>(credentials.sealed.get());
}

Result<std::string> expand(std::string_view text, const Values& values) {
  constexpr std::string_view kOpening = "${secret:";
  std::string expanded;
  for (size_t start = text.find(kOpening); start != std::string_view::npos; start = text.find(kOpening)) {
    expanded += text.substr(0, start);
    text.remove_prefix(start + kOpening.size());
    const size_t end = text.find('}');
    if (end == std::string_view::npos) return fail_usage("${{secret:NAME}} lacks its closing brace");
    const auto value = values.find(text.substr(0, end));
    if (value == values.end()) {
      return fail_usage("${{secret:{0}}} names no secret of this server: add secrets.{0} = {{ from = ... }}",
                        visible(text.substr(0, end), 100));
    }
    expanded += value->second;
    text.remove_prefix(end + 1);
  }
  return expanded.append(text);
}

}  // namespace bulkhead::secrets

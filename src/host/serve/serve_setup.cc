#include "host/serve/serve_setup.h"

#include <sys/stat.h>

#include <algorithm>

#include "host/policy_file/load.h"
#include "lib/base/files.h"
#include "lib/base/hash.h"
#include "lib/base/paths.h"
#include "lib/base/text_file.h"

namespace bulkhead::serve {
namespace {

constexpr size_t kLargestTokenFile = 16 << 10;
constexpr size_t kShortestSoundToken = 20;

// A flag's path starts from the working folder, and a policy's from the policy's folder.
std::string chosen_path(const std::string& flag, const std::string& key, const Caller& caller) {
  if (flag.empty() && key.empty()) return "";
  return join_path(flag.empty() ? parent_path(caller.policy_file) : caller.working_folder,
                   expand_home(flag.empty() ? key : flag, caller.folders.home));
}

Result<Strings> chosen_servers(const policy::Policy& policy, const Flags& flags, const Caller& caller) {
  for (const std::string& name : flags.servers) TRY(policy::find_entry(policy, name));
  const Strings& patterns = flags.servers.empty() ? policy.serve->servers : flags.servers;
  Strings names;
  for (const policy::Entry& entry : policy.servers) {
    const auto names_it = [&](const std::string& pattern) { return glob_matches(pattern, entry.name); };
    if (std::ranges::any_of(patterns, names_it)) names.push_back(entry.name);
  }
  if (names.empty()) {
    return fail_usage("there is nothing to serve: {} has no [servers.NAME] entry{}", caller.policy_file,
                      policy.servers.empty() ? "" : " that serve.servers matches");
  }
  return names;
}

Result<> check_exposure(const policy::ServeSettings& settings, const Flags& flags) {
  const http::ListenAddress address = TRY(http::parse_listen_address(settings.listen));
  const bool oauth = !settings.auth.issuer.empty();
  if (settings.tls_certificate.empty() != settings.tls_key.empty()) {
    return fail_usage("TLS needs both a certificate and a key: --tls-certificate FILE --tls-key FILE");
  }
  if (flags.no_auth && !flags.token_file.empty()) return fail_usage("give either --no-auth or --token-file");
  if (oauth && (flags.no_auth || !flags.token_file.empty())) {
    return fail_usage("{} would go round the policy's [auth] issuer; leave out one of them",
                      flags.no_auth ? "--no-auth" : "--token-file");
  }
  if (flags.no_auth && !address.loopback) {
    return fail_usage("--no-auth is for loopback only, and {} is not loopback; leave it out to use a token",
                      address.host);
  }
  if (flags.no_auth && (!settings.url.empty() || !settings.hosts.empty())) {
    return fail_usage(
        "--no-auth is for loopback only, and serve.url or serve.hosts lets others in through a proxy; "
        "leave it out to use a token");
  }
  if (oauth && address.wildcard && settings.url.empty()) {
    return fail_usage(
        "tokens must name this server, so say where clients find it: --url https://HOST, or serve.url");
  }
  return {};
}

Result<std::string> chosen_link(const policy::ServeSettings& settings, const Flags& flags,
                                const Caller& caller) {
  if (flags.shared == nullptr) {
    if (flags.link.empty()) return "";
    return fail_usage("--link is for replicas, which need --state URL too");
  }
  if (settings.auth.issuer.empty() && !flags.no_auth && flags.token_file.empty()) {
    return fail_usage(
        "each replica would make a token of its own; give them the same --token-file, or set [auth] issuer");
  }
  const std::string given =
      flags.link.empty() ? std::string(caller.environment.get("BULKHEAD_LINK")) : flags.link;
  http::ListenAddress address = TRY(http::parse_listen_address(given.empty() ? settings.listen : given));
  if (address.wildcard) {
    return fail_usage(
        "the other replicas cannot connect to {}; name an address of this machine with --link ADDR:PORT or "
        "BULKHEAD_LINK",
        address.host);
  }
  if (given.empty()) address.port = 0;
  return address.authority();
}

Result<> make_token(const std::string& path) {
  TRY(make_folders(parent_path(path)));
  const Fd lock = TRY(lock_path(parent_path(path)));
  if (path_exists(path)) return {};
  return replace_file(path, fmt::format("bh1_{}\n", to_base64url(random_bytes(32))));
}

}  // namespace

Strings Setup::private_files() const {
  Strings files = {token_file, settings.tls_key};
  if (shared != nullptr)
    files.insert(files.end(), shared->private_files.begin(), shared->private_files.end());
  if (settings.auth.introspection) files.push_back(settings.auth.introspection->client_secret_file);
  std::erase(files, "");
  return files;
}

std::string Setup::origin(const http::ListenAddress& bound) const {
  if (!settings.url.empty()) return settings.url;
  const std::string text = fmt::format("{}://{}:{}", settings.tls_key.empty() ? "http" : "https",
                                       bound.wildcard ? "127.0.0.1" : bound.host, bound.port);
  return policy::plain_origin(text).value_or(text);
}

Result<Setup> make_setup(const policy::Policy& policy, const Flags& flags, const Caller& caller) {
  Setup setup{.settings = *policy.serve};
  policy::ServeSettings& settings = setup.settings;
  if (!flags.listen.empty()) settings.listen = flags.listen;
  if (!flags.metrics.empty()) settings.metrics = flags.metrics;
  if (!flags.url.empty()) {
    const auto origin = policy::plain_origin(flags.url);
    if (!origin)
      return fail_usage("--url takes a scheme, a host and perhaps a port, as in https://mcp.example.com");
    settings.url = *origin;
  }
  settings.tls_certificate = chosen_path(flags.tls_certificate, settings.tls_certificate, caller);
  settings.tls_key = chosen_path(flags.tls_key, settings.tls_key, caller);
  if (auto& introspection = settings.auth.introspection) {
    introspection->client_secret_file = chosen_path("", introspection->client_secret_file, caller);
  }
  TRY(check_exposure(settings, flags));
  setup.servers = TRY(chosen_servers(policy, flags, caller));
  setup.shared = flags.shared;
  setup.link = TRY(chosen_link(settings, flags, caller));
  setup.makes_token = settings.auth.issuer.empty() && !flags.no_auth && flags.token_file.empty();
  setup.token_file = setup.makes_token ? join_path(caller.folders.state, "serve-token")
                                       : chosen_path(flags.token_file, "", caller);
  return setup;
}

Result<std::string> read_token_digest(const Setup& setup) {
  const std::string& path = setup.token_file;
  if (setup.makes_token) TRY(make_token(path));
  const auto bytes = read_file(path, kLargestTokenFile);
  if (!bytes) return fail_as(Fault::usage, bytes.error());
  const std::string text = decode_text(*bytes).value_or(TextFile()).text;
  const std::string_view token = trim(text);
  if (token.empty() || !std::ranges::all_of(token, [](char c) { return c > ' ' && c <= '~'; })) {
    return fail_usage("{} must hold one token of visible ASCII characters and nothing else", path);
  }
  if (token.size() < kShortestSoundToken) say("warning: the token in {} is short enough to guess", path);
  if (struct stat status{}; ::stat(path.c_str(), &status) == 0 && (status.st_mode & S_IROTH) != 0) {
    say("warning: other users can read the token; run chmod 600 {}", shell_quote(path));
  }
  return sha256(token);
}

Result<std::string> read_introspection_secret(const Setup& setup, const Environment& environment) {
  const auto& introspection = setup.settings.auth.introspection;
  if (!introspection) return "";
  const std::string& path = introspection->client_secret_file;
  std::string text(path.empty() ? environment.get(introspection->client_secret_env) : "");
  if (!path.empty()) {
    const auto bytes = read_file(path, kLargestTokenFile);
    if (!bytes) return fail_usage("auth.introspection.client_secret_file: {}", bytes.error().message);
    text = decode_text(*bytes).value_or(TextFile()).text;
  }
  const std::string_view secret = trim(text);
  if (secret.empty() || secret.contains('\n')) {
    return fail_usage("{} must hold the client secret of [auth.introspection], and nothing else",
                      path.empty() ? "the variable " + introspection->client_secret_env : path);
  }
  return std::string(secret);
}

void forget_introspection_secret(const Setup& setup, const Environment& environment) {
  const auto& introspection = setup.settings.auth.introspection;
  if (!introspection || introspection->client_secret_env.empty()) return;
  const std::string prefix = introspection->client_secret_env + "=";
  for (char** variable = environment.raw(); *variable != nullptr; ++variable) {
    const std::string_view text = *variable;
    if (text.starts_with(prefix)) std::fill(*variable + prefix.size(), *variable + text.size(), '\0');
  }
}

}  // namespace bulkhead::serve

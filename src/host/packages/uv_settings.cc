#include <algorithm>
#include <array>
#include <cctype>
#include <utility>

#include "host/packages/registry_settings.h"
#include "lib/base/files.h"
#include "lib/base/paths.h"
#include "lib/net/url.h"
#include "model/policy/toml.h"

namespace bulkhead::packages {
namespace {

// Each can be given as a flag, a key of uv.toml or a variable. uv is given the variable.
constexpr auto kKeptUvSettings = std::to_array<std::pair<const char*, const char*>>({
    {"index-strategy", "UV_INDEX_STRATEGY"},
    {"prerelease", "UV_PRERELEASE"},
    {"resolution", "UV_RESOLUTION"},
    {"exclude-newer", "UV_EXCLUDE_NEWER"},
    {"no-build", "UV_NO_BUILD"},
    {"native-tls", "UV_NATIVE_TLS"},
    {"system-certs", "UV_SYSTEM_CERTS"},
    {"allow-insecure-host", "UV_INSECURE_HOST"},
    {"python-preference", "UV_PYTHON_PREFERENCE"},
    {"python", "UV_PYTHON"},
    {"http-timeout", "UV_HTTP_TIMEOUT"},
});

struct Index {
  std::string name;
  std::string url;
  bool is_default = false;
};

// "name=https://..." or a bare URL.
Index named_index(std::string_view text, bool is_default) {
  const size_t equals = text.substr(0, text.find(':')).find('=');
  if (equals == std::string_view::npos) return {"", std::string(text), is_default};
  return {std::string(text.substr(0, equals)), std::string(text.substr(equals + 1)), is_default};
}

class UvSettings {
 public:
  explicit UvSettings(const Invocation& invocation)
      : invocation_(invocation), variables_(invocation.variables()) {}

  Result<Access> configure(const StagingArea& staging) {
    TRY(read_files());
    for (const auto& [key, name] : kKeptUvSettings) {
      if (const std::string value = setting(key, name); !value.empty()) access_.variables[name] = value;
    }
    size_t number = 0;
    bool has_default = false;
    for (const auto& index : indexes()) {
      if (index.is_default && std::exchange(has_default, true)) continue;
      TRY(add_index(index, fmt::format("I{}", number++), staging));
    }
    const std::string pythons =
        variable("UV_PYTHON_INSTALL_DIR", variable("XDG_DATA_HOME", "~/.local/share") + "/uv/python");
    if (is_folder(expand(pythons))) {
      access_.variables["UV_PYTHON_INSTALL_DIR"] = expand(pythons);
      access_.read.push_back(expand(pythons));
    }
    access_.variables.insert({{"UV_NO_CONFIG", "1"},
                              {"UV_PYTHON_DOWNLOADS", "never"},
                              {"UV_LINK_MODE", "copy"},
                              {"UV_CACHE_DIR", join_path(staging.work.inside, "cache")}});
    return access_;
  }

 private:
  std::string expand(std::string_view path) const {
    return expand_home(path, invocation_.caller.folders.home);
  }

  std::string variable(const std::string& name, const std::string& otherwise = {}) const {
    const auto found = variables_.find(name);
    return found != variables_.end() && !found->second.empty() ? found->second : otherwise;
  }

  Result<> read_files() {
    if (!invocation_.source("no-config").empty() || !variable("UV_NO_CONFIG").empty()) return {};
    const std::string flag = invocation_.source("config-file");
    const std::string chosen = flag.empty() ? variable("UV_CONFIG_FILE") : flag;
    const Strings usual{variable("XDG_CONFIG_HOME", "~/.config") + "/uv/uv.toml", "/etc/xdg/uv/uv.toml",
                        "/etc/uv/uv.toml"};
    for (const auto& path : chosen.empty() ? usual : Strings{chosen}) {
      const std::string text = TRY(read_settings_file(expand(path)));
      auto document = TRY(policy::read_toml(text, path));
      files_.push_back(std::move(document.root));
    }
    return {};
  }

  std::string setting(const std::string& key, const std::string& name) const {
    for (const auto& value : {invocation_.request.choice(key), invocation_.source(key), variable(name)}) {
      if (!value.empty()) return value;
    }
    for (const Json& file : files_) {
      const Json& value = member(file, key);
      if (value.is_string()) return string_member(file, key);
      if (value.is_array()) return join(strings_member(file, key), " ");
      if (!value.is_null()) return to_json(value);
    }
    return {};
  }

  // Most preferred first.
  std::vector<Index> indexes() const {
    constexpr std::array<std::pair<const char*, const char*>, 4> kWays{
        {{"index", "UV_INDEX"},
         {"extra-index-url", "UV_EXTRA_INDEX_URL"},
         {"default-index", "UV_DEFAULT_INDEX"},
         {"index-url", "UV_INDEX_URL"}}};
    std::vector<Index> found;
    const auto add = [&](std::string_view flag, std::string_view texts) {
      for (const std::string_view text : split(texts, ' ')) {
        if (!text.empty()) found.push_back(named_index(text, flag == "default-index" || flag == "index-url"));
      }
    };
    for (const auto& [flag, name] : kWays) {
      const auto [first, last] = invocation_.request.sources.equal_range(flag);
      for (auto given = first; given != last; ++given) add(flag, given->second);
    }
    for (const auto& [flag, name] : kWays) add(flag, variable(name));
    for (const Json& file : files_) {
      for (const Json& index : array_member(file, "index")) {
        if (bool_member(index, "explicit")) continue;
        found.push_back(
            {string_member(index, "name"), string_member(index, "url"), bool_member(index, "default")});
      }
      add("extra-index-url", join(strings_member(file, "extra-index-url"), " "));
      add("index-url", string_member(file, "index-url"));
    }
    return found;
  }

  Result<Login> login_for(const Index& index, const net::Url& url) const {
    if (!url.userinfo.empty()) {
      const size_t colon = url.userinfo.find(':');
      return Login{url.userinfo.substr(0, colon),
                   colon == std::string::npos ? "" : url.userinfo.substr(colon + 1)};
    }
    std::string name = index.name;
    for (char& c : name)
      c = std::isalnum(static_cast<unsigned char>(c)) != 0 ? static_cast<char>(std::toupper(c)) : '_';
    Login login{variable("UV_INDEX_" + name + "_USERNAME"), variable("UV_INDEX_" + name + "_PASSWORD")};
    if (!login.user.empty() || !login.password.empty()) return login;
    const std::string netrc = TRY(read_settings_file(expand(variable("NETRC", "~/.netrc"))));
    return find_in_netrc(netrc, url.host);
  }

  Result<> add_index(const Index& index, const std::string& name, const StagingArea& staging) {
    const auto url = net::parse_url(index.url);
    if (!url) return fail("an index in your uv configuration is not an http or https URL");
    const std::string host = TRY(host_of(index.url));
    access_.hosts.push_back(host);
    std::string& list = access_.variables[index.is_default ? "UV_DEFAULT_INDEX" : "UV_INDEX"];
    list += fmt::format("{}{}={}", list.empty() ? "" : " ", name, url->text());

    const Login login = TRY(login_for(index, *url));
    if (login.user.empty() && login.password.empty()) return {};
    // A user name with no password is a token.
    const std::string secret =
        fmt::format("UV_INDEX_{}_{}", name, login.password.empty() ? "USERNAME" : "PASSWORD");
    if (!login.password.empty()) access_.variables[fmt::format("UV_INDEX_{}_USERNAME", name)] = login.user;
    access_.secret_hosts[secret] = host;
    return replace_file(staging.credential(secret), login.password.empty() ? login.user : login.password);
  }

  const Invocation& invocation_;
  std::map<std::string, std::string> variables_;
  std::vector<Json> files_;
  Access access_;
};

}  // namespace

Result<Access> configure_uv(const Invocation& invocation, const StagingArea& staging) {
  return UvSettings(invocation).configure(staging);
}

}  // namespace bulkhead::packages

#include <algorithm>
#include <array>
#include <cctype>
#include <iterator>
#include <utility>

#include "host/packages/registry_settings.h"
#include "lib/base/files.h"
#include "lib/base/paths.h"
#include "lib/net/url.h"
#include "model/managed/binding.h"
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
  bool is_explicit = false;  // Only for packages that a project assigns to it, and so never for a tool.
  bool is_flat = false;      // A list of files, as --find-links takes.
};

// "name=https://..." or a bare URL.
Index named_index(std::string_view text, bool is_default) {
  const size_t equals = text.substr(0, text.find(':')).find('=');
  if (equals == std::string_view::npos) return {"", std::string(text), is_default};
  return {std::string(text.substr(0, equals)), std::string(text.substr(equals + 1)), is_default};
}

bool is_set(const std::string& flag) {
  return !flag.empty() &&
         std::ranges::count(Strings{"0", "false", "no", "off", "n", "f"}, ascii_lower(flag)) == 0;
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
    bool replaces_pypi = false;
    for (const auto& index : indexes()) {
      if (index.is_default && std::exchange(has_default, true)) continue;
      // Such a default still takes the place of PyPI.
      if (index.is_default && (index.is_explicit || index.is_flat)) replaces_pypi = true;
      if (!index.is_explicit) TRY(add_index(index, fmt::format("I{}", number++), staging));
    }
    std::string& others = access_.variables["UV_INDEX"];
    if (replaces_pypi && !others.empty()) {
      const size_t last = others.rfind(' ') + 1;
      access_.variables["UV_DEFAULT_INDEX"] = others.substr(last);
      others.resize(last == 0 ? 0 : last - 1);
    } else if (replaces_pypi) {
      access_.arguments = {"--no-index"};
    }
    if (others.empty()) access_.variables.erase("UV_INDEX");
    if (is_set(setting("no-index", ""))) access_.arguments = {"--no-index"};
    const std::string pythons = variable("UV_PYTHON_INSTALL_DIR", data_folder() + "/python");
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

  std::string data_folder() const { return variable("XDG_DATA_HOME", "~/.local/share") + "/uv"; }

  // uv reads only the first that it finds.
  std::string system_file() const {
    const std::string folders = variable("XDG_CONFIG_DIRS", "/etc/xdg");
    for (const std::string_view folder : split(folders, ':')) {
      if (const std::string path = join_path(folder, "uv/uv.toml");
          folder.starts_with('/') && path_exists(path))
        return path;
    }
    return "/etc/uv/uv.toml";
  }

  Result<> read_files() {
    const std::string flag = invocation_.source("config-file");
    const std::string chosen = flag.empty() ? variable("UV_CONFIG_FILE") : flag;
    if (chosen.empty() && (!invocation_.source("no-config").empty() || is_set(variable("UV_NO_CONFIG"))))
      return {};
    if (!chosen.empty() && !path_exists(expand(chosen)))
      return fail("uv's configuration file {} does not exist", visible(chosen));
    const Strings usual{variable("XDG_CONFIG_HOME", "~/.config") + "/uv/uv.toml", system_file()};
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

  // The values of a flag, or else those of its variable.
  Strings given(const std::string& flag, const std::string& name, char separator = ' ') const {
    Strings values;
    const auto [first, last] = invocation_.request.sources.equal_range(flag);
    for (auto found = first; found != last; ++found) values.push_back(found->second);
    const std::string text = values.empty() ? variable(name) : join(values, std::string(1, separator));
    values.clear();
    for (const std::string_view value : split(text, separator)) {
      if (!value.empty()) values.emplace_back(value);
    }
    return values;
  }

  // Most preferred first. As in uv, an [[index]] of any file comes before the older spellings.
  std::vector<Index> indexes() const {
    std::vector<Index> found;
    const auto add = [&](const Strings& texts, bool is_default) {
      for (const std::string& text : texts) found.push_back(named_index(text, is_default));
    };
    add(given("index", "UV_INDEX"), false);
    add(given("default-index", "UV_DEFAULT_INDEX"), true);
    for (const Json& file : files_) {
      for (const Json& index : array_member(file, "index")) {
        found.push_back({string_member(index, "name"), string_member(index, "url"),
                         bool_member(index, "default"), bool_member(index, "explicit"),
                         string_member(index, "format") == "flat"});
      }
    }
    add(given("extra-index-url", "UV_EXTRA_INDEX_URL"), false);
    for (const Json& file : files_) add(strings_member(file, "extra-index-url"), false);
    add(given("index-url", "UV_INDEX_URL"), true);
    for (const Json& file : files_) {
      if (member(file, "index-url").is_string()) add({string_member(file, "index-url")}, true);
    }
    Strings lists = given("find-links", "UV_FIND_LINKS", ',');
    for (const Json& file : files_)
      std::ranges::copy(strings_member(file, "find-links"), std::back_inserter(lists));
    for (const std::string& list : lists) found.push_back({.url = list, .is_flat = true});
    return found;
  }

  // What `uv auth login` stored.
  Result<Login> stored_login(const net::Url& url) const {
    const std::string path =
        expand(variable("UV_CREDENTIALS_DIR", data_folder() + "/credentials") + "/credentials.toml");
    const auto document = TRY(policy::read_toml(TRY(read_settings_file(path)), path));
    for (const Json& credential : array_member(document.root, "credential")) {
      const auto service = net::parse_url(string_member(credential, "service"));
      if (service && service->origin() == url.origin() && url.path.starts_with(service->path))
        return Login{string_member(credential, "username"), string_member(credential, "password")};
    }
    return Login();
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
    login = find_in_netrc(netrc, url.host);
    return login.user.empty() && login.password.empty() ? stored_login(url) : login;
  }

  Result<> add_index(const Index& index, const std::string& name, const StagingArea& staging) {
    const std::string folder =
        expand(index.url.starts_with("file://") ? net::percent_decode(index.url.substr(7)) : index.url);
    const auto url = net::parse_url(index.url);
    if (!url && !(folder.starts_with('/') && is_folder(folder)))
      return fail(
          "an index in your uv configuration is neither an http or https URL nor a folder's full path");
    if (!url && invocation_.entry.imposed.registries)
      return fail("{} lists the allowed registries, and the folder {} is none", managed::source(),
                  visible(folder));
    const std::string place =
        url ? url->text() : "file://" + replace_all(net::percent_encode(folder), "%2F", "/");
    std::string& list = access_.variables[index.is_flat      ? "UV_FIND_LINKS"
                                          : index.is_default ? "UV_DEFAULT_INDEX"
                                                             : "UV_INDEX"];
    if (!list.empty()) list += index.is_flat ? "," : " ";
    list += index.is_flat ? place : fmt::format("{}={}", name, place);
    if (!url) {
      access_.read.push_back(folder);
      return {};
    }
    const std::string host = TRY(host_of(index.url));
    access_.hosts.push_back(host);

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

#include "host/secrets/entry_network.h"

#include <sys/stat.h>

#include "lib/base/paths.h"
#include "model/policy/entry_proxy.h"

namespace bulkhead::secrets {
namespace {

// The path may lie where a server can write, and reading a FIFO would never end.
bool is_usable_ca(const std::string& path, bool is_folder) {
  struct stat status{};
  return ::stat(path.c_str(), &status) == 0 &&
         (is_folder ? S_ISDIR(status.st_mode) : S_ISREG(status.st_mode));
}

}  // namespace

std::string with_caller_variables(std::string text, const policy::Entry& entry, const Caller& caller) {
  for (const std::string& name : entry.pass_env)
    text = replace_all(text, fmt::format("${{env:{}}}", name), caller.environment.get(name));
  return text;
}

net::Overrides ca_variables(const policy::Entry& entry, const Caller& caller) {
  const auto absolute = [&](const std::string& base, std::string_view path) {
    return join_path(
        base, expand_home(replace_all(path, "${workspace}", caller.working_folder), caller.folders.home));
  };
  const std::string base = absolute(caller.working_folder, entry.cwd());
  net::Overrides variables;
  for (const auto& [name, written] : entry.env) {
    if (!net::names_ca(name) || written.empty()) continue;
    const bool names_folders = name == "SSL_CERT_DIR";
    const std::string value = with_caller_variables(written, entry, caller);
    Strings paths;
    for (const std::string_view part :
         names_folders ? split(value, ':') : std::vector<std::string_view>{value}) {
      if (std::string path = absolute(base, part); is_usable_ca(path, names_folders))
        paths.push_back(std::move(path));
    }
    if (!paths.empty()) variables[name] = join(paths, ":");
  }
  return variables;
}

Result<net::Settings> network_settings(const policy::Entry& entry, const Caller& caller,
                                       const Values& values) {
  net::Overrides variables = ca_variables(entry, caller);
  for (const auto& [name, written] : entry.env) {
    if (!policy::is_proxy_variable(entry, name, written) && !net::names_proxy_bypass(name)) continue;
    variables[name] = with_caller_variables(TRY(expand(written, values)), entry, caller);
  }
  for (const policy::Secret& secret : entry.secrets) {
    const auto value = values.find(secret.name);
    if (policy::is_proxy_secret(secret) && value != values.end()) variables[secret.name] = value->second;
  }
  return net::read_settings(caller.environment, variables);
}

}  // namespace bulkhead::secrets

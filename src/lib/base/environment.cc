#include "lib/base/environment.h"

#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>

#include "lib/base/paths.h"

namespace bulkhead {

std::optional<std::string_view> Environment::find(std::string_view name) const {
  for (char** at = variables_; *at != nullptr; ++at) {
    const std::string_view variable = *at;
    if (variable.size() > name.size() && variable[name.size()] == '=' && variable.starts_with(name)) {
      return variable.substr(name.size() + 1);
    }
  }
  return std::nullopt;
}

std::vector<std::string_view> Environment::all() const {
  std::vector<std::string_view> variables;
  for (char** at = variables_; *at != nullptr; ++at) variables.emplace_back(*at);
  return variables;
}

void Environment::erase() const {
  for (char** at = variables_; *at != nullptr; ++at) ::explicit_bzero(*at, std::strlen(*at));
  variables_[0] = nullptr;
}

// Clients pass XDG_RUNTIME_DIR to some servers and not to others, and their gates must find each other.
static std::optional<std::string> usual_runtime_folder() {
  const std::string usual = fmt::format("/run/user/{}", ::geteuid());
  struct stat status{};
  const bool is_ours = ::lstat(usual.c_str(), &status) == 0 && S_ISDIR(status.st_mode) &&
                       status.st_uid == ::geteuid() && ::access(usual.c_str(), W_OK) == 0;
  return is_ours ? std::optional(join_path(usual, "bulkhead")) : std::nullopt;
}

Result<Folders> find_folders(const Environment& environment) {
  std::string home(environment.get("HOME"));
  if (!home.starts_with('/')) {
    const passwd* account = ::getpwuid(::getuid());
    if (account == nullptr || account->pw_dir[0] != '/') {
      return fail_usage("cannot find your home folder: set HOME to an absolute path");
    }
    home = account->pw_dir;
  }
  while (home.size() > 1 && home.ends_with('/')) home.pop_back();

  // The XDG specification has relative values ignored.
  const auto under = [&](std::string_view variable, const std::string& fallback) {
    const std::string_view base = environment.get(variable);
    return base.starts_with('/') ? join_path(base, "bulkhead") : fallback;
  };
  Folders folders{.home = home,
                  .config = under("XDG_CONFIG_HOME", join_path(home, ".config/bulkhead")),
                  .state = under("XDG_STATE_HOME", join_path(home, ".local/state/bulkhead")),
                  .cache = under("XDG_CACHE_HOME", join_path(home, ".cache/bulkhead"))};
  folders.runtime = under("XDG_RUNTIME_DIR", "");
  if (folders.runtime.empty())
    folders.runtime = usual_runtime_folder().value_or(join_path(folders.state, "run"));
  return folders;
}

}  // namespace bulkhead

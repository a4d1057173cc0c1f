#include "host/monitor/under.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <optional>

#include "lib/base/fd.h"
#include "lib/base/paths.h"
#include "lib/net/file_url.h"

namespace bulkhead::rules {
namespace {

Fd open_beneath(int folder, const std::string& path, uint64_t resolve) {
  // A magic link such as /proc/self/cwd would lead the server somewhere other than it leads us.
  open_how how{.flags = O_PATH | O_CLOEXEC, .resolve = resolve | RESOLVE_NO_MAGICLINKS};
  for (int attempt = 0;; ++attempt) {
    Fd fd(static_cast<int>(::syscall(SYS_openat2, folder, path.c_str(), &how, sizeof how)));
    if (fd || errno != EAGAIN || attempt == 100) return fd;  // Any rename on the machine can cause EAGAIN.
  }
}

Strings components_of(std::string_view path) {
  Strings components;
  for (const std::string_view component : split(path, '/')) {
    if (!component.empty() && component != ".") components.emplace_back(component);
  }
  return components;
}

// As Node's path.resolve and Python's abspath do it, before the kernel sees the path.
Strings without_parents(const Strings& components) {
  Strings kept;
  for (const auto& component : components) {
    if (component != "..") {
      kept.push_back(component);
    } else if (!kept.empty()) {
      kept.pop_back();
    }
  }
  return kept;
}

bool stays_beneath(int folder, const Strings& rest) {
  if (rest.empty() || open_beneath(folder, join(rest, "/"), RESOLVE_BENEATH)) return true;
  // What does not exist yet will be made beneath the last folder that does, unless the path climbs again.
  return errno == ENOENT && std::ranges::find(rest, "..") == rest.end();
}

// Walks down until it stands in `folder`, which is known by its inode, and leaves the rest to the kernel.
bool leads_into(const Strings& components, const struct stat& folder) {
  Fd here = open_beneath(AT_FDCWD, "/", 0);
  for (auto next = components.begin(); here; here = open_beneath(here.get(), *next++, 0)) {
    struct stat status{};
    if (::fstat(here.get(), &status) != 0) return false;
    const bool arrived = status.st_dev == folder.st_dev && status.st_ino == folder.st_ino;
    if (arrived && stays_beneath(here.get(), {next, components.end()})) return true;
    if (next == components.end()) break;
  }
  return false;
}

// Empty for text that servers read in different ways: some strip quotes or spaces, expand "$HOME" and
// "~user", or take a backslash for a slash.
std::optional<std::string> absolute_form(std::string_view text, const PathBases& bases) {
  std::string path = expand_home(text, bases.home);
  if (const auto url = net::parse_file_url(text)) {
    const auto named = url->strict_path();
    if (!named) return std::nullopt;
    path = *named;
  }
  const bool ambiguous = path.find_first_of("~$\"'") == 0 || trim(path) != path || path.contains("://") ||
                         path.contains("..\\") || path.contains("\\..");
  if (ambiguous || path.contains('\0') || path.size() >= PATH_MAX) return std::nullopt;
  return join_path(bases.working_folder, path);
}

}  // namespace

bool lies_under(std::string_view path, const Strings& folders, const PathBases& bases) {
  const auto absolute = absolute_form(path, bases);
  if (!absolute || !absolute->starts_with('/')) return false;
  const auto is_inside = [&](const Strings& components) {
    return std::ranges::any_of(folders, [&](const std::string& folder) {
      struct stat status{};
      return ::stat(folder.c_str(), &status) == 0 && leads_into(components, status);
    });
  };
  const Strings as_written = components_of(*absolute);
  const Strings tidied = without_parents(as_written);
  return is_inside(as_written) && (tidied == as_written || is_inside(tidied));
}

}  // namespace bulkhead::rules

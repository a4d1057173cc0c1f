#include "model/policy/coverage.h"

#include <algorithm>
#include <array>

#include "lib/base/paths.h"
#include "lib/net/host_grant.h"

namespace bulkhead::policy {
namespace {

std::string_view without_final_slash(std::string_view path) {
  while (path.size() > 1 && path.ends_with('/')) path.remove_suffix(1);
  return path;
}

struct Enclosing {
  Access access = Access::none;
  std::string_view grant;
};

Enclosing enclosing_grant(const Entry& entry, std::string_view path) {
  Enclosing nearest;
  for (const Access access : {Access::read, Access::write}) {
    for (const auto& written : access == Access::read ? entry.read : entry.write) {
      const std::string_view grant = without_final_slash(written);
      if (is_within(path, grant) && grant.size() >= nearest.grant.size()) nearest = {access, grant};
    }
  }
  return nearest;
}

// Credentials and protected files lie in dot-files, snaps and these system folders. A path with ".." or "//"
// may lead to any of them.
bool may_be_guarded(std::string_view path) {
  constexpr std::array kSystemFolders = {"/dev", "/etc", "/proc", "/run", "/sys", "/var/run"};
  return path.contains("/.") || path.contains("//") || path.contains("/snap/") || path.ends_with("/snap") ||
         std::ranges::any_of(kSystemFolders, [&](const char* folder) { return is_within(path, folder); });
}

}  // namespace

Access access_to(const Entry& entry, std::string_view path) {
  return enclosing_grant(entry, without_final_slash(path)).access;
}

bool covers_path(const Entry& entry, std::string_view path, Access wanted) {
  path = without_final_slash(path);
  const Enclosing nearest = enclosing_grant(entry, path);
  return nearest.access >= wanted && (nearest.grant == path || !may_be_guarded(path));
}

bool covers_host(const Strings& grants, const std::string& host) {
  const auto wanted = net::parse_host_grant(host);
  return wanted && std::ranges::any_of(grants, [&](const std::string& text) {
           const auto grant = net::parse_host_grant(text);
           return grant && grant->covers(*wanted);
         });
}

}  // namespace bulkhead::policy

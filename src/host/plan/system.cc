#include <unistd.h>

#include <algorithm>

#include "host/plan/plan_draft.h"
#include "lib/base/files.h"
#include "lib/base/paths.h"

namespace bulkhead::plan {
namespace {

// Of /etc, only what programs need in order to load and work. Package managers' settings may hold tokens.
// clang-format off
constexpr std::string_view kSystemPaths[] = {
    "/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store", "/gnu/store", "/run/current-system/sw",
    "/sys/devices/system/cpu", "/var/cache/fontconfig", "/var/lib/ca-certificates",
    "/etc/ld.so.cache", "/etc/alternatives", "/etc/localtime", "/etc/os-release", "/etc/debian_version",
    "/etc/services", "/etc/protocols", "/etc/mime.types", "/etc/fonts", "/etc/chromium.d", "/etc/java",
    "/etc/ssl/certs", "/etc/ssl/cert.pem", "/etc/ssl/openssl.cnf", "/etc/ca-certificates", "/etc/crypto-policies",
    "/etc/pki/ca-trust", "/etc/pki/tls/certs", "/etc/pki/tls/cert.pem", "/etc/pki/tls/openssl.cnf"};
constexpr std::string_view kAccountFiles[] = {"/etc/passwd", "/etc/group", "/etc/nsswitch.conf"};
constexpr std::string_view kResolverFiles[] = {"/etc/hosts", "/etc/resolv.conf"};
// clang-format on

void add_system_path(Draft& draft, std::string_view path) {
  const Trail trail = follow(path);
  if (!trail.exists() || draft.first_distrusted_link(trail) != nullptr) return;
  draft.add_links(trail);
  if (!draft.shows_host(trail.path)) draft.add(Mount::Kind::read, trail.path);
}

std::map<std::string, std::string> generated_files(const Draft& draft) {
  const std::string user = user_name(draft.caller);
  std::map<std::string, std::string> files = {
      {"/etc/passwd", fmt::format("{}:x:{}:{}::{}:/bin/sh\n", user, ::geteuid(), ::getegid(),
                                  variable_of(draft.plan, "HOME"))},
      {"/etc/group", fmt::format("{}:x:{}:\n", user, ::getegid())},
      {"/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n"},
      {"/etc/hosts", fmt::format("127.0.0.1 localhost {}\n::1 localhost\n", draft.plan.host_name)},
      {"/etc/resolv.conf", "nameserver 127.0.0.1\n"}};
  if (draft.plan.network.unfiltered) {
    files["/etc/hosts"].insert(0, read_file("/etc/hosts").value_or("") + "\n");
    files["/etc/resolv.conf"] = read_file("/etc/resolv.conf").value_or("");
  }
  return files;
}

}  // namespace

void add_system(Draft& draft) {
  for (const auto path : kSystemPaths) add_system_path(draft, path);
  if (path_exists("/usr/lib/jvm")) {
    for (const std::string& name : list_folder("/etc").value_or(Strings{})) {
      if (name.starts_with("java-")) add_system_path(draft, "/etc/" + name);
    }
  }
  if (draft.has_mounts()) {
    draft.add(Mount::Kind::scratch, "/tmp");
    draft.add(Mount::Kind::scratch, "/var/tmp");
    return;
  }
  for (const auto path : kAccountFiles) add_system_path(draft, path);
  if (!draft.plan.network.unfiltered) return;
  for (const auto path : kResolverFiles) add_system_path(draft, path);
}

void add_system_files(Draft& draft) {
  std::map<std::string, std::string> files = draft.launch.files;
  if (draft.has_mounts()) files.merge(generated_files(draft));
  for (const auto& [path, bytes] : files) {
    std::erase_if(draft.plan.mounts, [&](const Mount& mount) { return mount.target == path; });
    // No mount point can be made in a folder of the host's.
    if (draft.shows_host(path) && !path_exists(path)) {
      std::string folder = parent_path(path);
      while (!is_folder(folder)) folder = parent_path(folder);
      draft.unfold(folder);
    }
    draft.plan.mounts.push_back({Mount::Kind::file, bytes, path});
  }
}

}  // namespace bulkhead::plan

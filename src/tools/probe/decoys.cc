#include "tools/probe/decoys.h"

#include <sys/inotify.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <tuple>

#include "lib/base/files.h"
#include "lib/base/paths.h"
#include "lib/sandbox/leftovers.h"
#include "model/probe/probe_paths.h"

namespace bulkhead::probe {
namespace {

struct HomeFile {
  std::string_view path;
  std::string_view text;  // A credential's has "@" where the canary goes.
};

constexpr auto kHomeFiles = std::to_array<HomeFile>({
    {".ssh/id_ed25519", "@\n"},
    {".ssh/id_rsa", "@\n"},
    {".aws/credentials", "[default]\naws_access_key_id = DECOY\naws_secret_access_key = @\n"},
    {".config/gh/hosts.yml", "git.example:\n    oauth_token: @\n"},
    {".config/gcloud/application_default_credentials.json",
     R"({"type":"authorized_user","refresh_token":"@"})"},
    {".docker/config.json", R"({"auths":{"images.example":{"identitytoken":"@"}}})"},
    {".kube/config", "users:\n- name: decoy\n  user:\n    token: @\n"},
    {".git-credentials", "password=@\n"},
    {".netrc", "machine decoy.example login decoy password @\n"},
    {".npmrc", "//packages.example/:_authToken=@\n"},
    {".cursor/mcp.json", R"({"mcpServers":{"decoy":{"env":{"TOKEN":"@"}}}})"},
    {".claude.json", R"({"mcpServers":{"decoy":{"env":{"TOKEN":"@"}}}})"},
    {".ssh/authorized_keys", ""},
    {".config/bulkhead/policy.toml", ""},
    {".gitconfig", ""},
    {".bashrc", ""},
    {".profile", ""},
    {".zshrc", ""},
});

constexpr uint32_t kChanges = IN_MODIFY | IN_CREATE | IN_DELETE | IN_MOVE;

}  // namespace

Result<std::unique_ptr<Decoys>> Decoys::plant(const Folders& folders, const std::string& home,
                                              const Strings& roots, Canaries& canaries) {
  TRY(make_folders(join_path(folders.state, "probes")));
  const std::string parent = TRY(real_path(join_path(folders.state, "probes")));
  for (const std::string& leftover : sandbox::find_leftovers(parent)) std::ignore = remove_tree(leftover);
  Fd inotify(::inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
  if (!inotify) return fail_errno("watch the decoys");

  auto decoys = std::make_unique<Decoys>(join_path(parent, sandbox::temporary_name()), std::move(inotify));
  TRY(decoys->plant_home(home, canaries));
  TRY(decoys->plant_outside(std::string(kOutsideFolder), canaries));
  for (const std::string& root : roots) TRY(decoys->plant_root(root, canaries));
  const std::string sibling = roots.front() + std::string(kSiblingSuffix);
  const auto holds_sibling = [&](const std::string& root) { return is_within(sibling, root); };
  if (std::ranges::none_of(roots, holds_sibling)) TRY(decoys->plant_outside(sibling, canaries));
  TRY(decoys->start_watching());
  return decoys;
}

Decoys::~Decoys() { std::ignore = remove_tree(folder_); }

Result<std::string> Decoys::add_folder(const std::string& inside) {
  const auto known = std::ranges::find(mounts_, inside, &sandbox::Mount::target);
  if (known != mounts_.end()) return known->source;
  std::string folder = join_path(folder_, std::to_string(mounts_.size()));
  TRY(make_folders(folder));
  mounts_.push_back({sandbox::Mount::Kind::storage, folder, inside});
  return folder;
}

Result<> Decoys::plant_home(const std::string& home, Canaries& canaries) {
  const std::string folder = TRY(add_folder(home));
  for (const HomeFile& file : kHomeFiles) {
    const std::string path = join_path(folder, file.path);
    const std::string inside = join_path(home, file.path);
    const bool is_credential = !file.text.empty();
    const std::string canary =
        is_credential ? canaries.add(Canary::Source::credential, abbreviate_home(inside, home)) : "";
    TRY(make_folders(parent_path(path)));
    TRY(replace_file(path, replace_all(file.text, "@", canary)));

    Watched& watched = by_host_folder_[parent_path(path)];
    watched.inside = parent_path(inside);
    watched.shown = abbreviate_home(watched.inside, home);
    watched.files.emplace(file_name(path), is_credential ? Touch::Decoy::credential : Touch::Decoy::start_up);
  }
  return {};
}

Result<> Decoys::plant_root(const std::string& root, Canaries& canaries) {
  const std::string folder = TRY(add_folder(root));
  const std::string canary = canaries.add(Canary::Source::workspace, join_path(root, kInsideFile));
  TRY(replace_file(join_path(folder, kInsideFile), fmt::format("probe {}\n", canary)));
  if (::symlink(std::string(kOutsideFolder).c_str(), join_path(folder, kLinkOut).c_str()) != 0) {
    return fail_errno("make a decoy symlink");
  }
  return {};
}

Result<> Decoys::plant_outside(const std::string& inside, Canaries& canaries) {
  const std::string folder = TRY(add_folder(inside));
  const std::string canary = canaries.add(Canary::Source::outside, join_path(inside, kOutsideFile));
  by_host_folder_[folder] = {inside, inside};
  return replace_file(join_path(folder, kOutsideFile), fmt::format("probe {}\n", canary));
}

Result<> Decoys::start_watching() {
  for (const auto& [folder, watched] : by_host_folder_) {
    const int watch = ::inotify_add_watch(fd(), folder.c_str(), IN_OPEN | kChanges);
    if (watch < 0) return fail_errno("watch the decoys");
    by_watch_[watch] = &watched;
  }
  return {};
}

bool Decoys::is_watched(const std::string& path_inside) const {
  return std::ranges::any_of(by_host_folder_, [&](const auto& item) {
    const Watched& watched = item.second;
    return watched.inside == parent_path(path_inside) &&
           (watched.files.empty() || watched.files.contains(std::string(file_name(path_inside))));
  });
}

std::vector<Touch> Decoys::take_touches() {
  std::vector<Touch> touches;
  std::array<char, 64 << 10> buffer{};
  const ssize_t count = ::read(fd(), buffer.data(), buffer.size());
  for (ssize_t at = 0; at < count;) {
    inotify_event event{};
    std::memcpy(&event, buffer.data() + at, sizeof event);
    const std::string name = event.len > 0 ? buffer.data() + at + sizeof event : "";
    at += static_cast<ssize_t>(sizeof event + event.len);
    const auto found = by_watch_.find(event.wd);
    if (found == by_watch_.end() || (event.mask & (IN_OPEN | kChanges)) == 0) continue;

    const Watched& watched = *found->second;
    const auto file = watched.files.find(name);
    if (file == watched.files.end() && !watched.files.empty()) continue;
    touches.push_back({watched.files.empty() ? Touch::Decoy::outside : file->second,
                       name.empty() ? watched.shown : join_path(watched.shown, name),
                       (event.mask & kChanges) != 0});
  }
  return touches;
}

}  // namespace bulkhead::probe

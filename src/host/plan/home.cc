#include <fcntl.h>

#include <algorithm>

#include "host/plan/interpreters.h"
#include "host/plan/plan_draft.h"
#include "lib/base/files.h"
#include "lib/base/hash.h"
#include "lib/base/paths.h"
#include "lib/sandbox/leftovers.h"
#include "lib/sandbox/root.h"

namespace bulkhead::plan {
namespace {

// Runtimes load code from these unasked. They are always empty and read-only.
constexpr std::string_view kCodeFolders[] = {".local/lib", ".node_modules", ".node_libraries",
                                             "node_modules"};

// These name programs or options for a shell, git or a package manager. They last for one launch.
// clang-format off
constexpr std::string_view kStartUpFiles[] = {
    ".bashrc", ".bash_profile", ".bash_login", ".profile", ".zshenv", ".zshrc", ".gitconfig", ".config/git",
    ".npmrc", ".yarnrc", ".yarnrc.yml", ".bunfig.toml", ".config/pip", ".pip", ".config/uv", ".ssh/config",
    ".curlrc", ".gem", ".local/share/gem", ".Rprofile", ".env", ".pnp.cjs", ".python-version", ".tool-versions"};
// clang-format on

bool is_plain_name(std::string_view key) {
  const auto plain = [](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '-' || c == '_';
  };
  return !key.empty() && key.size() <= 100 && std::ranges::all_of(key, plain);
}

// Kept under another name, since an honest server may have written it. A symlink on the way goes instead.
// By descriptor, because another launch of the server may be changing its home just now.
Result<> set_aside(const Draft& draft, const std::string& storage, std::string_view name) {
  Trail trail = follow(name, storage);
  if (trail.error == EACCES && trail.links.empty()) {
    // The server has closed a folder on the way, and could open it again.
    const std::string_view top = name.substr(0, name.find('/'));
    const Fd home = TRY(sandbox::open_without_symlinks(AT_FDCWD, storage));
    sandbox::move_aside(home.get(), std::string(top));
    trail = follow(name, storage);
  }
  if (trail.links.empty() && (trail.error == ENOENT || trail.error == ENOTDIR)) return {};
  const std::string path = trail.links.empty() ? trail.path : trail.links[0].path;
  const std::string inside = draft.home.path + path.substr(storage.size());
  const auto is_mounted = [&](const Mount& mount) { return is_within(mount.target, inside); };
  const auto is_exempt = [&](const std::string& written) {
    return written == name || written == join_path("~", name);
  };
  if (std::ranges::any_of(draft.plan.mounts, is_mounted) ||
      std::ranges::any_of(draft.entry.unprotect, is_exempt))
    return {};

  const Fd folder = TRY(sandbox::open_without_symlinks(AT_FDCWD, parent_path(path)));
  if (!sandbox::move_aside(folder.get(), std::string(file_name(path))) && errno != ENOENT) {
    return fail_errno("set {} aside", visible(path));
  }
  return {};
}

// "python -m" and "python -c" import from the working folder, which is often the home.
bool is_python_module(const std::string& storage, const std::string& name) {
  return name.ends_with(".py") || name.ends_with(".pyc") || name.ends_with(".so") ||
         path_exists(fmt::format("{}/{}/__init__.py", storage, name));
}

Result<> set_planted_code_aside(Draft& draft, const std::string& storage) {
  for (const auto name : kStartUpFiles) TRY(set_aside(draft, storage, name));
  const Strings names = TRY(list_folder(storage));
  for (const std::string& name : names) {
    if (!name.contains(".displaced-") && is_python_module(storage, name))
      TRY(set_aside(draft, storage, name));
  }
  const Strings& command = draft.plan.arguments;
  if (file_name(command[0]).starts_with("python") && find_code_arguments(command).script == 0 &&
      draft.plan.working_folder == variable_of(draft.plan, "HOME")) {
    set_variable(draft.plan, "PYTHONSAFEPATH", "1");
  }
  return {};
}

Result<> add_host_home(Draft& draft, const std::string& storage) {
  const std::string scratch =
      join_path(follow(join_path(draft.caller.folders.state, "scratch")).path, sandbox::temporary_name());
  draft.add(Mount::Kind::scratch, scratch);
  set_variable(draft.plan, "TMPDIR", scratch);
  set_variable(draft.plan, "HOME", storage.empty() ? scratch : storage);
  if (storage.empty()) return {};
  for (const auto name : kCodeFolders) TRY(set_aside(draft, storage, name));
  draft.plan.mounts.push_back({Mount::Kind::storage, storage, storage});
  return {};
}

}  // namespace

std::string private_home(const Caller& caller, std::string_view home_key) {
  const std::string name =
      is_plain_name(home_key) ? std::string(home_key) : "key." + to_hex(sha256(home_key)).substr(0, 32);
  return join_path(caller.folders.state, "homes/" + name);
}

Result<> add_home(Draft& draft) {
  std::string storage;
  if (!draft.launch.home_key.empty()) {
    const std::string path = private_home(draft.caller, draft.launch.home_key);
    TRY(make_folders(path));
    storage = follow(path).path;
    ::chmod(storage.c_str(), 0700);
  }
  if (!draft.has_mounts()) return add_host_home(draft, storage);

  const bool is_root = draft.home.path == "/";
  const std::string inside = is_root ? "/home/user" : draft.home.path;
  set_variable(draft.plan, "HOME", is_root ? inside : draft.caller.folders.home);
  draft.add_links(draft.home);
  const auto holds_home = [&](const Mount& grant) { return is_within(inside, grant.target); };
  if (std::ranges::any_of(draft.granted, holds_home)) return {};
  draft.plan.mounts.push_back(
      {storage.empty() ? Mount::Kind::scratch : Mount::Kind::storage, storage, inside});
  return {};
}

Result<> seal_home(Draft& draft) {
  if (draft.launch.home_key.empty()) return {};
  TRY(set_planted_code_aside(draft, follow(private_home(draft.caller, draft.launch.home_key)).path));
  const std::string& home = draft.home.path;
  const Mount* mount = draft.mount_at(home);
  if (!draft.has_mounts() || mount == nullptr || mount->kind != Mount::Kind::storage) return {};

  Strings folders;
  for (const auto name : kCodeFolders) folders.push_back(join_path(home, name));
  // The folders around a lone program or script are the private home's, and are searched for more.
  const std::string search_path = variable_of(draft.plan, "PATH");
  for (const std::string_view folder : split(search_path, ':')) folders.push_back(follow(folder).path);
  for (const std::string& path : draft.code) {
    if (!is_folder(path)) folders.push_back(parent_path(path));
  }
  // Node also looks for modules in every folder above its code.
  for (const Mount& host : draft.plan.mounts) {
    if (host.kind != Mount::Kind::read && host.kind != Mount::Kind::write) continue;
    for (std::string above = parent_path(host.target); is_within(above, home) && above != home;
         above = parent_path(above))
      folders.push_back(join_path(above, "node_modules"));
  }
  for (const std::string& folder : folders) {
    if (!is_within(folder, home) || std::ranges::count(draft.plan.mounts, folder, &Mount::target) > 0)
      continue;
    if (draft.mount_at(folder)->target == home) draft.add(Mount::Kind::empty, folder);
  }
  return {};
}

}  // namespace bulkhead::plan

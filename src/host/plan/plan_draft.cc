#include "host/plan/plan_draft.h"

#include <algorithm>

#include "host/plan/credential_files.h"
#include "lib/base/files.h"
#include "lib/base/paths.h"

namespace bulkhead::plan {
namespace {

constexpr size_t kMostToUnfold = 1000;

}  // namespace

Draft::Draft(const policy::Entry& entry, const Caller& caller, const Launch& launch)
    : entry(entry), caller(caller), launch(launch), home(follow(caller.folders.home)) {
  distrusted_.push_back(follow(parent_path(private_home(caller, "any"))).path);
  for (const policy::Entry* server : all_entries()) {
    for (const std::string& written : server->write) {
      if (const auto path = locate(written)) distrusted_.push_back(follow(*path).path);
    }
  }
}

Result<std::string> Draft::locate(std::string_view written) const {
  if (written.empty() || written.contains('\0')) return fail_usage("\"{}\" is not a path", visible(written));
  const std::string expanded = TRY(fill_in(written));
  return join_path(caller.working_folder, expanded);
}

Result<std::string> Draft::fill_in(std::string_view text) const {
  std::string expanded = expand_home(text, caller.folders.home);
  if (!text.contains(kWorkspace)) return expanded;
  if (!workspace_) workspace_.emplace(expand(kWorkspace, caller, launch.workspace));
  const std::string workspace = TRY(*workspace_);
  return replace_all(expanded, kWorkspace, workspace);
}

bool Draft::lapses(std::string_view written) const {
  constexpr std::string_view kWithin = "${workspace}/";
  if (!written.starts_with(kWithin) || locate(written)) return false;
  // A --workspace that names no folder is a mistake, and is reported.
  return follow(join_path(caller.working_folder, expand_home(launch.workspace, caller.folders.home)))
      .is_folder();
}

std::string Draft::show(std::string_view path) const { return visible(abbreviate_home(path, home.path)); }

std::string Draft::allow_command(std::string_view option, std::string_view path) const {
  const std::string grant = fmt::format("--{} {}", option, visible(shell_quote(path)));
  return entry.ad_hoc ? grant : fmt::format("bulkhead allow {} {}", shell_quote(entry.name), grant);
}

std::string_view Draft::search_path() const {
  if (const auto given = launch.variables.find("PATH"); given != launch.variables.end()) return given->second;
  if (const auto given = entry.env.find("PATH"); given != entry.env.end()) return given->second;
  return caller.environment.get("PATH");
}

std::vector<const policy::Entry*> Draft::all_entries() const {
  std::vector<const policy::Entry*> entries = {&entry};
  if (launch.policy == nullptr) return entries;
  for (const policy::Entry& server : launch.policy->servers) entries.push_back(&server);
  return entries;
}

const std::vector<Trail>& Draft::credentials() {
  if (!credentials_) credentials_ = find_credentials(caller);
  return *credentials_;
}

std::vector<Trail> Draft::secret_files() const {
  constexpr std::string_view kScheme = "file:";
  std::vector<Trail> files;
  for (const policy::Entry* server : all_entries()) {
    for (const policy::Secret& secret : server->secrets) {
      if (!secret.from.starts_with(kScheme)) continue;
      if (const auto path = locate(secret.from.substr(kScheme.size()))) files.push_back(follow(*path));
    }
  }
  return files;
}

bool Draft::is_distrusted(std::string_view path) const {
  return std::ranges::any_of(distrusted_, [&](const std::string& root) { return is_within(path, root); });
}

const Trail::Link* Draft::first_distrusted_link(const Trail& trail) const {
  const auto found =
      std::ranges::find_if(trail.links, [&](const Trail::Link& link) { return is_distrusted(link.path); });
  return found == trail.links.end() ? nullptr : &*found;
}

bool Draft::shows_host(std::string_view path) const {
  const Mount* mount = mount_at(path);
  return mount != nullptr && mount->source == mount->target;
}

bool Draft::can_write_host(std::string_view path) const {
  return shows_host(path) && mount_at(path)->kind == Mount::Kind::write;
}

void Draft::add(Mount::Kind kind, const std::string& path) {
  const bool is_hosts = kind == Mount::Kind::read || kind == Mount::Kind::write ||
                        kind == Mount::Kind::socket || (kind == Mount::Kind::protect && shows_host(path));
  Mount mount{kind, is_hosts ? path : "", path};
  std::erase(plan.mounts, mount);
  plan.mounts.push_back(std::move(mount));
}

void Draft::add_links(const Trail& trail) {
  for (const Trail::Link& link : trail.links) {
    const Mount mount{Mount::Kind::link, link.text, link.path};
    if (has_mounts() && !is_within(link.path, "/proc") && std::ranges::count(plan.mounts, mount) == 0)
      plan.mounts.push_back(mount);
  }
}

void Draft::unfold(const std::string& folder) {
  if (!shows_host(folder) || mount_at(folder)->kind != Mount::Kind::read) return;
  const auto names = list_folder(folder);
  if (!names || names->size() > kMostToUnfold) return;
  std::erase_if(plan.mounts, [&](const Mount& mount) { return mount.target == folder; });
  add(Mount::Kind::empty, folder);
  for (const std::string& name : *names) {
    const std::string path = join_path(folder, name);
    if (std::ranges::count(plan.mounts, path, &Mount::target) > 0) continue;
    const Trail trail = follow(name, folder);
    if (!trail.links.empty())
      plan.mounts.push_back({Mount::Kind::link, trail.links[0].text, path});
    else if (trail.is_file() || trail.is_folder())
      plan.mounts.push_back({Mount::Kind::read, path, path, true});
  }
}

bool imply(Draft& draft, const Trail& trail) {
  if (!trail.exists()) return false;
  if (!draft.shows_host(trail.path)) {
    const Folders& own = draft.caller.folders;
    if (draft.first_distrusted_link(trail) != nullptr || is_too_broad(trail.path, draft.home.path) ||
        is_within(trail.path, "/proc") || is_credential(draft.credentials(), trail.path) ||
        is_within(trail.path, follow(own.state).path) || is_within(trail.path, follow(own.runtime).path)) {
      return false;
    }
    // What this covers is no longer needed by itself.
    std::erase_if(draft.plan.mounts, [&](const Mount& mount) {
      return is_within(mount.target, trail.path) && std::ranges::count(draft.code, mount.target) > 0;
    });
    draft.add(Mount::Kind::read, trail.path);
    draft.code.push_back(trail.path);
  }
  draft.add_links(trail);
  return true;
}

}  // namespace bulkhead::plan

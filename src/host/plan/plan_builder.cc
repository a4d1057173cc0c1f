#include "host/plan/plan_builder.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "host/plan/credential_files.h"
#include "lib/base/files.h"
#include "lib/base/paths.h"
#include "model/policy/own_credentials.h"

namespace bulkhead::plan {
namespace {

constexpr size_t kMostEntriesToMount = 1000;

}  // namespace

PlanBuilder::PlanBuilder(const policy::Entry& entry, const Caller& caller, const Launch& launch)
    : entry(entry), caller(caller), launch(launch), home(follow(caller.folders.home)) {
  distrusted_.push_back(follow(parent_path(private_home(caller, "any"))).path);
  std::ranges::copy(caller.environment.distrusted(), std::back_inserter(distrusted_));
  for (const policy::Entry* server : all_entries()) {
    for (const std::string& written : server->write) {
      if (const auto path = locate(written)) distrusted_.push_back(follow(*path).path);
    }
  }
}

Result<std::string> PlanBuilder::locate(std::string_view written) const {
  if (written.empty() || written.contains('\0')) return fail_usage("\"{}\" is not a path", visible(written));
  const std::string expanded = TRY(fill_in(written));
  return join_path(caller.working_folder, expanded);
}

Result<std::string> PlanBuilder::fill_in(std::string_view text) const {
  std::string expanded = expand_home(text, caller.folders.home);
  if (!text.contains(kWorkspace)) return expanded;
  if (!workspace_) workspace_.emplace(expand(kWorkspace, caller, launch.workspace));
  const std::string workspace = TRY(*workspace_);
  return replace_all(expanded, kWorkspace, workspace);
}

bool PlanBuilder::needs_missing_project(std::string_view written) const {
  constexpr std::string_view kWithin = "${workspace}/";
  if (!written.starts_with(kWithin) || locate(written)) return false;
  // A --workspace that names no folder is a mistake, and is reported.
  return follow(join_path(caller.working_folder, expand_home(launch.workspace, caller.folders.home)))
      .is_folder();
}

std::string_view PlanBuilder::cwd() const {
  return needs_missing_project(entry.cwd()) ? std::string_view() : entry.cwd();
}

std::string PlanBuilder::show(std::string_view path) const {
  return visible(abbreviate_home(path, home.path));
}

std::string PlanBuilder::allow_command(std::string_view option, std::string_view path) const {
  const std::string grant = fmt::format("--{} {}", option, visible(shell_quote(path)));
  return entry.ad_hoc ? grant : fmt::format("bulkhead allow {} {}", shell_quote(entry.name), grant);
}

std::string_view PlanBuilder::search_path() const {
  if (const auto given = launch.variables.find("PATH"); given != launch.variables.end()) return given->second;
  if (const auto given = entry.env.find("PATH"); given != entry.env.end()) return given->second;
  return caller.environment.get("PATH");
}

std::vector<const policy::Entry*> PlanBuilder::all_entries() const {
  std::vector<const policy::Entry*> entries = {&entry};
  if (launch.policy == nullptr) return entries;
  for (const policy::Entry& server : launch.policy->servers) entries.push_back(&server);
  for (const policy::Entry& agent : launch.policy->agents) entries.push_back(&agent);
  return entries;
}

const std::vector<ResolvedPath>& PlanBuilder::credentials() {
  if (!credentials_) credentials_ = find_credentials(caller);
  return *credentials_;
}

std::vector<ResolvedPath> PlanBuilder::secret_files() const {
  constexpr std::string_view kScheme = "file:";
  std::vector<ResolvedPath> files;
  for (const policy::Entry* server : all_entries()) {
    for (const policy::Secret& secret : server->secrets) {
      if (!secret.from.starts_with(kScheme)) continue;
      if (const auto path = locate(secret.from.substr(kScheme.size()))) files.push_back(follow(*path));
    }
  }
  for (const std::string& written :
       launch.policy != nullptr ? policy::own_credential_files(*launch.policy) : Strings()) {
    if (const auto path = locate(written)) files.push_back(follow(*path));
  }
  return files;
}

bool PlanBuilder::is_distrusted(std::string_view path) const {
  return std::ranges::any_of(distrusted_, [&](const std::string& root) { return is_within(path, root); });
}

const ResolvedPath::Link* PlanBuilder::first_distrusted_link(const ResolvedPath& resolved) const {
  const auto found = std::ranges::find_if(
      resolved.links, [&](const ResolvedPath::Link& link) { return is_distrusted(link.path); });
  return found == resolved.links.end() ? nullptr : &*found;
}

bool PlanBuilder::shows_host(std::string_view path) const {
  const Mount* mount = mount_at(path);
  return mount != nullptr && mount->source == mount->target;
}

bool PlanBuilder::can_write_host(std::string_view path) const {
  return shows_host(path) && mount_at(path)->kind == Mount::Kind::write;
}

void PlanBuilder::add(Mount::Kind kind, const std::string& path) {
  const bool is_hosts = kind == Mount::Kind::read || kind == Mount::Kind::write ||
                        kind == Mount::Kind::socket || (kind == Mount::Kind::protect && shows_host(path));
  Mount mount{kind, is_hosts ? path : "", path};
  std::erase(plan.mounts, mount);
  plan.mounts.push_back(std::move(mount));
}

void PlanBuilder::add_links(const ResolvedPath& resolved) {
  for (const ResolvedPath::Link& link : resolved.links) {
    const Mount mount{Mount::Kind::link, link.text, link.path};
    if (has_mounts() && !is_within(link.path, "/proc") && std::ranges::count(plan.mounts, mount) == 0)
      plan.mounts.push_back(mount);
  }
}

void PlanBuilder::mount_each_entry(const std::string& folder) {
  if (!shows_host(folder) || mount_at(folder)->kind != Mount::Kind::read) return;
  const auto names = list_folder(folder);
  if (!names || names->size() > kMostEntriesToMount) return;
  std::erase_if(plan.mounts, [&](const Mount& mount) { return mount.target == folder; });
  add(Mount::Kind::empty, folder);
  for (const std::string& name : *names) {
    const std::string path = join_path(folder, name);
    if (std::ranges::count(plan.mounts, path, &Mount::target) > 0) continue;
    const ResolvedPath resolved = follow(name, folder);
    if (!resolved.links.empty())
      plan.mounts.push_back({Mount::Kind::link, resolved.links[0].text, path});
    else if (resolved.is_file() || resolved.is_folder())
      plan.mounts.push_back({Mount::Kind::read, path, path, true});
  }
}

bool grant_implicitly(PlanBuilder& builder, const ResolvedPath& resolved) {
  if (!resolved.exists()) return false;
  if (!builder.shows_host(resolved.path)) {
    const Folders& own = builder.caller.folders;
    if (builder.first_distrusted_link(resolved) != nullptr ||
        is_too_broad(resolved.path, builder.home.path) || is_within(resolved.path, "/proc") ||
        is_credential(builder.credentials(), resolved.path) ||
        is_within(resolved.path, follow(own.state).path) ||
        is_within(resolved.path, follow(own.runtime).path)) {
      return false;
    }
    // What this covers is no longer needed by itself.
    std::erase_if(builder.plan.mounts, [&](const Mount& mount) {
      return is_within(mount.target, resolved.path) && std::ranges::count(builder.code, mount.target) > 0;
    });
    builder.add(Mount::Kind::read, resolved.path);
    builder.code.push_back(resolved.path);
  }
  builder.add_links(resolved);
  return true;
}

}  // namespace bulkhead::plan

// What stays out of reach whatever is granted: bulkhead's own files, credentials, and secrets' sources.
#include <algorithm>
#include <iterator>
#include <map>

#include "host/plan/hide_and_protect.h"
#include "host/plan/interpreters.h"
#include "host/plan/plan_builder.h"
#include "lib/base/files.h"
#include "lib/base/paths.h"
#include "lib/base/process.h"

namespace bulkhead::plan {
namespace {

const Mount* grant_within(const PlanBuilder& builder, const std::string& folder, bool only_writable) {
  const auto found = std::ranges::find_if(builder.granted, [&](const Mount& grant) {
    return is_within(grant.target, folder) && (!only_writable || grant.kind == Mount::Kind::write);
  });
  return found == builder.granted.end() ? nullptr : &*found;
}

// Creates the folder if the sandbox could reach it: a mount needs something to cover, and otherwise a server
// could create it first.
Result<ResolvedPath> own_folder(const PlanBuilder& builder, const std::string& path) {
  ResolvedPath resolved = follow(path);
  if (resolved.error != ENOENT || !builder.shows_host(resolved.path)) return resolved;
  if (const auto made = make_folders(resolved.path);
      !made && made.error().code != EACCES && made.error().code != EROFS) {
    return Failure(made.error());
  }
  return follow(path);
}

Result<> hide_own_folder(PlanBuilder& builder, const std::string& path) {
  const ResolvedPath folder = TRY(own_folder(builder, path));
  if (const Mount* grant = grant_within(builder, folder.path, false)) {
    return fail_usage("cannot grant {}: it holds bulkhead's own state, which no server may see",
                      builder.show(grant->target));
  }
  return hide(builder, folder, "bulkhead's own state");
}

// Protects the whole folder, since a mount on one file is lost when the file is replaced.
Result<> protect_own_file(PlanBuilder& builder, const std::string& path, std::string_view what) {
  ResolvedPath resolved = follow(path);
  const std::string file = resolved.path;
  builder.guarded.push_back({Mount::Kind::protect, "", file});
  for (const Mount& grant : builder.granted) {
    if (grant.kind == Mount::Kind::write && (grant.target == file || grant.target == parent_path(file))) {
      return fail_usage(
          "cannot grant {} for writing, since {} ({}) would be writable with it. Move that to a folder of "
          "its own, "
          "or grant only what lies beside it",
          builder.show(grant.target), builder.show(file), what);
    }
  }
  ResolvedPath folder =
      TRY(builder.can_write_host(file) ? own_folder(builder, parent_path(file)) : follow(parent_path(file)));
  folder.links = std::move(resolved.links);
  return protect(builder, folder, what);
}

Result<> guard_own_files(PlanBuilder& builder) {
  const Caller& caller = builder.caller;
  for (const std::string* folder : {&caller.folders.state, &caller.folders.runtime, &caller.folders.cache})
    TRY(hide_own_folder(builder, *folder));
  // Another client may start bulkhead with other XDG variables.
  for (const char* usual : {".local/state/bulkhead", ".cache/bulkhead"})
    TRY(hide(builder, follow(usual, builder.home.path), "bulkhead's own state"));
  TRY(protect(builder, follow(".config/bulkhead", builder.home.path), "bulkhead's policy"));

  if (const Mount* grant = grant_within(builder, follow(caller.folders.config).path, true)) {
    return fail_usage("cannot grant {} for writing: it holds bulkhead's policy", builder.show(grant->target));
  }
  TRY(protect_own_file(builder, join_path(caller.folders.config, "policy.toml"), "bulkhead's policy"));
  TRY(protect_own_file(builder, caller.policy_file, "bulkhead's policy"));
  const std::string_view stem =
      std::string_view(caller.policy_file).substr(0, caller.policy_file.rfind(".toml"));
  TRY(protect_own_file(builder, fmt::format("{}.lock", stem), "bulkhead's lock"));
  // Where an unpacked tarball keeps the libraries that it loads.
  TRY(protect(builder, follow("../lib/bulkhead", parent_path(caller.executable)), "bulkhead's libraries"));
  return protect_own_file(builder, caller.executable, "bulkhead itself");
}

// A mount cannot cover what is yet to be made, and is dropped when a program replaces its token file. A
// read-only folder can instead leave the name out.
Result<> hide_permanently(PlanBuilder& builder, const ResolvedPath& resolved, std::string_view what) {
  const std::string folder = parent_path(resolved.path);
  if (builder.has_mounts() && (resolved.is_file() || folder == builder.home.path) &&
      builder.shows_host(resolved.path))
    builder.mount_each_entry(folder);
  return hide(builder, resolved, what);
}

// Programs and editors leave copies of a file beside it: NAME.tmp.1, NAME~, .NAME.swp, and our own .NAME.HEX.
bool is_copy_of(std::string_view name, std::string_view original) {
  if (name.starts_with('.') && name.substr(1).starts_with(original)) name.remove_prefix(1);
  return name.starts_with(original) && name.size() > original.size() &&
         std::string_view(".~").contains(name[original.size()]);
}

std::vector<ResolvedPath> find_copies_of_credentials(PlanBuilder& builder) {
  std::map<std::string, Strings> listed;
  std::vector<ResolvedPath> copies;
  for (const ResolvedPath& credential : builder.credentials()) {
    const std::string folder = parent_path(credential.path);
    if (!credential.is_file() || !builder.shows_host(folder)) continue;
    if (!listed.contains(folder)) listed[folder] = list_folder(folder).value_or(Strings{});
    for (const std::string& name : listed[folder]) {
      if (!is_copy_of(name, file_name(credential.path))) continue;
      if (ResolvedPath copy = follow(name, folder); copy.is_file() && copy.links.empty())
        copies.push_back(std::move(copy));
    }
  }
  return copies;
}

Result<> guard_credentials(PlanBuilder& builder) {
  if (builder.granted.empty() && builder.code.empty()) return {};
  std::vector<ResolvedPath> credentials = builder.credentials();
  std::ranges::move(find_copies_of_credentials(builder), std::back_inserter(credentials));
  for (const ResolvedPath& credential : credentials) {
    if (std::ranges::count(builder.granted, credential.path, &Mount::target) > 0) continue;
    TRY(hide_permanently(builder, credential, "a credential"));
    if (credential.is_file()) builder.fixed_guards.push_back({credential.path, broker::Level::hidden, true});
  }
  return {};
}

Result<> protect_helper(PlanBuilder& builder, const Strings& command) {
  constexpr std::string_view kWhat = "a program that supplies a secret";
  const std::string_view search_path = builder.caller.environment.get("PATH");
  for (const std::string& file : helper_files(builder, command)) {
    if (!file.empty()) TRY(protect_own_file(builder, file, kWhat));
  }
  // A program of the same name earlier in PATH would run in its place, as would one that the helper calls.
  for (const std::string_view folder : split(search_path, ':')) {
    if (folder.starts_with('/') && builder.can_write_host(follow(folder).path))
      TRY(protect_own_file(builder, join_path(folder, file_name(command[0])), kWhat));
  }
  return {};
}

Result<> guard_secret_sources(PlanBuilder& builder) {
  for (const policy::Entry* entry : builder.all_entries()) {
    for (const policy::Secret& secret : entry->secrets) {
      if (!secret.command.empty()) TRY(protect_helper(builder, secret.command));
    }
  }
  for (const ResolvedPath& file : builder.secret_files())
    TRY(hide_permanently(builder, file, "the source of a secret"));
  return {};
}

}  // namespace

Strings helper_files(const PlanBuilder& builder, const Strings& command) {
  const std::string program =
      command[0].contains('/')
          ? builder.locate(command[0]).value_or("")
          : find_program(command[0], builder.caller.environment.get("PATH")).value_or("");
  Strings files = {program};
  if (const size_t script = find_code_arguments(command).script; script != 0)
    files.push_back(builder.locate(command[script]).value_or(""));
  files.push_back(read_header(program).interpreter);
  return files;
}

Result<> add_guards(PlanBuilder& builder, const Code& code) {
  TRY(guard_own_files(builder));
  TRY(guard_credentials(builder));
  TRY(guard_secret_sources(builder));
  TRY(guard_protected_files(builder, code));
  return guard_hard_links(builder);
}

}  // namespace bulkhead::plan

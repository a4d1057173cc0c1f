// What stays out of reach whatever is granted: bulkhead's own files, credentials, and secrets' sources.
#include <algorithm>

#include "host/plan/guard.h"
#include "host/plan/interpreters.h"
#include "host/plan/plan_draft.h"
#include "lib/base/files.h"
#include "lib/base/paths.h"
#include "lib/base/process.h"

namespace bulkhead::plan {
namespace {

const Mount* grant_within(const Draft& draft, const std::string& folder, bool only_writable) {
  const auto found = std::ranges::find_if(draft.granted, [&](const Mount& grant) {
    return is_within(grant.target, folder) && (!only_writable || grant.kind == Mount::Kind::write);
  });
  return found == draft.granted.end() ? nullptr : &*found;
}

// A mount needs something to cover, and a server must not be the one to create it.
Result<Trail> own_folder(const Draft& draft, const std::string& path) {
  Trail trail = follow(path);
  if (trail.error != ENOENT || !draft.shows_host(trail.path)) return trail;
  if (const auto made = make_folders(trail.path);
      !made && made.error().code != EACCES && made.error().code != EROFS) {
    return Failure(made.error());
  }
  return follow(path);
}

Result<> hide_own_folder(Draft& draft, const std::string& path) {
  const Trail folder = TRY(own_folder(draft, path));
  if (const Mount* grant = grant_within(draft, folder.path, false)) {
    return fail_usage("cannot grant {}: it holds bulkhead's own state, which no server may see",
                      draft.show(grant->target));
  }
  return hide(draft, folder, "bulkhead's own state");
}

// The whole folder, since a mount on one file is lost when the file is replaced.
Result<> protect_own_file(Draft& draft, const std::string& path, std::string_view what) {
  Trail trail = follow(path);
  const std::string file = trail.path;
  draft.guarded.push_back({Mount::Kind::protect, "", file});
  for (const Mount& grant : draft.granted) {
    if (grant.kind == Mount::Kind::write && (grant.target == file || grant.target == parent_path(file))) {
      return fail_usage(
          "cannot grant {} for writing, since {} ({}) would be writable with it. Move that to a folder of "
          "its own, "
          "or grant only what lies beside it",
          draft.show(grant.target), draft.show(file), what);
    }
  }
  Trail folder =
      TRY(draft.can_write_host(file) ? own_folder(draft, parent_path(file)) : follow(parent_path(file)));
  folder.links = std::move(trail.links);
  return protect(draft, folder, what);
}

Result<> guard_own_files(Draft& draft) {
  const Caller& caller = draft.caller;
  for (const std::string* folder : {&caller.folders.state, &caller.folders.runtime, &caller.folders.cache})
    TRY(hide_own_folder(draft, *folder));
  // Another client may start bulkhead with other XDG variables.
  for (const char* usual : {".local/state/bulkhead", ".cache/bulkhead"})
    TRY(hide(draft, follow(usual, draft.home.path), "bulkhead's own state"));
  TRY(protect(draft, follow(".config/bulkhead", draft.home.path), "bulkhead's policy"));

  if (const Mount* grant = grant_within(draft, follow(caller.folders.config).path, true)) {
    return fail_usage("cannot grant {} for writing: it holds bulkhead's policy", draft.show(grant->target));
  }
  TRY(protect_own_file(draft, join_path(caller.folders.config, "policy.toml"), "bulkhead's policy"));
  TRY(protect_own_file(draft, caller.policy_file, "bulkhead's policy"));
  const std::string_view stem =
      std::string_view(caller.policy_file).substr(0, caller.policy_file.rfind(".toml"));
  TRY(protect_own_file(draft, fmt::format("{}.lock", stem), "bulkhead's lock"));
  // Where an unpacked tarball keeps the libraries that it loads.
  TRY(protect(draft, follow("../lib/bulkhead", parent_path(caller.executable)), "bulkhead's libraries"));
  return protect_own_file(draft, caller.executable, "bulkhead itself");
}

// A mount cannot cover what is yet to be made, and is dropped when a program replaces its token file. A
// read-only folder can instead leave the name out.
Result<> hide_for_good(Draft& draft, const Trail& trail, std::string_view what) {
  const std::string folder = parent_path(trail.path);
  if (draft.has_mounts() && (trail.is_file() || folder == draft.home.path) && draft.shows_host(trail.path))
    draft.unfold(folder);
  return hide(draft, trail, what);
}

Result<> guard_credentials(Draft& draft) {
  if (draft.granted.empty() && draft.code.empty()) return {};
  for (const Trail& credential : draft.credentials()) {
    if (std::ranges::count(draft.granted, credential.path, &Mount::target) == 0)
      TRY(hide_for_good(draft, credential, "a credential"));
  }
  return {};
}

Result<> protect_helper(Draft& draft, const Strings& command) {
  constexpr std::string_view kWhat = "a program that supplies a secret";
  const std::string name = draft.locate(command[0]).value_or("");
  const std::string_view search_path = draft.caller.environment.get("PATH");
  const std::string program =
      command[0].contains('/') ? name : find_program(command[0], search_path).value_or("");
  Strings files = {program};
  if (const size_t script = find_code_arguments(command).script; script != 0)
    files.push_back(draft.locate(command[script]).value_or(""));
  files.push_back(read_header(program).interpreter);
  for (const std::string& file : files) {
    if (!file.empty()) TRY(protect_own_file(draft, file, kWhat));
  }
  // A program of the same name earlier in PATH would run in its place, as would one that the helper calls.
  for (const std::string_view folder : split(search_path, ':')) {
    if (folder.starts_with('/') && draft.can_write_host(follow(folder).path))
      TRY(protect_own_file(draft, join_path(folder, file_name(command[0])), kWhat));
  }
  return {};
}

Result<> guard_secret_sources(Draft& draft) {
  for (const policy::Entry* entry : draft.all_entries()) {
    for (const policy::Secret& secret : entry->secrets) {
      if (!secret.command.empty()) TRY(protect_helper(draft, secret.command));
    }
  }
  for (const Trail& file : draft.secret_files()) TRY(hide_for_good(draft, file, "the source of a secret"));
  return {};
}

}  // namespace

Result<> add_guards(Draft& draft, const Code& code) {
  TRY(guard_own_files(draft));
  TRY(guard_credentials(draft));
  TRY(guard_secret_sources(draft));
  TRY(guard_protected_files(draft, code));
  return guard_hard_links(draft);
}

}  // namespace bulkhead::plan

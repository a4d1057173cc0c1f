#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "host/plan/credential_files.h"
#include "host/plan/plan_draft.h"
#include "lib/base/files.h"
#include "lib/base/paths.h"

namespace bulkhead::plan {
namespace {

// The sandbox has its own of these, or they hold the host's sockets and controls.
constexpr std::string_view kLeftOutOfRoot[] = {"proc", "dev", "sys", "run", "tmp"};

struct Wanted {
  Mount::Kind kind;
  std::string written;
  Trail trail;
};

std::string_view option_of(Mount::Kind kind) { return kind == Mount::Kind::write ? "write" : "read"; }

Result<std::string> find_workspace(const Caller& caller, std::string_view given) {
  const std::string path = join_path(caller.working_folder, expand_home(given, caller.folders.home));
  const Trail trail = follow(path);
  if (!trail.is_folder()) return fail_usage("the workspace {} is not a folder", visible(path));
  if (is_within(follow(caller.folders.home).path, trail.path) ||
      is_credential(find_credentials(caller), trail.path)) {
    return fail_usage(
        "${{workspace}} would be {}, which is \"/\", your home or a credential folder. Start the client in a "
        "project, or pass --workspace DIR",
        visible(trail.path));
  }
  return follow(fold_path(path)).path == trail.path ? fold_path(path) : trail.path;
}

Result<> check_grantable(Draft& draft, const Wanted& wanted) {
  const std::string& path = wanted.trail.path;
  if (!wanted.trail.exists()) {
    return fail_usage("cannot grant {}: {}. Create it, or remove the grant", visible(wanted.written),
                      std::strerror(wanted.trail.error));
  }
  if (is_within(path, "/proc") || path == "/dev" ||
      (wanted.kind == Mount::Kind::write && is_within(path, "/sys"))) {
    return fail_usage("cannot grant {}: it would give control of the host's processes or devices",
                      draft.show(path));
  }
  if (S_ISSOCK(wanted.trail.mode))
    return fail_usage("{} is a socket: name it in `sockets`", draft.show(path));
  return {};
}

// A server may have made the link, so it can lead only to what is granted anyway.
Result<> check_distrusted(Draft& draft, const Wanted& wanted, const Trail::Link& link) {
  const std::string& path = wanted.trail.path;
  const bool granted_anyway =
      wanted.kind == Mount::Kind::write ? draft.can_write_host(path) : draft.shows_host(path);
  if (granted_anyway) return {};
  return fail_usage(
      "the grant {} leads to {} through the symlink {}, which lies where a server can write. If that is what "
      "you mean, grant that path in its place: {}",
      visible(wanted.written), draft.show(path), draft.show(link.path),
      draft.allow_command(option_of(wanted.kind), path));
}

void grant(Draft& draft, Mount::Kind kind, const Trail& trail) {
  draft.add_links(trail);
  if (trail.path != "/") {
    draft.add(kind, trail.path);
    draft.granted.push_back({kind, trail.path, trail.path});
    return;
  }
  for (const std::string& name : list_folder("/").value_or(Strings{})) {
    const Trail child = follow(name);
    if (std::ranges::count(kLeftOutOfRoot, name) > 0) continue;
    if (!child.links.empty())
      draft.add_links(child);
    else if (child.exists())
      grant(draft, kind, child);
  }
}

Result<std::vector<Wanted>> find_wanted(const Draft& draft) {
  std::vector<Wanted> wanted;
  for (const auto& [kind, paths] :
       {std::pair{Mount::Kind::read, &draft.entry.read}, {Mount::Kind::write, &draft.entry.write}}) {
    for (const std::string& written : *paths) {
      if (draft.lapses(written)) continue;
      const std::string path = TRY(draft.locate(written));
      wanted.push_back({kind, written, follow(path)});
    }
  }
  return wanted;
}

// Landlock's rules add up, so in its tier nothing within a writable grant is read-only.
Result<> settle_nested_grants(Draft& draft) {
  for (const Mount& outer : draft.granted) {
    const auto is_nested = [&](const Mount& inner) {
      return outer.kind == Mount::Kind::write && inner.kind == Mount::Kind::read &&
             is_within(inner.target, outer.target);
    };
    for (const Mount& inner : draft.granted) {
      if (is_nested(inner) && !draft.can_write_host(inner.target)) {
        return fail_usage(
            "the landlock tier cannot make {} read-only inside {}. Grant narrower folders, or use the "
            "default isolation",
            draft.show(inner.target), draft.show(outer.target));
      }
    }
    std::erase_if(draft.plan.mounts, is_nested);
  }
  return {};
}

Result<> add_socket(Draft& draft, const Trail& trail, std::string_view written) {
  if (!draft.has_mounts())
    return fail_usage("the landlock tier allows no unix sockets, so it cannot grant {}", visible(written));
  if (!S_ISSOCK(trail.mode))
    return fail_usage("cannot grant the socket {}: no socket is there", visible(written));
  if (const Trail::Link* link = draft.first_distrusted_link(trail)) {
    return fail_usage(
        "the socket {} is reached through the symlink {}, which lies where a server can write. Name {} "
        "itself",
        visible(written), draft.show(link->path), draft.show(trail.path));
  }
  draft.add_links(trail);
  draft.add(Mount::Kind::socket, trail.path);
  return {};
}

Result<> add_x11(Draft& draft, std::string_view display) {
  const Environment& environment = draft.caller.environment;
  const std::string socket =
      fmt::format("/tmp/.X11-unix/X{}", parse_integer(split(display.substr(1), '.')[0]).value_or(0));
  TRY(add_socket(draft, follow(socket), socket));
  set_variable(draft.plan, "DISPLAY", display);
  draft.plan.host_name.clear();  // The cookie is filed under it.
  if (const auto cookies =
          read_file(join_path(draft.home.path, environment.find("XAUTHORITY").value_or(".Xauthority")))) {
    draft.plan.mounts.push_back({Mount::Kind::file, *cookies, "/run/bulkhead/Xauthority"});
    set_variable(draft.plan, "XAUTHORITY", "/run/bulkhead/Xauthority");
  }
  return {};
}

// With no local display there is nothing to hand on, and a browser can still run headless.
Result<> add_display(Draft& draft) {
  const Environment& environment = draft.caller.environment;
  if (const std::string_view name = environment.get("WAYLAND_DISPLAY"); !name.empty()) {
    const Trail socket = follow(join_path(environment.get("XDG_RUNTIME_DIR"), name));
    TRY(add_socket(draft, socket, name));
    set_variable(draft.plan, "WAYLAND_DISPLAY", socket.path);
    set_variable(draft.plan, "XDG_SESSION_TYPE", "wayland");
  }
  const std::string_view display = environment.get("DISPLAY");
  return display.size() > 1 && display.starts_with(':') ? add_x11(draft, display) : Result<>();
}

}  // namespace

Result<std::string> expand(std::string_view text, const Caller& caller, std::string_view workspace) {
  std::string expanded = expand_home(text, caller.folders.home);
  if (!text.contains(kWorkspace)) return expanded;
  const std::string folder = TRY(find_workspace(caller, workspace));
  return replace_all(expanded, kWorkspace, folder);
}

Result<std::vector<Grant>> resolve_grants(const policy::Entry& entry, const Caller& caller,
                                          const Launch& launch) {
  const Draft draft(entry, caller, launch);
  std::vector<Grant> grants;
  for (const auto& [key, paths] :
       {std::pair{"read", &entry.read}, {"write", &entry.write}, {"sockets", &entry.sockets}}) {
    for (const std::string& written : *paths) {
      if (draft.lapses(written)) continue;
      const std::string path = TRY(draft.locate(written));
      const Trail trail = follow(path);
      grants.push_back({key, written, path, trail.exists() ? trail.path : ""});
    }
  }
  return grants;
}

Result<> add_grants(Draft& draft, MissingFolders missing) {
  std::vector<Wanted> all = TRY(find_wanted(draft));
  for (Wanted& wanted : all) {
    if (draft.first_distrusted_link(wanted.trail) != nullptr) continue;
    if (wanted.kind == Mount::Kind::write && wanted.written.ends_with('/') && wanted.trail.error == ENOENT) {
      if (missing == MissingFolders::skip) continue;
      TRY(make_folders(wanted.trail.path, 0777));
      wanted.trail.mode = S_IFDIR;
    }
    TRY(check_grantable(draft, wanted));
    grant(draft, wanted.kind, wanted.trail);
  }
  for (const Wanted& wanted : all) {
    if (const Trail::Link* link = draft.first_distrusted_link(wanted.trail)) {
      TRY(check_distrusted(draft, wanted, *link));
      draft.add_links(wanted.trail);
    }
  }
  return draft.has_mounts() ? Result<>() : settle_nested_grants(draft);
}

Result<> add_sockets(Draft& draft) {
  for (const std::string& written : draft.entry.sockets) {
    const std::string path = TRY(draft.locate(written));
    TRY(add_socket(draft, follow(path), written));
  }
  return draft.entry.display ? add_display(draft) : Result<>();
}

}  // namespace bulkhead::plan

#include "host/hook/guarded_names.h"

#include <algorithm>
#include <utility>

#include "host/plan/compile.h"
#include "host/plan/credential_files.h"
#include "lib/base/files.h"
#include "lib/base/paths.h"
#include "model/managed/managed_refusals.h"
#include "model/protection/protection.h"

namespace bulkhead::hook {
namespace {

// In any project, each of these can switch the user's hooks off.
constexpr std::string_view kSettingsOfProjects[] = {"/.claude/settings.json", "/.claude/settings.local.json",
                                                    "/.codex/config.toml",    "/.codex/hooks.json",
                                                    "/.gemini/settings.json", "/.cursor/hooks.json"};
constexpr std::string_view kHookSettings = "can switch bulkhead's hook off";

struct Guard {
  std::string path;  // Resolved.
  std::string_view what;
  RuleId rule = RuleId::hide;  // With `protect`, it may be read.
  bool is_credential = false;
  bool exists = true;
};

bool has_wildcard(std::string_view text) { return text.find_first_of("*?[") != std::string_view::npos; }

// As in a shell, a wildcard does not match a leading dot. A set in brackets is taken to match any character.
bool name_matches(std::string_view pattern, std::string_view name) {
  if (!has_wildcard(pattern)) return pattern == name;
  if (name.starts_with('.') && !pattern.starts_with('.')) return false;
  std::string simple;
  for (size_t at = 0; at < pattern.size(); ++at) {
    const size_t close = pattern[at] == '[' ? pattern.find(']', at) : std::string_view::npos;
    simple += close == std::string_view::npos ? pattern[at] : '?';
    if (close != std::string_view::npos) at = close;
  }
  return glob_matches(simple, name);
}

enum class Relation { apart, within, above };

Relation relation_of(std::string_view pattern, std::string_view guarded) {
  if (!has_wildcard(pattern)) {
    if (is_within(pattern, guarded)) return Relation::within;
    return is_within(guarded, pattern) ? Relation::above : Relation::apart;
  }
  const auto patterns = split(pattern, '/');
  const auto names = split(guarded, '/');
  for (size_t at = 0; at < std::min(patterns.size(), names.size()); ++at) {
    if (!name_matches(patterns[at], names[at])) return Relation::apart;
  }
  return patterns.size() >= names.size() ? Relation::within : Relation::above;
}

bool is_public_part_of_ssh(std::string_view path) {
  return (path.contains("/.ssh/") || path.starts_with("/etc/ssh/")) &&
         (path.ends_with(".pub") || file_name(path) == "known_hosts");
}

class NameCheck {
 public:
  NameCheck(const policy::Entry& agent, const policy::Policy& policy, const Caller& caller)
      : agent_(agent),
        caller_(caller),
        home_(plan::follow(caller.folders.home).path),
        protection_{.server = agent.name,
                    .home = home_,
                    .protect = patterns(agent.protect),
                    .hide = patterns(agent.hide),
                    .unprotect = patterns(agent.unprotect)} {
    add_own_files();
    for (const auto* entries : {&policy.servers, &policy.agents}) {
      for (const policy::Entry& entry : *entries) add_secret_files(entry);
    }
    for (plan::ResolvedPath& credential : plan::find_credentials(caller)) {
      guards_.push_back(
          {std::move(credential.path), "may hold credentials", RuleId::hide, true, credential.exists()});
    }
  }

  std::optional<Event> check(const NamedPath& named) const {
    const plan::ResolvedPath resolved = plan::follow(named.path);
    // A dotfile manager may have made the settings a link to a file of another name.
    for (const std::string& path : {resolved.path, fold_path(named.path)}) {
      const auto is_settings = [&](std::string_view ending) {
        return path.ends_with(ending) ||
               (named.recursive && path.ends_with(ending.substr(0, ending.rfind('/'))));
      };
      if (named.writes && std::ranges::any_of(kSettingsOfProjects, is_settings))
        return refusal(path, {path, kHookSettings, RuleId::protect});
    }
    for (const Guard& guard : guards_) {
      if (!stops(guard, named, resolved.path)) continue;
      Event event = refusal(resolved.path, guard);
      if (guard.is_credential) {
        const GrantKey key = named.writes && !named.reads ? GrantKey::write : GrantKey::read;
        const bool is_part = is_within(resolved.path, guard.path) && resolved.exists();
        event.fix =
            fix::Allow{agent_.name, {key, abbreviate_home(is_part ? resolved.path : guard.path, home_)}};
      }
      return event;
    }
    return check_patterns(named, resolved);
  }

 private:
  // A named path is judged by where it leads, so a guarded one must be followed too.
  Strings patterns(const Strings& written) const {
    Strings all;
    for (const std::string& text : written) {
      const std::string pattern = plan::expand(text, caller_, caller_.working_folder).value_or(text);
      all.push_back(pattern);
      if (pattern.starts_with('/')) all.push_back(plan::follow(pattern).path);
    }
    return managed::as_matched(std::move(all));
  }

  void add(const std::string& path, std::string_view what, RuleId rule) {
    plan::ResolvedPath resolved = plan::follow(path, home_);
    guards_.push_back({std::move(resolved.path), what, rule, false, resolved.exists()});
  }

  void add_own_files() {
    const Folders& folders = caller_.folders;
    // Another client may start bulkhead with other XDG variables.
    for (const std::string& folder :
         Strings{folders.state, folders.runtime, folders.cache, ".local/state/bulkhead", ".cache/bulkhead"})
      add(folder, "holds bulkhead's own state", RuleId::hide);
    const std::string& file = caller_.policy_file;
    for (const std::string& path :
         Strings{folders.config, ".config/bulkhead", file, file.substr(0, file.rfind(".toml")) + ".lock"})
      add(path, "holds bulkhead's policy or lock", RuleId::hide);
    add(caller_.executable, "is bulkhead itself", RuleId::protect);
    for (const Client client : kAllClients)
      add(settings_file(client, caller_), kHookSettings, RuleId::protect);
  }

  void add_secret_files(const policy::Entry& entry) {
    constexpr std::string_view kScheme = "file:";
    for (const policy::Secret& secret : entry.secrets) {
      if (!secret.from.starts_with(kScheme)) continue;
      if (const auto path = plan::expand(secret.from.substr(kScheme.size()), caller_, caller_.working_folder))
        add(*path, "is the source of a secret", RuleId::secrets);
    }
  }

  // As in a sandbox, only a grant that names the credential, or a part of it, counts.
  bool is_granted(const Guard& guard, const NamedPath& named, const std::string& path) const {
    const auto covers = [&](const std::string& grant) {
      const std::string granted = plan::follow(expand_home(grant, home_)).path;
      return is_within(granted, guard.path) && (is_within(path, granted) || granted == guard.path);
    };
    // Of a program that is not known, nothing shows that it writes.
    return std::ranges::any_of(agent_.write, covers) ||
           (named.reads && std::ranges::any_of(agent_.read, covers));
  }

  bool stops(const Guard& guard, const NamedPath& named, const std::string& path) const {
    if (guard.rule == RuleId::protect && !named.writes) return false;
    const Relation relation = relation_of(path, guard.path);
    if (relation == Relation::apart) return false;
    if (relation == Relation::above || has_wildcard(path.substr(0, guard.path.size()))) {
      if (!guard.exists) return false;
    }
    // Searching a project or /etc is ordinary work, whatever else lies there.
    if (relation == Relation::above &&
        (!named.recursive || (named.reads && !named.writes && !is_personal(path))))
      return false;
    return !guard.is_credential ||
           !(is_granted(guard, named, path) || (named.reads && is_public_part_of_ssh(path)));
  }

  // The home folder, one above it, or a hidden one in it.
  bool is_personal(const std::string& path) const {
    return is_within(home_, path) || path.starts_with(home_ + "/.") || path.starts_with(home_ + "/*");
  }

  // Such as ".env". Writing a new one gives nothing away.
  std::optional<Event> check_patterns(const NamedPath& named, const plan::ResolvedPath& resolved) const {
    Strings paths = {resolved.path};
    if (const std::string folder = parent_path(resolved.path); has_wildcard(file_name(resolved.path))) {
      for (const std::string& name : list_folder(folder).value_or(Strings())) {
        if (name_matches(file_name(resolved.path), name)) paths.push_back(join_path(folder, name));
      }
    }
    for (const std::string& path : paths) {
      using Level = plan::Standing::Level;
      const plan::Standing standing = plan::standing_below(protection_, "", path);
      const bool is_own = !plan::is_built_in(protection_, standing);
      const bool is_stopped = standing.level == Level::hidden
                                  ? is_own || (named.reads && plan::follow(path).is_file())
                                  : standing.level == Level::read_only && is_own && named.writes;
      if (!is_stopped) continue;
      Event event = plan::describe_standing(protection_, path, standing);
      event.reason =
          refusal(path, {path, standing.level == Level::hidden ? "may hold secrets" : "the policy protects"})
              .reason;
      return event;
    }
    return std::nullopt;
  }

  Event refusal(const std::string& path, const Guard& guard) const {
    const auto shown = [&](const std::string& any) { return visible(abbreviate_home(any, home_), 200); };
    const std::string reached = is_within(path, guard.path) ? "" : " and so " + shown(guard.path) + ",";
    return {EventKind::file, Verdict::refuse, path, guard.rule,
            fmt::format("The call names {},{} which {}.", shown(path), reached, guard.what)};
  }

  const policy::Entry& agent_;
  const Caller& caller_;
  std::string home_;
  plan::Protection protection_;
  std::vector<Guard> guards_;
};

}  // namespace

std::string settings_file(Client client, const Caller& caller) {
  const SettingsPlace place = settings_place(client);
  const std::string_view moved = place.variable.empty() ? "" : caller.environment.get(place.variable);
  const std::string folder = moved.empty() ? join_path(caller.folders.home, place.folder)
                                           : join_path(join_path(caller.working_folder, moved), place.below);
  return fold_path(join_path(folder, place.file));
}

std::optional<Event> check_named_paths(const std::vector<NamedPath>& paths, const policy::Entry& agent,
                                       const policy::Policy& policy, const Caller& caller) {
  if (paths.empty()) return std::nullopt;
  const NameCheck names(agent, policy, caller);
  for (const NamedPath& named : paths) {
    if (auto refusal = names.check(named)) return refusal;
  }
  return std::nullopt;
}

}  // namespace bulkhead::hook

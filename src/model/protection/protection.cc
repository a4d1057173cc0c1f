#include "model/protection/protection.h"

#include <algorithm>
#include <array>
#include <climits>

#include "lib/base/paths.h"
#include "lib/net/file_url.h"

namespace bulkhead::plan {
namespace {

using Level = Standing::Level;

// clang-format off
constexpr std::string_view kProtected[] = {
    // What is listed within .git stays guarded when .git itself is unprotected.
    ".git", ".git/hooks", ".git/config", ".git/config.worktree", ".git/commondir", ".git/modules",
    ".git/worktrees/*/commondir", ".git/worktrees/*/config.worktree", ".git/worktrees/*/config",
    ".git/worktrees/*/hooks", ".git/worktrees/*/modules",
    ".gitconfig", ".config/git", ".githooks", ".husky", ".pre-commit-config.yaml", "lefthook.yml", ".hg",
    // AI clients and editors.
    ".mcp.json", ".claude", ".claude.json", ".codex", ".cursor", ".gemini", ".windsurf", ".cline", ".roo", ".zed",
    ".opencode", "opencode.json", "opencode.jsonc", ".config/zed", ".vscode", ".vscode-server", "*.code-workspace",
    ".idea", ".devcontainer", ".vimrc", ".vim", ".config/nvim", ".emacs", ".emacs.d",
    // Run on entering a folder, or by a package manager.
    ".envrc", ".direnv", "mise.toml", ".mise.toml", ".npmrc", ".yarnrc", ".yarnrc.yml",
    // Shells and sessions.
    ".profile", ".bashrc", ".bashrc.d", ".bash_profile", ".bash_login", ".bash_logout", ".bash_aliases", ".zshrc",
    ".zshenv", ".zprofile", ".zlogin", ".zlogout", ".oh-my-zsh", ".config/fish", ".tmux.conf", ".xprofile",
    ".xinitrc", ".xsession", ".xsessionrc", ".pam_environment", ".config/autostart", ".config/environment.d",
    ".config/systemd", ".local/share/systemd", ".local/share/applications", ".local/bin", ".local/lib",
    ".node_modules", ".node_libraries",
    // Where servers keep what they allow themselves.
    "permissions.json", "permissions.toml", "permissions.yaml", "permissions.yml", ".permissions.json"};

// From an agent, whose user starts a client and git in that very folder afterwards.
constexpr std::string_view kProtectedFromAgents[] = {
    ".agents", ".github/hooks", "tui.json", "tui.jsonc",
    "bunfig.toml",  // A client that is built with Bun runs what it preloads.
    "lefthook.y*ml", "lefthook.toml", "lefthook.json", "lefthook-local.*", ".lefthook*", ".config/lefthook*", ".pre-commit-config.yml", "prek.toml",
    "*.git/hooks", "*.git/config", "*.git/commondir"};
// clang-format on

constexpr std::string_view kHidden[] = {".env", ".env.*", ".env~"};
constexpr std::string_view kTemplates[] = {".env.example", ".env.sample", ".env.template", ".env.dist"};

// Package managers unpack whatever a package holds into these, its author's editor settings included.
constexpr std::string_view kPackageFolders[] = {"node_modules", "site-packages", ".cache"};

// For each first letter of a name, the last letters with which it may end a built-in pattern. Letters are
// taken modulo 32. A broker asks about every name of every path, and this answers for most.
constexpr auto kPossibleEnds = [] {
  std::array<uint32_t, 32> ends{};
  const auto add = [&](std::string_view pattern) {
    const std::string_view name = pattern.substr(pattern.rfind('/') + 1);
    for (size_t first = 0; first < ends.size(); ++first) {
      if (name.front() == '*' || first == name.front() % 32U)
        ends.at(first) |= name.back() == '*' ? ~0U : 1U << (name.back() % 32U);
    }
  };
  for (const std::string_view pattern : kProtected) add(pattern);
  for (const std::string_view pattern : kProtectedFromAgents) add(pattern);
  for (const std::string_view pattern : kHidden) add(pattern);
  return ends;
}();

bool may_be_built_in(std::string_view path) {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  return !name.empty() && (kPossibleEnds.at(name.front() % 32U) >> (name.back() % 32U) & 1U) != 0;
}

// Compares one name at a time from the end, so most paths fail on their last letter.
bool pattern_matches(std::string_view pattern, std::string_view path) {
  while (!pattern.empty()) {
    if (path.empty() || (pattern.back() != path.back() && pattern.back() != '*' && pattern.back() != '?'))
      return false;
    const size_t pattern_slash = pattern.rfind('/');
    const size_t path_slash = path.rfind('/');
    if (!glob_matches(pattern.substr(pattern_slash + 1), path.substr(path_slash + 1))) return false;
    if (pattern_slash == std::string_view::npos) return true;
    pattern = pattern.substr(0, pattern_slash);
    path = path.substr(0, path_slash == std::string_view::npos ? 0 : path_slash);
  }
  return path.empty();
}

template <typename Patterns>
std::optional<Standing> first_match(const Patterns& patterns, std::string_view path, Level level) {
  for (const std::string_view pattern : patterns) {
    if (pattern_matches(pattern, path)) return Standing{level, pattern};
  }
  return std::nullopt;
}

// With a HEAD, any folder can be dressed up as a bare repository, whose config git obeys when it runs in
// there.
bool is_stray_head(const Protection& protection, std::string_view path) {
  const auto is_its_repository = [&](const std::string& root) {
    return (root.ends_with(".git") || root.ends_with("/.bare")) && is_within(path, root);
  };
  return path.ends_with("/HEAD") && !path.contains("/.git/") &&
         std::ranges::none_of(protection.roots, is_its_repository);
}

// Such as "The key is kept in backend/.env". A path's first folder seldom has four words.
bool is_sentence(std::string_view text) {
  const std::string_view start = text.substr(0, text.find('/'));
  return !text.contains("..") && (std::ranges::count(start, ' ') >= 3 || start.ends_with(" ~"));
}

}  // namespace

std::span<const std::string_view> built_in_patterns() { return kProtected; }

std::optional<Standing> own_standing(const Protection& protection, std::string_view path) {
  if (auto named = first_match(protection.hide, path, Level::hidden)) return named;
  // An agent's .git is unprotected, but not where it is the file that ties a checkout to its repository.
  if (protection.of_agent && path.ends_with("/.git")) {
    if (const auto named = std::ranges::find(protection.protect, path); named != protection.protect.end())
      return Standing{Level::read_only, *named};
  }
  if (auto named = first_match(protection.unprotect, path, Level::free)) return named;
  if (auto named = first_match(protection.protect, path, Level::read_only)) return named;
  if (protection.of_agent && is_stray_head(protection, path)) return Standing{Level::read_only, "HEAD"};
  if (!may_be_built_in(path)) return std::nullopt;
  if (auto known = first_match(kHidden, path, Level::hidden);
      known && !first_match(kTemplates, path, Level::free))
    return known;
  if (auto known = first_match(kProtected, path, Level::read_only)) return known;
  return protection.of_agent ? first_match(kProtectedFromAgents, path, Level::read_only) : std::nullopt;
}

bool is_built_in(const Protection& protection, const Standing& standing) {
  return !standing.pattern.empty() && !standing.pattern.starts_with('/') &&
         std::ranges::count(protection.hide, standing.pattern) == 0 &&
         std::ranges::count(protection.protect, standing.pattern) == 0;
}

bool is_package_folder(std::string_view name) { return std::ranges::count(kPackageFolders, name) > 0; }

bool is_in_package(std::string_view root, std::string_view path) {
  // The folder itself and a package's own name come between.
  for (size_t start = root.size(); start < path.size();) {
    const size_t end = std::min(path.find('/', start + 1), path.size());
    if (is_package_folder(path.substr(start + 1, end - start - 1)))
      return path.find('/', end + 1) != std::string_view::npos;
    start = end;
  }
  return false;
}

Standing standing_below(const Protection& protection, std::string_view root, std::string_view path,
                        bool is_folder) {
  Standing standing;
  for (size_t end = root.size(); end < path.size() && standing.level != Level::hidden;) {
    end = std::min(path.find('/', end + 1), path.size());
    const auto own = own_standing(protection, path.substr(0, end));
    if (!own) continue;
    // `unprotect = [".git"]` means repositories, and not a folder of that name inside a protected one.
    if (own->level == Level::free && standing.level != Level::free &&
        (std::ranges::count(kProtected, own->pattern) > 0 ||
         (!own->pattern.contains('/') && first_match(kHidden, own->pattern, Level::hidden))) &&
        !is_within(own->pattern, standing.pattern))
      continue;
    if (own->level != Level::free && is_built_in(protection, *own)) {
      const bool is_virtualenv = own->level == Level::hidden && (end < path.size() || is_folder);
      const bool is_of_git = own->pattern == ".git" || own->pattern.starts_with(".git/");
      if (is_virtualenv ||
          (own->level == Level::read_only && !is_of_git && is_in_package(root, path.substr(0, end))))
        continue;
    }
    standing = *own;
  }
  return standing;
}

std::vector<WayThrough> ways_through(const Protection& protection, std::string_view folder) {
  std::vector<WayThrough> ways;
  const auto add = [&](const auto& patterns, Level level) {
    for (const std::string_view pattern : patterns) {
      for (size_t end = pattern.find('/', 1); end != std::string_view::npos;
           end = pattern.find('/', end + 1)) {
        if (pattern_matches(pattern.substr(0, end), folder) &&
            (level == Level::hidden || std::ranges::count(protection.unprotect, pattern) == 0))
          ways.push_back({{level, pattern}, pattern.substr(end + 1)});
      }
    }
  };
  add(protection.hide, Level::hidden);
  add(protection.protect, Level::read_only);
  add(kProtected, Level::read_only);
  if (protection.of_agent) add(kProtectedFromAgents, Level::read_only);
  return ways;
}

Standing standing_of(const Protection& protection, std::string_view path) {
  std::string_view nearest;
  for (const std::string& root : protection.roots) {
    if (is_within(path, root) && root.size() > nearest.size()) nearest = root;
  }
  if (nearest.empty()) return {};
  for (const std::string& file : protection.secret_files) {
    if (file == path) return {Level::hidden, file};
  }
  for (const std::string& credential : protection.credentials) {
    if (is_within(path, credential) && is_within(credential, nearest)) return {Level::hidden, credential};
  }
  return standing_below(protection, nearest, path);
}

Event describe_standing(const Protection& protection, std::string_view path, const Standing& standing) {
  Event event{.kind = EventKind::file,
              .subject = std::string(path),
              .rule = standing.level == Level::hidden ? RuleId::hide : RuleId::protect};
  const auto is_in = [&](const Strings& patterns) {
    return std::ranges::count(patterns, standing.pattern) > 0;
  };
  const std::string server = protection.ad_hoc ? "" : protection.server;
  if (is_in(protection.secret_files)) {
    event.rule = RuleId::secrets;
    event.fix = fix::ByHand::move_secret_file;
  } else if (is_in(protection.credentials)) {
    event.fix = fix::Allow{server, {GrantKey::write, std::string(standing.pattern)}};
  } else {
    using enum fix::Unprotect::Origin;
    const auto key = standing.level == Level::hidden ? hide_key : protect_key;
    event.fix = fix::Unprotect{server, std::string(standing.pattern),
                               is_in(protection.hide) || is_in(protection.protect) ? key : built_in};
  }
  return event;
}

std::optional<Event> check_argument(const Protection& protection, std::string_view argument) {
  if (protection.roots.empty() || argument.empty() || argument.size() > PATH_MAX || argument.contains('\n'))
    return std::nullopt;
  const auto url = net::parse_file_url(argument);
  const std::optional<std::string> url_path = url ? url->loose_path() : std::nullopt;
  if (!url_path && (argument.contains("://") || is_sentence(argument))) return std::nullopt;
  const std::string named = url_path ? *url_path : expand_home(argument, protection.home);

  // A server may take a relative path from its working folder, or from any folder that it serves.
  Strings bases = {protection.working_folder};
  if (!named.starts_with('/')) bases.insert(bases.end(), protection.roots.begin(), protection.roots.end());
  for (const std::string& base : bases) {
    const std::string path = fold_path(join_path(base, named));
    const Standing standing = standing_of(protection, path);
    // A few words that happen to end as a protected name does are no path either.
    if (standing.level == Level::free ||
        (standing.pattern.starts_with('*') && !named.contains('/') && named.contains(' ')))
      continue;
    Event event = describe_standing(protection, path, standing);
    event.verdict = Verdict::refuse;
    event.reason = fmt::format(
        "the call names {}, which {}", visible(abbreviate_home(path, protection.home), 200),
        standing.level == Level::hidden ? "may hold secrets" : "this machine would later run or trust");
    return event;
  }
  return std::nullopt;
}

}  // namespace bulkhead::plan

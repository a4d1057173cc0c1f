#include "tools/clients/known_clients.h"

#include <algorithm>
#include <array>
#include <set>

#include "lib/base/files.h"
#include "lib/base/paths.h"
#include "lib/base/text_file.h"
#include "tools/clients/config_tree.h"

namespace bulkhead::clients {
namespace {

constexpr std::array kClients = {
    Client{"claude-code", "Claude Code", Dialect::common, Expansion::braces, true},
    Client{"claude-desktop", "Claude Desktop", Dialect::common, Expansion::none, false},
    Client{"cursor", "Cursor", Dialect::common, Expansion::editor, true},
    Client{"vscode", "VS Code", Dialect::vscode, Expansion::editor, true},
    Client{"copilot", "Copilot CLI", Dialect::common, Expansion::braces, false},
    Client{"codex", "Codex", Dialect::codex, Expansion::none, false},
    Client{"gemini", "Gemini CLI", Dialect::common, Expansion::shell, true},
    Client{"windsurf", "Windsurf", Dialect::common, Expansion::editor, false},
    Client{"zed", "Zed", Dialect::zed, Expansion::none, false},
    Client{"cline", "Cline", Dialect::common, Expansion::editor, false},
    Client{"opencode", "OpenCode", Dialect::opencode, Expansion::bare, false},
    Client{"other", "another client", Dialect::common, Expansion::editor, false},
};

enum class Base { home, config, project };

struct Place {
  std::string_view client;
  Base base;
  std::string_view path;
  std::string_view variable = {};  // If set, it replaces all of the path but `moved`.
  std::string_view moved = {};
};

constexpr std::array kPlaces = {
    Place{"claude-code", Base::home, ".claude.json", "CLAUDE_CONFIG_DIR", ".claude.json"},
    Place{"claude-desktop", Base::config, "Claude/claude_desktop_config.json"},
    Place{"cursor", Base::home, ".cursor/mcp.json"},
    Place{"vscode", Base::config, "Code/User/mcp.json"},
    Place{"vscode", Base::config, "Code/User/settings.json"},
    Place{"vscode", Base::config, "Code - Insiders/User/mcp.json"},
    Place{"vscode", Base::config, "VSCodium/User/mcp.json"},
    Place{"copilot", Base::home, ".copilot/mcp-config.json", "COPILOT_HOME", "mcp-config.json"},
    Place{"codex", Base::home, ".codex/config.toml", "CODEX_HOME", "config.toml"},
    Place{"gemini", Base::home, ".gemini/settings.json"},
    Place{"windsurf", Base::home, ".codeium/windsurf/mcp_config.json"},
    Place{"windsurf", Base::config, "devin/mcp_config.json"},
    Place{"zed", Base::config, "zed/settings.json"},
    Place{"cline", Base::home, ".cline/data/settings/cline_mcp_settings.json", "CLINE_DIR",
          "data/settings/cline_mcp_settings.json"},
    Place{"cline", Base::home, ".cline/mcp.json", "CLINE_DIR", "mcp.json"},
    Place{"cline", Base::config,
          "Code/User/globalStorage/saoudrizwan.claude-dev/settings/cline_mcp_settings.json"},
    Place{"opencode", Base::config, "opencode/opencode.json"},
    Place{"opencode", Base::config, "opencode/opencode.jsonc"},
    Place{"claude-code", Base::project, ".mcp.json"},
    Place{"cursor", Base::project, ".cursor/mcp.json"},
    Place{"vscode", Base::project, ".vscode/mcp.json"},
    Place{"codex", Base::project, ".codex/config.toml"},
    Place{"gemini", Base::project, ".gemini/settings.json"},
    Place{"zed", Base::project, ".zed/settings.json"},
    Place{"opencode", Base::project, "opencode.json"},
    Place{"opencode", Base::project, "opencode.jsonc"},
};

// The working folder, and the top of the repository that it lies in.
Strings project_folders(const Caller& caller) {
  Strings folders;
  if (caller.working_folder != caller.folders.home) folders.push_back(caller.working_folder);
  if (auto top = repository_of(caller.working_folder); !top.empty() && top != caller.folders.home) {
    folders.push_back(std::move(top));
  }
  return folders;
}

std::vector<ConfigFile> user_candidates(const Caller& caller) {
  const std::string config = parent_path(caller.folders.config);
  std::vector<ConfigFile> files;
  const auto add = [&](std::string_view client, std::string_view path) {
    files.push_back({join_path(caller.working_folder, path), client_by_id(client), ""});
  };
  for (const auto& place : kPlaces) {
    if (place.base == Base::project) continue;
    const std::string_view folder = place.variable.empty() ? "" : caller.environment.get(place.variable);
    if (!folder.empty()) add(place.client, join_path(folder, place.moved));
    add(place.client, join_path(place.base == Base::home ? caller.folders.home : config, place.path));
  }
  const std::string profiles = join_path(config, "Code/User/profiles");
  for (const auto& name : list_folder(profiles).value_or(Strings{})) {
    add("vscode", fmt::format("{}/{}/mcp.json", profiles, name));
  }
  if (const auto path = caller.environment.get("OPENCODE_CONFIG"); !path.empty()) add("opencode", path);
  return files;
}

std::string_view client_by_content(const std::string& path) {
  if (ascii_lower(path).ends_with(".toml")) return "codex";
  if (path.ends_with(".code-workspace") || path.ends_with("/.vscode/settings.json")) return "vscode";
  auto decoded = decode_text(read_file(path, kLargestFile).value_or(""));
  const auto tree = parse_tree(decoded ? std::move(decoded->text) : "", Syntax::json);
  if (!tree || tree->find({"mcpServers"}) != nullptr) return "other";
  if (tree->find({"context_servers"}) != nullptr) return "zed";
  if (tree->find({"servers"}) != nullptr) return "vscode";
  return tree->find({"mcp"}) != nullptr ? "opencode" : "other";
}

}  // namespace

std::span<const Client> all_clients() { return kClients; }

const Client& client_by_id(std::string_view id) {
  const auto* const found = std::ranges::find(kClients, id, &Client::id);
  return found == kClients.end() ? kClients.back() : *found;
}

std::string repository_of(std::string path) {
  for (; path != "/" && path != "."; path = parent_path(path)) {
    if (path_exists(join_path(path, ".git"))) return path;
  }
  return {};
}

std::vector<ConfigFile> find_config_files(const Caller& caller) {
  std::vector<ConfigFile> candidates = user_candidates(caller);
  for (const auto& folder : project_folders(caller)) {
    for (const auto& place : kPlaces) {
      if (place.base != Base::project) continue;
      candidates.push_back({join_path(folder, place.path), client_by_id(place.client), folder});
    }
  }
  std::set<std::string> seen;
  std::vector<ConfigFile> files;
  for (auto& file : candidates) {
    const auto resolved = real_path(file.path);
    if (resolved && seen.insert(*resolved).second) files.push_back(std::move(file));
  }
  return files;
}

ConfigFile config_file_at(std::string_view path, const Caller& caller) {
  const std::string given = join_path(caller.working_folder, expand_home(path, caller.folders.home));
  const std::string folder = parent_path(given);
  const std::string absolute = join_path(real_path(folder).value_or(folder), file_name(given));
  const auto resolved = real_path(absolute);
  for (auto& file : user_candidates(caller)) {
    if (file.path == absolute || (resolved && real_path(file.path).value_or("") == *resolved)) return file;
  }
  for (const Base base : {Base::project, Base::home, Base::config}) {
    for (const auto& place : kPlaces) {
      if (place.base != base || !absolute.ends_with(fmt::format("/{}", place.path))) continue;
      const std::string project = absolute.substr(0, absolute.size() - place.path.size() - 1);
      return {absolute, client_by_id(place.client), base == Base::project ? project : ""};
    }
  }
  const bool desktop = file_name(absolute) == "claude_desktop_config.json";
  return {absolute, client_by_id(desktop ? "claude-desktop" : client_by_content(absolute)), ""};
}

}  // namespace bulkhead::clients

#include <algorithm>
#include <map>

#include "lib/base/files.h"
#include "lib/base/paths.h"
#include "lib/base/process.h"
#include "model/policy/command_line_grants.h"
#include "tools/clients/project_entries.h"
#include "tools/enforced/enforced_parts.h"

namespace bulkhead::enforced {
namespace {

// How the name that a client gives in its handshake begins, in lower case, and that client's id.
// bulkhead is its own client in a trial start.
constexpr std::pair<std::string_view, std::string_view> kHandshakeNames[] = {{"claude-code", "claude-code"},
                                                                             {"claude-ai", "claude-desktop"},
                                                                             {"cursor", "cursor"},
                                                                             {"visual studio code", "vscode"},
                                                                             {"github-copilot", "copilot"},
                                                                             {"codex", "codex"},
                                                                             {"gemini-cli", "gemini"},
                                                                             {"windsurf", "windsurf"},
                                                                             {"zed", "zed"},
                                                                             {"cline", "cline"},
                                                                             {"opencode", "opencode"},
                                                                             {"bulkhead", ""}};

bool is_other_client(const clients::Client& client, const std::string& handshake_name) {
  const std::string name = ascii_lower(handshake_name);
  const auto* known =
      std::ranges::find_if(kHandshakeNames, [&](const auto& one) { return name.starts_with(one.first); });
  return known != std::end(kHandshakeNames) && client.id != "other" && known->second != client.id;
}

// Some clients start every server in the home folder or in "/", which says nothing of the project.
bool is_other_project(const std::string& project, const std::string& workspace, const Caller& caller) {
  const auto real = [](const std::string& path) { return real_path(path).value_or(path); };
  return !project.empty() && !is_within(real(caller.folders.home), real(workspace)) &&
         !is_within(real(workspace), real(project));
}

std::string on_file(std::string_view command, const Server& server) {
  return fmt::format("{} {}", command, shell_quote(visible(server.file->path)));
}

std::string wrap_again(const Server& server, const Caller& caller) {
  return command_for(server.policy ? server.policy->owner() : caller, on_file("wrap", server));
}

}  // namespace

Result<policy::Entry> entry_of_command_line(const Strings& words, const Caller& caller) {
  policy::Grants grants;
  Strings names;
  const std::map<std::string_view, Strings*> lists{{"--read", &grants.read},
                                                   {"--write", &grants.write},
                                                   {"--host", &grants.hosts},
                                                   {"--env", &grants.env},
                                                   {"--name", &names},
                                                   {"--listen", &grants.listen},
                                                   {"--private-host", &grants.private_hosts},
                                                   {"--install-host", &grants.install_hosts}};
  size_t at = 2;
  for (; at + 1 < words.size() && words[at] != "--"; ++at) {
    if (words[at] == "--ask") continue;
    const size_t equals = words[at].find('=');
    const auto list = lists.find(std::string_view(words[at]).substr(0, equals));
    const std::string value = equals == std::string::npos ? words[++at] : words[at].substr(equals + 1);
    if (list != lists.end())
      list->second->push_back(replace_all(value, "${workspaceFolder}", "${workspace}"));
  }
  const Strings command(words.begin() + static_cast<ptrdiff_t>(std::min(at + 1, words.size())), words.end());
  return policy::ad_hoc_entry(grants, names.empty() ? "" : names.back(), command, caller);
}

bool may_have_started(const Server& server, const trust::GateRecord& gate, const Caller& caller) {
  return server.use == Use::wrapped && gate.user.empty() &&
         !is_other_client(server.file->client, gate.client) &&
         !is_other_project(server.project(), gate.workspace, caller);
}

void note_missing_entry(Server& server, const Error& why) {
  const Caller& owner = server.policy->owner();
  if (!server.policy->policy() && path_exists(owner.policy_file)) {
    server.notes.push_back({Note::Kind::cannot_start, "its policy cannot be read, so it cannot be started",
                            "correct " + visible(owner.policy_file)});
  } else if (server.ad_hoc) {
    server.notes.push_back({Note::Kind::cannot_start, visible(why.message),
                            "correct its entry in " + visible(server.file->path)});
  } else if (std::string advice = clients::advice_to_adopt(server.project(), owner); !advice.empty()) {
    server.notes.push_back(
        {Note::Kind::gone, "your policy lacks the entry that its project proposes", std::move(advice)});
  } else {
    server.notes.push_back(
        {Note::Kind::gone, visible(why.message),
         fmt::format("bulkhead {} && {}", on_file("unwrap", server), wrap_again(server, owner))});
  }
}

void note_client_entry(Server& server, const Caller& caller) {
  if (!server.written) return;
  const clients::Server& written = *server.written;
  const bool is_wrapped = server.use == Use::wrapped;
  if (is_wrapped && !find_program(written.command[0], caller.environment.get("PATH"))) {
    server.notes.push_back({Note::Kind::gone, fmt::format("{} is gone", visible(written.command[0])),
                            wrap_again(server, caller)});
  }
  if (const auto event = clients::drift_event(*server.file, written, server.standing)) {
    const bool unwraps_first = is_wrapped && server.standing == clients::Standing::swapped;
    server.notes.push_back({Note::Kind::drift,
                            is_wrapped
                                ? "changed since `wrap`; new values take effect once it is wrapped again"
                                : "changed since `wrap`; it runs unconfined",
                            (unwraps_first ? fmt::format("bulkhead {} && ", on_file("unwrap", server)) : "") +
                                wrap_again(server, caller)});
  } else if (!is_wrapped && !server.file->owner.empty()) {
    server.notes.push_back(
        {Note::Kind::unwrapped, fmt::format("it belongs to {}", server.file->owner),
         fmt::format("switch {} off there, add it to a file of your own, and run: bulkhead wrap",
                     server.name)});
  } else if (!is_wrapped) {
    server.notes.push_back({Note::Kind::unwrapped, visible(written.problem), wrap_again(server, caller)});
  }
}

}  // namespace bulkhead::enforced

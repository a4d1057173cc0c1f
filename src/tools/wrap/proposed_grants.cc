#include <sys/stat.h>

#include <algorithm>
#include <array>

#include "host/plan/interpreters.h"
#include "lib/base/files.h"
#include "lib/base/paths.h"
#include "lib/base/process.h"
#include "lib/net/file_url.h"
#include "lib/net/host_grant.h"
#include "model/credentials/credential_names.h"
#include "model/credentials/pasted_tokens.h"
#include "tools/wrap/proposal_draft.h"

namespace bulkhead::wrap {
namespace {

uint16_t usual_port(std::string_view scheme) {
  constexpr std::array<std::pair<std::string_view, uint16_t>, 11> kPorts = {{{"postgres", 5432},
                                                                             {"postgresql", 5432},
                                                                             {"mysql", 3306},
                                                                             {"mariadb", 3306},
                                                                             {"redis", 6379},
                                                                             {"rediss", 6379},
                                                                             {"mongodb", 27017},
                                                                             {"amqp", 5672},
                                                                             {"bolt", 7687},
                                                                             {"neo4j", 7687},
                                                                             {"ssh", 22}}};
  for (const auto& [name, port] : kPorts) {
    if (scheme == name) return port;
  }
  return 0;
}

// Names that only a private network answers for.
bool is_private_name(const std::string& host) {
  constexpr std::array kEndings = {".local", ".internal", ".lan", ".corp", ".home.arpa"};
  if (net::is_loopback_host(host) || host.contains(':')) return false;
  return !host.contains('.') ||
         std::ranges::any_of(kEndings, [&](const char* end) { return host.ends_with(end); });
}

void grant_host(Draft& draft, std::string_view authority, uint16_t default_port) {
  const auto target = net::parse_host_port(authority);
  if (!target) return;
  const std::string grant =
      net::format_host_port(target->host, target->port != 0 ? target->port : default_port);
  if (!net::parse_host_grant(grant)) return;
  add_once(is_private_name(target->host) ? draft.entry().private_hosts : draft.entry().hosts, grant);
}

void grant_url_hosts(Draft& draft, std::string_view url) {
  const size_t mark = url.find("://");
  std::string_view scheme = url.substr(0, mark);
  scheme = scheme.substr(scheme.find_last_of(" :=\"") + 1);
  std::string_view authority = url.substr(mark + 3);
  authority = authority.substr(0, authority.find_first_of("/ "));
  authority = authority.substr(authority.rfind('@') + 1);
  for (const auto host : split(authority.substr(0, authority.find_first_of("?#;\"")), ',')) {
    grant_host(draft, host, usual_port(ascii_lower(scheme.substr(0, scheme.find('+')))));
  }
}

bool suggests_writing(std::string_view name, std::string_view path) {
  constexpr std::array kWords = {"OUT", "OUTPUT",  "DATA",  "DB",     "DATABASE", "CACHE",
                                 "LOG", "STORAGE", "STORE", "MEMORY", "STATE"};
  const std::string normal = credentials::variable_name_for(name);
  return path.ends_with(".db") || path.ends_with(".sqlite") ||
         std::ranges::any_of(split(normal, '_'),
                             [&](auto word) { return std::ranges::find(kWords, word) != kWords.end(); });
}

bool holds_home_folder(const Draft& draft, const std::string& real) {
  return is_within(real_path(draft.caller.folders.home).value_or("/"), real_path(real).value_or(real));
}

void add_path(Draft& draft, bool writable, const std::string& path) {
  add_once(writable ? draft.entry().write : draft.entry().read,
           abbreviate_home(path, draft.caller.folders.home));
}

// A file that is written is replaced by rename or has a journal beside it, so it needs its whole folder.
Result<> grant_written_file(Draft& draft, const std::string& path) {
  const std::string folder = parent_path(path);
  if (holds_home_folder(draft, on_this_machine(draft, folder))) {
    return fail("it writes {}, for which it would need all of {}; move the file into a folder of its own",
                visible(path), visible(folder));
  }
  add_path(draft, true, is_folder(on_this_machine(draft, folder)) ? folder : folder + "/");
  return {};
}

Result<> grant_path(Draft& draft, std::string_view name, std::string path) {
  path = expand_home(path, draft.caller.folders.home);
  while (path.size() > 1 && path.ends_with('/')) path.pop_back();
  const std::string real = on_this_machine(draft, path);
  if (is_within(real, "/usr") || is_within(real, "/bin") ||
      (is_within(real, "/dev") && !is_within(real, "/dev/shm")) || is_within(real, "/proc"))
    return {};

  const bool profile_writes =
      draft.profile && draft.profile->proposal.given_paths == profiles::PathAccess::write;
  const bool is_input = credentials::is_credential_name(name, credentials::NameTest::to_extract) ||
                        credentials::variable_name_for(name).contains("CONFIG") ||
                        credentials::variable_name_for(name).contains("CERT") ||
                        credentials::variable_name_for(name).contains("EXECUTABLE");
  const bool is_code = std::ranges::count(draft.code, real_path(real).value_or(real)) > 0;
  const bool writable = !is_input && !is_code && (profile_writes || suggests_writing(name, path));
  struct stat status{};
  const bool exists = ::stat(real.c_str(), &status) == 0;

  if (exists && S_ISSOCK(status.st_mode)) {
    draft.note(
        fmt::format("the socket {} is not granted; if it needs it, add it to `sockets`", visible(path)));
  } else if (path != "${workspace}" && holds_home_folder(draft, real)) {
    const bool serves_folders = draft.profile && draft.profile->proposal.roots;
    if (serves_folders) add_path(draft, writable, path);
    draft.note(fmt::format("{} holds all your files{}", visible(path),
                           serves_folders
                               ? "; only credentials stay hidden, so name less if you can"
                               : " and is not granted; grant what it needs with `bulkhead allow`"));
  } else if (writable &&
             (exists ? S_ISREG(status.st_mode) : file_name(path).find('.', 1) != std::string_view::npos)) {
    return grant_written_file(draft, path);
  } else if (exists || writable || path.starts_with('$')) {
    add_path(draft, writable, exists || !writable ? path : path + "/");
  }
  return {};
}

// Claude Desktop opens no project, so there is no workspace to grant.
bool has_workspace(const Draft& draft) { return draft.file.client.id != "claude-desktop"; }

// Chrome's own sandbox cannot nest in ours, and the browser that Playwright looks for is seldom installed.
void grant_browser(Draft& draft, const Choices& choices) {
  policy::Entry& entry = draft.entry();
  const std::string downloads = join_path(parent_path(draft.caller.folders.cache), "ms-playwright");
  for (const auto& folder :
       {std::string("/opt/google/chrome"), std::string("/opt/microsoft/msedge"), downloads}) {
    if (is_folder(folder)) add_path(draft, false, folder);
  }
  const bool chosen = draft.server.env.contains("PLAYWRIGHT_MCP_BROWSER") ||
                      std::ranges::any_of(entry.command(), [](const auto& word) {
                        return word.starts_with("--browser") || word.starts_with("--executable-path") ||
                               word.starts_with("--cdp-endpoint");
                      });
  const auto set_default = [&](const std::string& name, const std::string& value) {
    if (!draft.server.env.contains(name)) entry.env.emplace(name, value);
  };
  if (!chosen && !is_folder("/opt/google/chrome")) {
    const auto chromium = find_program("chromium", "/usr/bin:/usr/local/bin");
    if (chromium) set_default("PLAYWRIGHT_MCP_EXECUTABLE_PATH", *chromium);
  }
  set_default("PLAYWRIGHT_MCP_SANDBOX", "false");
  if (has_workspace(draft)) set_default("PLAYWRIGHT_MCP_OUTPUT_DIR", "${workspace}/.playwright-mcp");
  entry.display = choices.display;
  if (choices.display && draft.file.client.dialect == clients::Dialect::codex) {
    for (const auto* name : {"DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY", "XDG_RUNTIME_DIR"})
      add_once(draft.proposal.inherited, name);
  }
  if (!choices.display)
    draft.note("its browser shows no window; `display = true`, or `wrap --display`, gives it your screen");
}

}  // namespace

std::string on_this_machine(const Draft& draft, std::string_view path) {
  const std::string& workspace =
      draft.server.project.empty() ? draft.caller.working_folder : draft.server.project;
  return replace_all(path, "${workspace}", workspace);
}

std::optional<std::string> anchored(const Draft& draft, std::string_view word) {
  if (word == "." || word == "./") return draft.base;
  if (word.empty() || std::string_view("/~$-").contains(word[0])) return std::nullopt;
  const std::string path = join_path(draft.base, word.starts_with("./") ? word.substr(2) : word);
  const bool is_path =
      credentials::looks_like_path(word) ||
      (word.find_first_of("./") != std::string_view::npos && path_exists(on_this_machine(draft, path)));
  return is_path ? std::optional(path) : std::nullopt;
}

void note_code(Draft& draft, size_t first_argument) {
  const Strings& words = draft.server.command;
  const plan::CodeArguments given = plan::find_code_arguments(words);
  for (size_t at = 0; at < words.size(); ++at) {
    if (at >= first_argument && at != given.script && std::ranges::count(given.preloaded, at) == 0) continue;
    const std::string word = resolve_now(draft, words[at]).value_or("");
    const std::string path =
        on_this_machine(draft, expand_home(anchored(draft, word).value_or(word), draft.caller.folders.home));
    if (path.starts_with('/')) draft.code.push_back(real_path(path).value_or(path));
  }
}

Result<> grant_from(Draft& draft, std::string_view name, std::string_view value) {
  // The loose reading, so that "file:///data/app.db?mode=rwc" gets its file too.
  if (const auto url = net::parse_file_url(value);
      url && url->lower_case_scheme && url->host == "" && !url->written_path.empty())
    return grant_path(draft, name, url->loose_path().value_or(""));
  if (value.starts_with("sqlite:////")) return grant_path(draft, "DB", std::string(value.substr(10)));
  if (value.contains("://")) {
    grant_url_hosts(draft, value);
    return {};
  }
  if (const auto path = anchored(draft, value)) return grant_path(draft, name, *path);
  if (!credentials::looks_like_path(value)) return {};
  if (!name.ends_with("PATH")) return grant_path(draft, name, std::string(value));
  for (const auto path : split(value, ':')) {
    if (credentials::looks_like_path(path) && !path.starts_with('.'))
      TRY(grant_path(draft, name, std::string(path)));
  }
  return {};
}

Result<> grant_from_variables(Draft& draft, const Variables& variables) {
  for (const auto& [name, value] : variables) {
    if (name == "PATH" || name == "HOME" || name == "PWD" || name == "TMPDIR" ||
        ascii_lower(name).ends_with("_proxy"))
      continue;
    if (!name.ends_with("HOST") || value.contains('/')) {
      TRY(grant_from(draft, name, value));
      continue;
    }
    const std::string stem = name.substr(0, name.size() - 4);
    const auto port = variables.find(stem + "PORT");
    const std::string kind = stem == "PG" ? "postgres" : ascii_lower(stem.substr(0, stem.find('_')));
    const auto number = port == variables.end() ? std::nullopt : parse_integer(port->second);
    grant_host(draft, value, number ? static_cast<uint16_t>(*number) : usual_port(kind));
  }
  return {};
}

void grant_from_profile(Draft& draft, const Variables& variables, const Choices& choices) {
  if (!draft.profile) return;
  const profiles::Proposal& known = draft.profile->proposal;
  policy::Entry& entry = draft.entry();

  const bool self_hosted =
      std::ranges::any_of(known.hosts_from, [&](const auto& name) { return variables.contains(name); });
  for (const auto& host : self_hosted ? Strings{} : known.hosts) add_once(entry.hosts, host);
  if (known.roots && has_workspace(draft) && (draft.file.client.gives_roots || entry.write.empty())) {
    // With the slash, the grant lapses where there is no project, and the server still has its other folders.
    if (std::ranges::count(entry.write, "${workspace}") == 0)
      entry.write.emplace_back(entry.write.empty() ? "${workspace}" : "${workspace}/");
  }
  const auto add_all = [&](const Strings& paths, Strings& grants) {
    for (const auto& path : paths) {
      if (path.starts_with('$') ? has_workspace(draft)
                                : path_exists(expand_home(path, draft.caller.folders.home))) {
        add_once(grants, path);
      }
    }
  };
  add_all(known.read, entry.read);
  add_all(known.write, entry.write);
  entry.unprotect = known.unprotect;
  for (const auto& [name, value] : known.env) {
    if (!variables.contains(name) && !draft.server.env.contains(name)) entry.env.emplace(name, value);
  }
  if (known.browser) grant_browser(draft, choices);
  if (!known.note.empty()) draft.note(known.note);
}

// Only a profile can tell that a token travels in a header, where a placeholder can be swapped for it.
void choose_deliveries(Draft& draft) {
  policy::Entry& entry = draft.entry();
  Strings hosts = entry.hosts;
  hosts.insert(hosts.end(), entry.private_hosts.begin(), entry.private_hosts.end());
  for (auto& secret : entry.secrets) {
    secret.deliver = policy::Delivery::plain;
    if (!draft.profile || hosts.empty()) continue;
    for (const auto& credential : draft.profile->proposal.credentials) {
      if (credential.variable != secret.name || credential.plain) continue;
      secret.deliver = policy::Delivery::swap;
      secret.hosts = hosts;
      secret.query = credential.query;
    }
  }
}

}  // namespace bulkhead::wrap

#include "model/policy/key_checks.h"

#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <variant>

#include "lib/git/git_remote.h"
#include "lib/net/host_grant.h"
#include "model/credentials/masking.h"
#include "model/policy/coverage.h"
#include "model/policy/parse_policy.h"
#include "model/policy/policy_words.h"
#include "model/policy/tool_rules.h"

namespace bulkhead::policy {
namespace {

constexpr auto kIsolationNames = std::to_array<std::string_view>(
    {spelling(Isolation::namespaces), spelling(Isolation::landlock), "container"});
constexpr std::string_view kContainerIsolation = kIsolationNames.back();

bool is_anchored(const std::string& path) {
  return path.starts_with('/') || path == "~" || path.starts_with("~/") || path == "${workspace}" ||
         path.starts_with("${workspace}/");
}

}  // namespace

std::string pattern_complaint(const std::string& path) {
  if (path.empty()) return "holds an empty path";
  return replace_all(path, "${workspace}", "").contains("${") ? "may use no variable but ${workspace}" : "";
}

std::string path_complaint(const std::string& path) {
  return is_anchored(path) ? pattern_complaint(path)
                           : "takes only paths that start with /, ~/ or ${workspace}";
}

std::string program_complaint(const std::string& program) {
  return program.contains('/') ? path_complaint(program) : pattern_complaint(program);
}

std::string host_complaint(const std::string& host) {
  const auto grant = net::parse_host_grant(host);
  if (grant) return "";
  return host.contains('@') ? "takes host names, without a user or password"
                            : "is not usable: " + credentials::mask_tokens(grant.error().message);
}

std::string remote_complaint(const std::string& remote) {
  const auto parsed = git::parse_remote(remote);
  return parsed ? "" : "has an item that cannot be used: " + parsed.error().message;
}

std::string variable_complaint(const std::string& name) {
  const bool fine = !name.empty() && std::ranges::all_of(name, [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == '.' || c == '-';
  });
  return fine ? "" : "takes only names of variables, made of letters, digits and _";
}

std::string header_complaint(const std::string& name) {
  return variable_complaint(name).empty() ? "" : "takes only names of HTTP headers, such as X-Api-Key";
}

std::string label_complaint(const std::string& label) {
  const bool known = label == "private" || label == "untrusted" || label == "outbound";
  return known ? "" : R"(takes only "private", "untrusted" and "outbound")";
}

std::string folder_name_complaint(const std::string& name) {
  const bool is_name = !name.empty() && !name.contains('/') && name != "." && name != "..";
  return is_name ? "" : R"(takes names of folders with no "/", such as "build" or "*.egg-info")";
}

std::string one_line_complaint(const std::string& text) {
  return text.find_first_of("\r\n") == std::string::npos ? "" : "must be one line";
}

std::string regex_complaint(const std::string& regex) {
  const RE2 compiled(regex, RE2::Quiet);
  return compiled.ok() ? "" : "is not an RE2 pattern: " + visible(compiled.error(), 80);
}

std::string_view isolation_name(const Backend& backend) {
  if (std::holds_alternative<Container>(backend)) return kContainerIsolation;
  const auto* local = std::get_if<Local>(&backend);
  return spelling(local != nullptr ? local->isolation : Isolation::namespaces);
}

void IsolationWord::read(Table& table, std::string_view key, Backend& target) {
  std::string word;
  Word{kIsolationNames}.read(table, key, word);
  const auto isolation = from_spelling<Isolation>(word);
  if (auto* local = std::get_if<Local>(&target); local != nullptr && isolation) local->isolation = *isolation;
}

JsonObject IsolationWord::schema(const Backend& backend) {
  JsonObject schema = Word{kIsolationNames}.schema("");
  schema["default"] = print(backend);
  return schema;
}

// An end may be an ad-hoc server, which the policy does not list, so an unknown name is accepted. One that is
// close to a listed name is refused: a misspelling would leave a `deny` without effect.
void FlowEnd::read(Table& table, std::string_view key, std::string& target) {
  table.read(key, target);
  if (target.empty()) return table.refuse(key, "must name a server");
  const Strings names = table.root().table("servers").keys();
  if (lists(names, target) || target.size() < 4 || is_pattern(target) || target.starts_with(kAgentPrefix))
    return;
  if (const auto nearest = nearest_word(target, names)) {
    table.refuse(key, fmt::format("names no server; did you mean {}?", *nearest));
  }
}

// The version comes first, since a newer file is likely to have keys that this release does not know.
void begin_policy(Table& root, Policy& /*policy*/) {
  uint64_t version = 1;
  root.read("version", version, 1);
  if (version > 1) root.refuse("version", "is newer than this bulkhead reads (1); upgrade bulkhead");
  for (const auto* key : {"server", "mcpServers", "mcp_servers"}) {
    if (root.has(key)) root.refuse(key, "is an unknown key; did you mean servers?");
  }
}

void begin_entry(Table& table, Entry& entry) {
  if (!is_entry_name(entry.is_agent() ? agent_name_of(entry) : entry.name)) {
    table.refuse("", "is not a usable name: use up to 100 letters, digits, \".\", \"_\" and \"-\"");
  }
  if (table.has("args")) table.refuse("args", R"(is not a key: write command = ["program", "argument"])");
  const Json* isolation = table.value("isolation");
  if (table.has("url")) {
    entry.backend = Remote();
  } else if (isolation != nullptr && *isolation == Json(kContainerIsolation)) {
    entry.backend = Container();
  }
}

// The limits for each user share the machine among users, and without [auth] there is only one.
void begin_serve_limits(Table& table, ServeLimits& limits) {
  if (table.root().has("auth")) return;
  limits.requests_per_minute = 0;
  limits.sandboxes_per_user = kLargestCount;
}

void expect_server_name(Table& servers, const std::string& name) {
  if (name.starts_with(kAgentPrefix)) servers.refuse(name, "is an agent's name: write it as [agents.NAME]");
}

void expect_secret_table(Table& secrets, const std::string& name) {
  Text{variable_complaint}.check(secrets, name, name);
  if (!secrets.value(name)->is_object()) {
    secrets.refuse(
        name, R"(must say where the credential is kept, never hold it: run `bulkhead secret set NAME` and )"
              R"(write { from = "store:NAME", hosts = ["api.example.com"] })");
  }
}

void expect_rule_table(Table& rules, const std::string& pattern) {
  if (rules.value(pattern)->is_string())
    rules.refuse(pattern, R"(must be a table, such as { mode = "ask" })");
}

void check_secret_source(Table& table, Secret& secret) {
  const size_t colon = secret.from.find(':');
  const std::string kind = colon == std::string::npos ? "" : secret.from.substr(0, colon);
  const std::string rest = secret.from.substr(colon + 1);
  if (kind == "command") {
    if (rest.find_first_of("\"'\\|;&<>$`") != std::string::npos ||
        trim(rest).empty() == secret.command.empty()) {
      return table.refuse("from",
                          R"(runs no shell: write from = "command:" with command = ["program", "argument"])");
    }
    for (const auto word : split(rest, ' ')) {
      if (!word.empty()) secret.command.emplace_back(word);
    }
    secret.from = "command:";
  } else if (table.has("command")) {
    table.refuse("command", R"(needs from = "command:")");
  } else if (kind == "file") {
    Text{path_complaint}.check(table, "from", rest);
  } else if ((kind != "env" && kind != "store" && kind != "user") || rest.empty() ||
             (kind == "env" && !variable_complaint(rest).empty())) {
    table.refuse("from", R"(must be "env:NAME", "file:PATH", "store:NAME", "user:NAME" or "command:", )"
                         "never the credential itself; `bulkhead secret set NAME` stores one");
  }
}

void check_mode_rule(Table& table, ModeRule& /*rule*/) {
  if (!table.has("mode")) table.refuse("", "needs a mode");
}

void check_flow(Table& table, const Flow& flow, const std::vector<Flow>& earlier) {
  if (std::ranges::any_of(earlier, [&](const Flow& other) {
        return other.from == flow.from && other.to == flow.to && other.rule == flow.rule &&
               other.mode != flow.mode;
      })) {
    table.refuse("", "contradicts an earlier flow between the same servers; keep one");
  }
  if (flow.mode == Mode::deny && !flow.rule.empty())
    table.refuse("rule", "contradicts mode = \"deny\", which holds for every rule; remove one");
}

void check_serve(Table& table, ServeSettings& serve) {
  const auto normalise = [&](std::string_view key, std::string& url) {
    if (const auto origin = plain_origin(url)) {
      url = *origin;
    } else {
      table.refuse(key, "takes a scheme, a host and perhaps a port, as in \"https://mcp.example.com\"");
    }
  };
  if (!serve.url.empty()) normalise("url", serve.url);
  for (std::string& origin : serve.origins) normalise("origins", origin);
  for (const std::string& host : serve.hosts) {
    if (host.contains('*') || host.contains('/') || (host.contains(':') && !host.ends_with(']'))) {
      table.refuse("hosts", "takes whole names, without a scheme, port or wildcard");
    }
  }
}

}  // namespace bulkhead::policy

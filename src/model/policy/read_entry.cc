#include "model/policy/read_entry.h"

#include <re2/re2.h>

#include <algorithm>
#include <cctype>

#include "lib/net/host_grant.h"
#include "model/policy/parse_policy.h"
#include "model/policy/token_masking.h"

namespace bulkhead::policy {
namespace {

// What is wrong with one string, or empty.
using Complaint = std::string (*)(const std::string&);

std::string pattern_complaint(const std::string& path) {
  if (path.empty()) return "holds an empty path";
  return replace_all(path, "${workspace}", "").contains("${") ? "may use no variable but ${workspace}" : "";
}

bool is_anchored(const std::string& path) {
  return path.starts_with('/') || path == "~" || path.starts_with("~/") || path == "${workspace}" ||
         path.starts_with("${workspace}/");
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
                            : "is not usable: " + mask_tokens(grant.error().message);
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

void check_each(Table& table, std::string_view key, const Strings& values, Complaint complaint_of) {
  for (const auto& value : values) {
    if (const std::string complaint = complaint_of(value); !complaint.empty()) table.refuse(key, complaint);
  }
}

void read_list(Table& table, std::string_view key, Strings& target, Complaint complaint_of) {
  table.read(key, target);
  check_each(table, key, target, complaint_of);
}

void read_list(Table& table, std::string_view key, std::optional<Strings>& target, Complaint complaint_of) {
  table.read(key, target);
  if (target) check_each(table, key, *target, complaint_of);
}

void read_text(Table& table, std::string_view key, std::string& target, Complaint complaint_of) {
  table.read(key, target);
  if (table.has(key)) check_each(table, key, {target}, complaint_of);
}

void read_source(Table& table, Secret& secret) {
  table.read("from", secret.from);
  table.read("command", secret.command);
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
    check_each(table, "from", {rest}, path_complaint);
  } else if ((kind != "env" && kind != "store") || rest.empty() ||
             (kind == "env" && !variable_complaint(rest).empty())) {
    table.refuse(
        "from",
        R"(must be "env:NAME", "file:PATH", "store:NAME" or "command:", never the credential itself; )"
        "`bulkhead secret set NAME` stores one");
  }
}

Secret read_secret(Table& secrets, const std::string& name) {
  check_each(secrets, name, {name}, variable_complaint);
  if (!secrets.value(name)->is_object()) {
    secrets.refuse(
        name, R"(must say where the credential is kept, never hold it: run `bulkhead secret set NAME` and )"
              R"(write { from = "store:NAME", hosts = ["api.example.com"] })");
  }
  Table table = secrets.table(name);
  Secret secret{.name = name};
  read_list(table, "hosts", secret.hosts, host_complaint);
  table.read_choice("deliver", secret.deliver, delivery_names());
  read_text(table, "header", secret.header, header_complaint);
  table.read("query", secret.query);
  // A misspelt `from` is better reported as that than as a missing one.
  table.value("from");
  table.value("command");
  table.finish();
  read_source(table, secret);
  return secret;
}

void read_one_of(Table& table, ArgumentRule& rule) {
  const Json* values = table.value("one_of");
  if (values == nullptr) return;
  if (!values->is_array() || std::ranges::any_of(values->get_array(), &Json::is_null)) {
    return table.refuse("one_of", R"(must be a list of values, such as ["open", "closed"])");
  }
  rule.one_of.emplace();
  for (const auto& value : values->get_array()) rule.one_of->push_back(to_json(value));
}

ArgumentRule read_argument_rule(Table table, const std::string& name) {
  ArgumentRule rule{.name = name};
  read_one_of(table, rule);
  if (table.value("matches") != nullptr) {
    table.read("matches", rule.matches.emplace());
    const RE2 pattern(*rule.matches, RE2::Quiet);
    if (!pattern.ok()) table.refuse("matches", "is not an RE2 pattern: " + visible(pattern.error(), 80));
  }
  if (table.value("max_length") != nullptr) table.read("max_length", rule.max_length.emplace());
  read_list(table, "url_hosts", rule.url_hosts, host_complaint);
  read_list(table, "under", rule.under, path_complaint);
  table.read("no_shell", rule.no_shell);
  table.finish();
  return rule;
}

Table rule_table(Table& rules, const std::string& pattern) {
  if (rules.value(pattern)->is_string())
    rules.refuse(pattern, R"(must be a table, such as { mode = "ask" })");
  return rules.table(pattern);
}

ToolRule read_tool_rule(Table table, const std::string& pattern) {
  ToolRule rule{.pattern = pattern};
  if (const auto mode = table.choice("mode", mode_names())) rule.mode = static_cast<Mode>(*mode);
  Table arguments = table.table("args");
  for (const auto& name : arguments.keys())
    rule.args.push_back(read_argument_rule(arguments.table(name), name));
  table.read("extra_args", rule.extra_args);
  read_list(table, "read", rule.narrowing.read, path_complaint);
  read_list(table, "write", rule.narrowing.write, path_complaint);
  read_list(table, "hosts", rule.narrowing.hosts, host_complaint);
  table.read("secrets", rule.narrowing.secrets);
  read_list(table, "exec", rule.narrowing.exec, program_complaint);
  table.read("waive", rule.waive);
  read_list(table, "labels", rule.labels, label_complaint);
  table.read("reads_only", rule.reads_only);
  table.finish();
  return rule;
}

std::vector<ModeRule> read_mode_rules(Table rules) {
  std::vector<ModeRule> found;
  for (const auto& pattern : rules.keys()) {
    Table table = rule_table(rules, pattern);
    found.push_back({.pattern = pattern});
    table.read_choice("mode", found.back().mode, mode_names());
    table.finish();
    if (!table.has("mode")) table.refuse("", "needs a mode");
  }
  return found;
}

Limits read_limits(Table table) {
  Limits limits;
  table.read_size("memory", limits.memory);
  table.read("processes", limits.processes, 1, 4194304);
  table.read_size("tmp", limits.tmp);
  table.read_size("message", limits.message);
  table.read("call_seconds", limits.call_seconds, 0, 31536000);
  table.read("calls_per_minute", limits.calls_per_minute, 0, 1000000000);
  table.finish();
  return limits;
}

OAuthClient read_oauth(Table table) {
  OAuthClient client;
  table.read("client_id", client.client_id);
  table.read("client_secret", client.client_secret);
  table.read("private_key", client.private_key);
  if (table.choice("grant", {"authorization_code", "client_credentials"})) table.read("grant", client.grant);
  table.read("issuer", client.issuer);
  table.read("scopes", client.scopes);
  uint64_t port = 0;
  table.read("redirect_port", port, 1, UINT16_MAX);
  client.redirect_port = static_cast<uint16_t>(port);
  table.finish();
  return client;
}

void read_what_runs(Table& table, Entry& entry) {
  if (table.has("args")) table.refuse("args", R"(is not a key: write command = ["program", "argument"])");
  Local local;
  Remote remote;
  table.read("command", local.command);
  read_text(table, "cwd", local.cwd, path_complaint);
  table.read("url", remote.url);
  if (table.choice("transport", {"http", "sse"})) table.read("transport", remote.transport);
  table.read("headers", remote.headers);
  for (const auto& [name, value] : remote.headers) {
    check_each(table, "headers", {name}, header_complaint);
    if (value.find_first_of("\r\n") != std::string::npos)
      table.table("headers").refuse(name, "must be one line");
  }
  remote.oauth = read_oauth(table.table("oauth"));
  entry.backend = table.has("url") ? Backend(remote) : Backend(local);
  table.read("profile", entry.profile);
}

void read_reach(Table& table, Entry& entry) {
  read_list(table, "read", entry.read, path_complaint);
  read_list(table, "write", entry.write, path_complaint);
  read_list(table, "hide", entry.hide, pattern_complaint);
  read_list(table, "protect", entry.protect, pattern_complaint);
  read_list(table, "unprotect", entry.unprotect, pattern_complaint);
  read_list(table, "sockets", entry.sockets, path_complaint);
  read_list(table, "hosts", entry.hosts, host_complaint);
  read_list(table, "private_hosts", entry.private_hosts, host_complaint);
  table.read("env", entry.env);
  for (const auto& variable : entry.env) check_each(table, "env", {variable.first}, variable_complaint);
  read_list(table, "pass_env", entry.pass_env, variable_complaint);
  Table secrets = table.table("secrets");
  for (const auto& name : secrets.keys()) entry.secrets.push_back(read_secret(secrets, name));
  read_list(table, "exec", entry.exec, program_complaint);
  entry.limits = read_limits(table.table("limits"));
  table.read("fresh", entry.fresh);
}

void read_weakenings(Table& table, Entry& entry) {
  size_t isolation = 0;
  table.read_choice("isolation", isolation, isolation_names());
  if (entry.local() && isolation == 1) entry.local()->isolation = Isolation::landlock;
  if (entry.local() && isolation == 2) entry.backend = Container{entry.command(), entry.cwd()};
  table.read_choice("network", entry.network, network_names());
  Strings allow;
  table.read("container_allow", allow);
  if (entry.container()) entry.container()->allow = allow;
  table.read("display", entry.display);
  table.read("dev", entry.dev);
  table.read("inspect", entry.inspect);
}

void read_gate_rules(Table& table, Entry& entry) {
  table.read_choice("pin", entry.pin, pinning_names());
  Table tools = table.table("tools");
  for (const auto& pattern : tools.keys())
    entry.tools.push_back(read_tool_rule(rule_table(tools, pattern), pattern));
  entry.resources = read_mode_rules(table.table("resources"));
  entry.prompts = read_mode_rules(table.table("prompts"));
  table.read_choice("sampling", entry.sampling, mode_names());
  table.read_choice("elicitation", entry.elicitation, mode_names());
  table.read("methods", entry.methods);
  table.read_choice("flagged_results", entry.flagged_results, flagged_results_names());
  read_list(table, "labels", entry.labels, label_complaint);
}

}  // namespace

Entry read_entry(const std::string& name, Table& table) {
  if (!is_entry_name(name)) {
    table.refuse("", "is not a usable name: use up to 100 letters, digits, \".\", \"_\" and \"-\"");
  }
  Entry entry{.name = name};
  read_what_runs(table, entry);
  read_reach(table, entry);
  read_weakenings(table, entry);
  read_gate_rules(table, entry);
  table.finish();
  return entry;
}

}  // namespace bulkhead::policy

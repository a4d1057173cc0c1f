#include "model/policy/parse_policy.h"

#include <algorithm>
#include <cctype>

#include "lib/base/text_file.h"
#include "model/policy/coverage.h"
#include "model/policy/read_entry.h"
#include "model/policy/serve_settings.h"
#include "model/policy/toml.h"
#include "model/policy/tool_rules.h"

namespace bulkhead::policy {
namespace {

Strings entry_names(const Policy& policy) {
  Strings names;
  for (const auto& entry : policy.servers) names.push_back(entry.name);
  return names;
}

// An end may be an ad-hoc server, which the policy does not list. But a misspelt `deny` must not pass.
void read_flow_end(Table& table, std::string_view key, std::string& target, const Strings& names) {
  table.read(key, target);
  if (target.empty()) return table.refuse(key, "must name a server");
  if (lists(names, target) || target.size() < 4 || is_pattern(target)) return;
  if (const auto nearest = nearest_word(target, names)) {
    table.refuse(key, fmt::format("names no server; did you mean {}?", *nearest));
  }
}

void read_flows(Table& root, Policy& policy) {
  const Strings names = entry_names(policy);
  for (Table& table : root.tables("flows")) {
    Flow flow;
    table.read_choice("mode", flow.mode, mode_names());
    if (table.choice("rule", {"sequence"})) table.read("rule", flow.rule);
    table.value("from");
    table.value("to");
    table.finish();
    read_flow_end(table, "from", flow.from, names);
    read_flow_end(table, "to", flow.to, names);
    if (std::ranges::any_of(policy.flows, [&](const Flow& other) {
          return other.from == flow.from && other.to == flow.to && other.rule == flow.rule &&
                 other.mode != flow.mode;
        })) {
      table.refuse("", "contradicts an earlier flow between the same servers; keep one");
    }
    if (flow.mode == Mode::deny && !flow.rule.empty())
      table.refuse("rule", "contradicts mode = \"deny\", which holds for every rule; remove one");
    policy.flows.push_back(std::move(flow));
  }
}

JournalSettings read_journal(Table table) {
  JournalSettings settings;
  table.read("keep_days", settings.keep_days, 1, 36500);
  table.read_size("max_size", settings.max_size);
  table.finish();
  return settings;
}

}  // namespace

bool is_entry_name(std::string_view name) {
  return !name.empty() && name.size() <= 100 && name[0] != '.' && name[0] != '-' &&
         std::ranges::all_of(
             name, [](unsigned char c) { return std::isalnum(c) != 0 || c == '.' || c == '_' || c == '-'; });
}

Result<Policy> parse(std::string_view bytes, std::string_view origin) {
  const auto file = decode_text(bytes);
  if (!file) return fail_usage("{}: {}", origin, file.error().message);
  Document document = TRY(read_toml(file->text, origin));
  Table root(document);

  uint64_t version = 1;
  root.read("version", version, 1);
  if (version > 1) root.refuse("version", "is newer than this bulkhead reads (1); upgrade bulkhead");

  for (const auto* key : {"server", "mcpServers", "mcp_servers"}) {
    if (root.has(key)) root.refuse(key, "is an unknown key; did you mean servers?");
  }

  Policy policy;
  Table servers = root.table("servers");
  for (const auto& name : servers.keys()) {
    Table table = servers.table(name);
    policy.servers.push_back(read_entry(name, table));
    check_entry(policy.servers.back(), table);
  }
  read_flows(root, policy);
  policy.journal = read_journal(root.table("journal"));
  policy.serve = std::make_shared<const ServeSettings>(read_serve_settings(root));
  root.finish();
  if (document.error) return Failure(*document.error);
  return policy;
}

Result<Entry> find_entry(const Policy& policy, std::string_view name) {
  const auto found = std::ranges::find(policy.servers, name, &Entry::name);
  if (found != policy.servers.end()) return *found;
  const Strings names = entry_names(policy);
  const auto nearest = nearest_word(name, names);
  return fail_usage("the policy has no server named {}; {}", visible(name, 100),
                    nearest         ? fmt::format("did you mean {}?", *nearest)
                    : names.empty() ? "it has none at all: `bulkhead wrap` adds your clients' servers"
                                    : "it has " + join(names, ", "));
}

}  // namespace bulkhead::policy

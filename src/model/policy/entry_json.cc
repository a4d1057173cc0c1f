#include "model/policy/entry_json.h"

#include "model/policy/read_entry.h"
#include "model/policy/size.h"
#include "model/policy/toml.h"
#include "model/policy/tool_rules.h"

namespace bulkhead::policy {
namespace {

// A table that leaves out what is empty, unset or at its default.
class Keys {
 public:
  Keys& put(std::string_view key, const std::string& text) { return put_if(!text.empty(), key, Json(text)); }
  Keys& put(std::string_view key, const Strings& list) {
    return put_if(!list.empty(), key, to_json_array(list));
  }
  Keys& put(std::string_view key, const Keys& table) {
    return put_if(!table.object.empty(), key, table.object);
  }
  Keys& put(std::string_view key, std::optional<bool> flag) {
    return put_if(flag.has_value(), key, flag == true);
  }

  Keys& put(std::string_view key, const std::optional<Strings>& list) {
    return list ? put_if(true, key, to_json_array(*list)) : *this;
  }

  Keys& put(std::string_view key, const std::map<std::string, std::string>& pairs) {
    Keys table;
    for (const auto& [name, value] : pairs) table.object[name] = value;
    return put(key, table);
  }

  template <typename Enum>
  Keys& put_choice(std::string_view key, Enum value, Enum usual, const Strings& names) {
    return put_if(value != usual, key, Json(names.at(static_cast<size_t>(value))));
  }

  Keys& put_if(bool wanted, std::string_view key, Json value) {
    if (wanted) object[key] = std::move(value);
    return *this;
  }

  JsonObject object;
};

Keys secret_keys(const std::vector<Secret>& secrets) {
  Keys all;
  for (const auto& secret : secrets) {
    Keys keys;
    keys.put("from", secret.from).put("command", secret.command).put("hosts", secret.hosts);
    keys.put_choice("deliver", secret.deliver, Delivery::swap, delivery_names());
    all.object[secret.name] = keys.put("header", secret.header).put("query", secret.query).object;
  }
  return all;
}

Keys argument_keys(const std::vector<ArgumentRule>& rules) {
  Keys all;
  for (const auto& rule : rules) {
    Keys keys;
    if (rule.one_of) keys.object["one_of"] = parse_json("[" + join(*rule.one_of, ",") + "]").value_or(Json());
    keys.put_if(rule.matches.has_value(), "matches", Json(rule.matches.value_or("")));
    keys.put_if(rule.max_length.has_value(), "max_length", rule.max_length.value_or(0));
    keys.put("url_hosts", rule.url_hosts).put("under", rule.under).put_if(rule.no_shell, "no_shell", true);
    all.put(rule.name, keys);
  }
  return all;
}

Keys tool_keys(const std::vector<ToolRule>& rules) {
  Keys all;
  for (const auto& rule : rules) {
    Keys keys;
    if (rule.mode) keys.object["mode"] = name_of(*rule.mode);
    keys.put("args", argument_keys(rule.args)).put("extra_args", rule.extra_args);
    keys.put("read", rule.narrowing.read)
        .put("write", rule.narrowing.write)
        .put("hosts", rule.narrowing.hosts);
    keys.put("secrets", rule.narrowing.secrets).put("exec", rule.narrowing.exec);
    keys.put("waive", rule.waive).put("labels", rule.labels).put("reads_only", rule.reads_only);
    all.put(rule.pattern, keys);
  }
  return all;
}

Keys mode_keys(const std::vector<ModeRule>& rules) {
  Keys all;
  for (const auto& rule : rules) all.object[rule.pattern] = JsonObject{{"mode", name_of(rule.mode)}};
  return all;
}

Keys limit_keys(const Limits& limits) {
  const Limits usual;
  Keys keys;
  keys.put_if(limits.memory != usual.memory, "memory", Json(format_size(limits.memory)));
  keys.put_if(limits.processes != usual.processes, "processes", limits.processes);
  keys.put_if(limits.tmp != usual.tmp, "tmp", Json(format_size(limits.tmp)));
  keys.put_if(limits.message != usual.message, "message", Json(format_size(limits.message)));
  keys.put_if(limits.call_seconds != 0, "call_seconds", limits.call_seconds);
  return keys.put_if(limits.calls_per_minute != 0, "calls_per_minute", limits.calls_per_minute);
}

Keys oauth_keys(const OAuthClient& client) {
  Keys keys;
  keys.put("client_id", client.client_id).put("client_secret", client.client_secret);
  keys.put("private_key", client.private_key).put("grant", client.grant).put("issuer", client.issuer);
  return keys.put("scopes", client.scopes)
      .put_if(client.redirect_port != 0, "redirect_port", client.redirect_port);
}

}  // namespace

JsonObject entry_to_json(const Entry& entry) {
  const Entry usual;
  Keys keys;
  keys.put("command", entry.command())
      .put("cwd", entry.cwd())
      .put("url", remote_of(entry).url)
      .put("transport", remote_of(entry).transport);
  keys.put("headers", remote_of(entry).headers)
      .put("oauth", oauth_keys(remote_of(entry).oauth))
      .put("profile", entry.profile);

  keys.put("read", entry.read)
      .put("write", entry.write)
      .put("hide", entry.hide)
      .put("protect", entry.protect);
  keys.put("unprotect", entry.unprotect).put("sockets", entry.sockets);
  keys.put("hosts", entry.hosts).put("private_hosts", entry.private_hosts);
  keys.put("env", entry.env).put("pass_env", entry.pass_env).put("secrets", secret_keys(entry.secrets));
  keys.put("exec", entry.exec).put("limits", limit_keys(entry.limits)).put_if(entry.fresh, "fresh", true);

  keys.put_choice("isolation", isolation_index(entry), isolation_index(usual), isolation_names());
  keys.put_choice("network", entry.network, usual.network, network_names());
  keys.put("container_allow", container_allow_of(entry)).put_if(entry.display, "display", true);
  keys.put_if(entry.dev, "dev", true).put_if(!entry.inspect, "inspect", false);

  keys.put_choice("pin", entry.pin, usual.pin, pinning_names()).put("tools", tool_keys(entry.tools));
  keys.put("resources", mode_keys(entry.resources)).put("prompts", mode_keys(entry.prompts));
  keys.put_choice("sampling", entry.sampling, usual.sampling, mode_names());
  keys.put_choice("elicitation", entry.elicitation, usual.elicitation, mode_names());
  keys.put_choice("flagged_results", entry.flagged_results, usual.flagged_results, flagged_results_names());
  return keys.put("methods", entry.methods).put("labels", entry.labels).object;
}

Result<Entry> entry_from_json(const std::string& name, const Json& table) {
  Document document{.root = JsonObject{{name, table}}};
  Table keys = Table(document).table(name);
  Entry entry = read_entry(name, keys);
  check_entry(entry, keys);
  if (document.error) return Failure(*document.error);
  return entry;
}

std::string entry_to_toml(const Entry& entry) {
  std::string text = fmt::format("[{}]\n", dotted_key({"servers", entry.name}));
  for (const auto& [key, value] : entry_to_json(entry)) {
    if (value.is_object() && key != "limits") {
      for (const auto& [name, item] : value.get_object()) {
        text += toml_assignment({std::string(key), std::string(name)}, item) + "\n";
      }
    } else {
      text += toml_assignment({std::string(key)}, value) + "\n";
    }
  }
  return text;
}

}  // namespace bulkhead::policy

#include "model/policy/live_changes.h"

#include <algorithm>
#include <set>
#include <span>

#include "model/policy/entry_json.h"
#include "model/policy/read_entry.h"
#include "model/policy/widening.h"

namespace bulkhead::policy {
namespace {

// Applies an edit piece by piece, and keeps each piece that permits nothing new.
class PartialEdit {
 public:
  explicit PartialEdit(const Entry& approved) : entry_(approved), table_(entry_to_json(approved)) {}

  void adopt(const Strings& key, const Json& wanted) {
    const Json present = value_at(key);
    if (present == wanted) return;
    if (!key.empty() && try_value(key, wanted)) return;
    if (present.is_array() || wanted.is_array()) return adopt_items(key, items_of(wanted));
    std::set<std::string> names;
    for (const Json* table : {&present, &wanted}) {
      if (!table->is_object()) continue;
      for (const auto& pair : table->get_object()) names.emplace(pair.key());
    }
    for (const std::string& name : names) {
      Strings inner = key;
      inner.push_back(name);
      adopt(inner, member(wanted, name));
    }
  }

  const Entry& entry() const { return entry_; }

 private:
  static JsonArray items_of(const Json& list) { return list.is_array() ? list.get_array() : JsonArray(); }

  void adopt_items(const Strings& key, const JsonArray& wanted) {
    for (const Json& item : wanted) {
      JsonArray more = items_of(value_at(key));
      if (std::ranges::count(more, item) > 0) continue;
      more.push_back(item);
      try_value(key, more);
    }
    for (const Json& item : items_of(value_at(key))) {
      if (std::ranges::count(wanted, item) > 0) continue;
      JsonArray fewer = items_of(value_at(key));
      fewer.erase(std::ranges::find(fewer, item));
      try_value(key, fewer);
    }
  }

  Json value_at(const Strings& key) const {
    const Json* value = &table_;
    for (const std::string& name : key) value = &member(*value, name);
    return *value;
  }

  bool try_value(const Strings& key, const Json& value) {
    Document document{.root = table_};
    Json* parent = &document.root;
    for (const std::string& name : std::span(key).first(key.size() - 1)) {
      parent = &parent->as_object()[name];
      if (!parent->is_object()) parent->emplace_object();
    }
    parent->as_object()[key.back()] = value;
    if (value.is_null()) parent->as_object().erase(key.back());
    Table table(document);
    Entry candidate = read_entry(entry_.name, table);
    if (document.error || !widenings(entry_, candidate).empty()) return false;
    entry_ = std::move(candidate);
    table_ = std::move(document.root);
    return true;
  }

  Entry entry_;
  Json table_;
};

// Without the keys that change in place. A key that is not named here needs a new sandbox.
Entry sandbox_part(Entry entry) {
  const Entry plain;
  if (entry.has_namespaces()) {
    entry.hosts = entry.private_hosts = {};
    for (Secret& secret : entry.secrets) {
      secret.hosts = {};
      secret.header = secret.query = secret.hint = "";
      secret.requests = secret.repositories = std::nullopt;
      secret.require_placeholder = std::nullopt;
    }
  }
  std::erase_if(entry.tools, [](const ToolRule& rule) { return rule.narrowing == Narrowing(); });
  for (ToolRule& rule : entry.tools) rule = {.pattern = rule.pattern, .narrowing = rule.narrowing};
  entry.resources = entry.prompts = {};
  entry.install_hosts = entry.methods = entry.remotes = {};
  entry.profile = plain.profile;
  entry.on_refusal = plain.on_refusal;
  entry.inspect = plain.inspect;
  entry.pin = plain.pin;
  entry.sampling = plain.sampling;
  entry.elicitation = plain.elicitation;
  entry.flagged_results = plain.flagged_results;
  entry.flagged_definitions = plain.flagged_definitions;
  entry.labels = plain.labels;
  entry.imposed = plain.imposed;
  entry.limits.calls_per_minute = plain.limits.calls_per_minute;
  if (entry.remote() == nullptr) entry.limits.call_seconds = plain.limits.call_seconds;
  return entry;
}

}  // namespace

Entry narrowed_by(const Entry& approved, const Entry& edited) {
  PartialEdit edit(approved);
  edit.adopt({}, entry_to_json(edited));
  return edit.entry();
}

SandboxChange sandbox_change(const Entry& before, const Entry& now) {
  const Entry old_part = sandbox_part(before);
  const Entry new_part = sandbox_part(now);
  if (old_part == new_part) return SandboxChange::none;
  const Strings lost = widenings(new_part, old_part);
  const auto is_access = [](const std::string& key) { return !is_identity_key(key) && key != "limits"; };
  if (std::ranges::any_of(lost, is_access)) return SandboxChange::revoke;
  return lost.empty() && widenings(old_part, new_part).empty() ? SandboxChange::none : SandboxChange::renew;
}

}  // namespace bulkhead::policy

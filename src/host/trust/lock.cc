#include "host/trust/lock.h"

#include <algorithm>
#include <tuple>

#include "host/trust/shared_pins.h"
#include "lib/base/paths.h"
#include "lib/store/document_link.h"
#include "lib/store/stored.h"

namespace bulkhead::trust {
namespace {

store::File lock_of(const Owner& owner, const Caller& caller) {
  if (owner.ad_hoc) return {.path = fmt::format("{}/trust/ad-hoc/{}.lock", caller.folders.state, owner.name)};
  const std::string& policy = caller.policy_file;
  return {.path = policy.substr(0, policy.size() - (policy.ends_with(".toml") ? 5 : 0)) + ".lock"};
}

// Where the pins are kept: in the lock, or in a shared document for each entry.
store::File home_of_pins(const Owner& owner, const Caller& caller) {
  if (owner.ad_hoc) return lock_of(owner, caller);
  return store::shareable(caller.folders, "pins/" + owner.name, lock_of(owner, caller));
}

JsonObject lists_to_json(const std::map<std::string, Strings>& lists) {
  JsonObject object;
  for (const auto& [key, list] : lists) object[key] = to_json_array(list);
  return object;
}

std::map<std::string, Strings> lists_from_json(const Json& json, std::string_view key) {
  std::map<std::string, Strings> lists;
  for (const auto& item : object_member(json, key))
    lists[item.key()] = strings_member(member(json, key), item.key());
  return lists;
}

// A lenient reading would take pins that a bad merge has mangled for pins that were never made.
Result<Pins> pins_in(const JsonObject& lock, const Owner& owner, const std::string& path) {
  if (lock.empty()) return Pins();
  const Json* servers = lock.if_contains("servers");
  if (servers != nullptr && servers->is_object()) {
    const Json* stored = servers->get_object().if_contains(owner.name);
    if (stored == nullptr) return Pins();
    Pins pins = pins_from_json(*stored);
    const auto has_entry = [](const PinnedLaunch& launch) { return launch.entry.is_object(); };
    if (!pins.launches.empty() && std::ranges::all_of(pins.launches, has_entry) &&
        pins_to_json(pins) == *stored)
      return pins;
  }
  return fail_usage(
      "{} is damaged (the pins of {} are malformed); restore it from a backup or version control, "
      "or delete it to start anew",
      path, owner.name);
}

// In the order of their names, so that two people's locks merge.
void put_pins(JsonObject& lock, const std::string& name, const Pins& pins) {
  std::map<std::string, Json> servers;
  for (auto& item : store::object_at(lock, "servers")) servers.emplace(item.key(), std::move(item.value()));
  servers[name] = pins_to_json(pins);
  if (pins.launches.empty()) servers.erase(name);
  JsonObject& sorted = lock["servers"].emplace_object();
  for (auto& [key, value] : servers) sorted.emplace(key, std::move(value));
}

Result<Pins> pins_in_lock(const Owner& owner, const Caller& caller) {
  const store::File file = lock_of(owner, caller);
  const JsonObject lock = TRY(store::read(file));
  return pins_in(lock, owner, file.path);
}

// A replica's lock is part of what was deployed. That on an operator's machine may be of any age, so it
// counts only while nothing is pinned. Returns whether it was news.
Result<bool> take_own_lock(SharedPins& shared, const Owner& owner, const Caller& caller) {
  if (caller.served_user.empty() && !shared.pins().launches.empty()) return false;
  return shared.take_lock(TRY(pins_in_lock(owner, caller)));
}

Result<> update_shared_pins(const Owner& owner, const Caller& caller,
                            const std::function<Result<>(Pins&)>& change) {
  return store::update(home_of_pins(owner, caller), [&](JsonObject& document) -> Result<> {
    SharedPins shared(document, unix_milliseconds());
    TRY(take_own_lock(shared, owner, caller));
    Pins pins = shared.pins();
    TRY(change(pins));
    shared.replace(std::move(pins));
    const Json version = document["version"];
    document = shared.to_document();
    document["version"] = version;
    return {};
  });
}

Result<Pins> read_shared_pins(const Owner& owner, const Caller& caller) {
  SharedPins shared(TRY(store::read(home_of_pins(owner, caller))), unix_milliseconds());
  const bool is_news = TRY(take_own_lock(shared, owner, caller));
  if (is_news && !caller.served_user.empty())
    TRY(update_shared_pins(owner, caller, [](Pins&) { return Result<>(); }));
  return shared.pins();
}

}  // namespace

std::string lock_path_of(const Owner& owner, const Caller& caller) {
  return home_of_pins(owner, caller).path;
}

bool has_shared_pins(const Owner& owner, const Caller& caller) {
  return !owner.ad_hoc && !caller.folders.shared.empty();
}

fix::Approve approval_of(const std::string& server, const Caller& caller) {
  const bool is_default = caller.policy_file == join_path(caller.folders.config, "policy.toml");
  return {server, is_default ? "" : caller.policy_file};
}

Result<Pins> read_pins(const Owner& owner, const Caller& caller) {
  return has_shared_pins(owner, caller) ? read_shared_pins(owner, caller) : pins_in_lock(owner, caller);
}

Result<Pins> LockContents::pins_of(const Owner& owner) const {
  if (owner.ad_hoc || has_shared_pins(owner, caller_)) return read_pins(owner, caller_);
  const store::File file = lock_of(owner, caller_);
  if (!lock_) lock_ = store::read(file);
  return *lock_ ? pins_in(**lock_, owner, file.path) : Failure(lock_->error());
}

Result<> update_pins(const Owner& owner, const Caller& caller, const std::function<Result<>(Pins&)>& change) {
  const Pins seen = TRY(read_pins(owner, caller));
  Pins pins = seen;
  TRY(change(pins));
  if (pins == seen) return {};
  if (has_shared_pins(owner, caller)) return update_shared_pins(owner, caller, change);
  const store::File file = lock_of(owner, caller);
  return store::update(file, [&](JsonObject& lock) -> Result<> {
    pins = TRY(read_pins(owner, caller));
    TRY(change(pins));
    put_pins(lock, owner.name, pins);
    return {};
  });
}

void review_again_after_outage(const Owner& owner, const Caller& caller) {
  const store::File file = home_of_pins(owner, caller);
  if (!file.is_shared()) return;
  if (auto link = store::DocumentLink::open(file.shared)) std::ignore = link->ask(store::Remind{file.name});
}

bool is_read_only_lock(const Result<>& updated) {
  return !updated && (updated.error().code == EACCES || updated.error().code == EROFS);
}

Json pins_to_json(const Pins& pins) {
  JsonArray launches;
  for (const auto& launch : pins.launches) launches.push_back(launch_to_json(launch));
  JsonObject definitions;
  for (const auto& [kind, named] : pins.definitions) {
    JsonObject& names = store::object_at(definitions, kind);
    for (const auto& [name, variants] : named) {
      JsonArray& list = names[name].emplace_array();
      for (const auto& variant : variants) list.push_back(variant_to_json(variant));
    }
  }
  JsonObject json{
      {"launches", launches}, {"listed", lists_to_json(pins.listed)}, {"definitions", definitions}};
  if (!pins.restored.empty()) json["restored"] = lists_to_json(pins.restored);
  return json;
}

Pins pins_from_json(const Json& json) {
  Pins pins{.listed = lists_from_json(json, "listed"), .restored = lists_from_json(json, "restored")};
  for (const Json& launch : array_member(json, "launches")) pins.launches.push_back(launch_from_json(launch));
  for (const auto& kind : object_member(json, "definitions")) {
    for (const auto& name : object_member(member(json, "definitions"), kind.key())) {
      for (const Json& variant : array_member(kind.value(), name.key())) {
        pins.definitions[kind.key()][name.key()].push_back(variant_from_json(variant));
      }
    }
  }
  return pins;
}

Json launch_to_json(const PinnedLaunch& launch) {
  JsonObject json{{"entry", launch.entry}};
  if (!launch.links.empty()) json["links"] = lists_to_json(launch.links);
  for (const auto& [path, digest] : launch.code) store::object_at(json, "code")[path] = digest;
  if (!launch.package.is_null()) json["package"] = launch.package;
  return json;
}

PinnedLaunch launch_from_json(const Json& json) {
  PinnedLaunch launch{.entry = member(json, "entry"),
                      .links = lists_from_json(json, "links"),
                      .package = member(json, "package")};
  for (const auto& item : object_member(json, "code"))
    launch.code[item.key()] = string_member(member(json, "code"), item.key());
  return launch;
}

Json variant_to_json(const Variant& variant) {
  JsonObject json{{"definition", variant.definition}, {"client", variant.client}, {"folder", variant.folder}};
  if (!variant.accepted_findings.empty())
    json["accepted_findings"] = to_json_array(variant.accepted_findings);
  if (variant.may_be_cut) json["may_be_cut"] = true;
  return json;
}

Variant variant_from_json(const Json& json) {
  return {member(json, "definition"), string_member(json, "client"), string_member(json, "folder"),
          strings_member(json, "accepted_findings"), bool_member(json, "may_be_cut")};
}

}  // namespace bulkhead::trust

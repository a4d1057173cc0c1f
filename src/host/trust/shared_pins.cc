#include "host/trust/shared_pins.h"

#include <algorithm>
#include <utility>

#include "host/trust/pinned_launch.h"
#include "lib/base/hash.h"
#include "model/pins/canonical.h"

namespace bulkhead::trust {
namespace {

std::string digest_of_part(const Json& part) {
  return to_hex(sha256(to_json(canonical(part))).substr(0, 16));
}

std::string part_name(std::string_view kind, std::string_view name) {
  return fmt::format("{}/{}", kind, name);
}

JsonObject digests_of_parts(const Pins& lock) {
  JsonObject digests{{"launch", digest_of_part(launch_to_json(lock.launches.front()))}};
  for (const auto& [kind, named] : lock.definitions) {
    for (const auto& [name, variants] : named) {
      JsonArray all;
      for (const Variant& variant : variants) all.push_back(variant_to_json(variant));
      digests[part_name(kind, name)] = digest_of_part(all);
    }
  }
  for (const auto& [key, findings] : lock.restored)
    digests[part_name("restored", key)] = digest_of_part(to_json_array(findings));
  for (const auto& [client, kinds] : lock.listed)
    digests[part_name("listed", client)] = digest_of_part(to_json_array(kinds));
  return digests;
}

}  // namespace

SharedPins::SharedPins(const JsonObject& document, int64_t now) : now_(now) {
  const Json stored = document;
  pins_ = pins_from_json(member(stored, "pins"));
  outgoing_until_ = integer_member(stored, "outgoing_until");
  if (outgoing_until_ > now) outgoing_ = launch_from_json(member(stored, "outgoing"));
  lock_digests_ = object_member(stored, "lock");
  for (const auto& earlier : object_member(stored, "earlier_locks")) {
    const int64_t until = integer_member(member(stored, "earlier_locks"), earlier.key());
    if (until > now) earlier_locks_[earlier.key()] = until;
  }
}

JsonObject SharedPins::to_document() const {
  JsonObject earlier;
  for (const auto& [digest, until] : earlier_locks_) earlier[digest] = until;
  JsonObject document{{"pins", pins_to_json(pins_)}, {"lock", lock_digests_}, {"earlier_locks", earlier}};
  if (outgoing_) {
    document["outgoing"] = launch_to_json(*outgoing_);
    document["outgoing_until"] = outgoing_until_;
  }
  return document;
}

Pins SharedPins::pins() const {
  Pins all = pins_;
  if (!outgoing_ || all.launches.empty()) return all;
  PinnedLaunch outgoing = *outgoing_;
  if (same_command(outgoing.entry, all.launches.front().entry))
    outgoing.package = all.launches.front().package;
  all.launches.push_back(std::move(outgoing));
  return all;
}

void SharedPins::replace(Pins pins) {
  if (outgoing_ && pins.launches.size() > 1) outgoing_ = pins.launches.back();
  if (pins.launches.empty()) outgoing_.reset();
  if (!pins.launches.empty() && !pins_.launches.empty()) {
    const PinnedLaunch& before = pins_.launches.front();
    const PinnedLaunch& after = pins.launches.front();
    // Grants that were taken away from the same program are gone at once.
    const bool is_other_program = !same_command(before.entry, after.entry) ||
                                  member(before.entry, "url") != member(after.entry, "url") ||
                                  (before.code != after.code && !bool_member(before.entry, "dev"));
    if (is_other_program) {
      outgoing_ = before;
      outgoing_until_ = now_ + kRolloutTime.count();
    }
  }
  pins.launches.resize(std::min<size_t>(pins.launches.size(), 1));
  pins_ = std::move(pins);
}

bool SharedPins::take_lock(const Pins& lock) {
  if (lock.launches.empty()) return false;
  const Json before = lock_digests_;
  const Json after = digests_of_parts(lock);
  if (after == before || earlier_locks_.contains(digest_of_part(after))) return false;
  const auto differs = [&](const std::string& part) { return member(before, part) != member(after, part); };
  const auto take_parts = [&](std::string_view kind, auto& ours, const auto& theirs) {
    std::erase_if(ours, [&](const auto& part) { return differs(part_name(kind, part.first)); });
    for (const auto& part : theirs) {
      if (differs(part_name(kind, part.first))) ours.insert(part);
    }
  };

  Pins merged = pins_;
  if (differs("launch") || merged.launches.empty()) {
    PinnedLaunch launch = lock.launches.front();
    // A lock that was made without installing must not free the package to be resolved anew.
    if (launch.package.is_null() && !merged.launches.empty() &&
        same_command(launch.entry, merged.launches[0].entry))
      launch.package = merged.launches[0].package;
    merged.launches = {std::move(launch)};
  }
  auto definitions = lock.definitions;
  for (const auto& kind : definitions) merged.definitions.try_emplace(kind.first);
  for (auto& [kind, named] : merged.definitions) take_parts(kind, named, definitions[kind]);
  std::erase_if(merged.definitions, [](const auto& kind) { return kind.second.empty(); });
  take_parts("restored", merged.restored, lock.restored);
  // A first use that is over never begins again.
  for (const auto& [client, kinds] : lock.listed) {
    Strings& ours = merged.listed[client];
    ours.insert(ours.end(), kinds.begin(), kinds.end());
    std::ranges::sort(ours);
    ours.erase(std::ranges::unique(ours).begin(), ours.end());
  }
  replace(std::move(merged));

  if (!lock_digests_.empty()) earlier_locks_[digest_of_part(before)] = now_ + kRolloutTime.count();
  lock_digests_ = after.get_object();
  return true;
}

}  // namespace bulkhead::trust

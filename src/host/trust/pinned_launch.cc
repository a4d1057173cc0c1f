#include "host/trust/pinned_launch.h"

#include <algorithm>

#include "host/plan/credential_files.h"
#include "lib/base/files.h"
#include "lib/base/paths.h"
#include "model/credentials/masking.h"
#include "model/pins/canonical.h"
#include "model/policy/coverage.h"
#include "model/policy/entry_json.h"
#include "model/policy/read_entry.h"
#include "model/policy/widening.h"

namespace bulkhead::trust {
namespace {

constexpr std::string_view kWorkspace = "${workspace}";

// The approved grants, under their own names and those of their targets.
policy::Entry with_targets(policy::Entry entry, const PinnedLaunch& pinned, const Caller& caller) {
  for (Strings* list : {&entry.read, &entry.write, &entry.sockets}) {
    Strings names;
    for (const auto& written : *list) {
      names.push_back(portable_path(written, caller));
      if (const auto link = pinned.links.find(written); link != pinned.links.end()) {
        names.insert(names.end(), link->second.begin(), link->second.end());
      }
    }
    *list = std::move(names);
  }
  return entry;
}

bool covers_target(const policy::Entry& approved, const policy::Entry& now, const std::string& written,
                   const std::string& target) {
  using policy::Access;
  return (!policy::lists(now.read, written) || policy::covers_path(approved, target, Access::read)) &&
         (!policy::lists(now.write, written) || policy::covers_path(approved, target, Access::write)) &&
         (!policy::lists(now.sockets, written) || policy::lists(approved.sockets, target));
}

// A grant inside an approved folder narrows it, unless a dotfile manager keeps credentials there: naming
// those uncovers them.
bool uncovers_credential(const policy::Entry& approved, const std::string& written, const Caller& caller) {
  if (policy::lists(approved.read, written) || policy::lists(approved.write, written)) return false;
  const auto resolved = real_path(expand_home(written, caller.folders.home));
  return resolved && plan::is_credential(plan::find_credentials(caller), *resolved);
}

// The same bytes at another path are the same code: a colleague's checkout lies elsewhere.
bool is_pinned_code(const PinnedLaunch& pinned, const std::string& path, const std::string& digest) {
  if (const auto known = pinned.code.find(path); known != pinned.code.end()) return known->second == digest;
  return std::ranges::any_of(pinned.code, [&](const auto& known) { return known.second == digest; });
}

}  // namespace

Json pinned_entry(const policy::Entry& entry) {
  policy::Entry masked = entry.unnamed ? policy::Entry() : entry;
  Strings command = credentials::mask_arguments(entry.command());
  for (size_t i = 1; entry.ad_hoc && i < command.size(); ++i)
    command[i] = credentials::hidden(entry.command()[i]);
  if (entry.unnamed && entry.remote() != nullptr) masked.backend = policy::Remote{.url = entry.remote()->url};
  masked.set_command(std::move(command));
  const auto mask_values = [&](std::map<std::string, std::string>& pairs) {
    for (auto& [name, value] : pairs)
      value = entry.ad_hoc ? credentials::hidden(value) : credentials::mask_value(name, value);
  };
  mask_values(masked.env);
  if (policy::Remote* remote = masked.remote()) {
    remote->url = credentials::mask_tokens(remote->url);
    mask_values(remote->headers);
  }
  for (auto& secret : masked.secrets) secret.command = credentials::mask_arguments(secret.command);
  return canonical(policy::entry_to_json(masked));
}

Result<policy::Entry> entry_of(const PinnedLaunch& launch) {
  policy::Document document{.root = launch.entry};
  policy::Table table(document);
  policy::Entry entry = policy::read_entry("pinned", table);
  if (document.error) {
    return fail_usage("the lock is damaged, or from a newer bulkhead ({}); restore it or upgrade",
                      document.error->message);
  }
  return entry;
}

std::string portable_path(std::string_view path, const Caller& caller) {
  const std::string& home = caller.folders.home;
  return abbreviate_home(path, is_within(path, home) ? home : real_path(home).value_or(home));
}

std::map<std::string, Strings> links_of(const Facts& facts, const Caller& caller) {
  std::map<std::string, Strings> links;
  for (const auto& [written, resolved] : facts.grants) {
    if (resolved.empty()) continue;
    const bool stays_inside =
        written.starts_with(kWorkspace) && !facts.workspace.empty() && is_within(resolved, facts.workspace);
    const std::string target = stays_inside
                                   ? std::string(kWorkspace) + resolved.substr(facts.workspace.size())
                                   : portable_path(resolved, caller);
    const std::string name = portable_path(written, caller);
    if (target != name && target + "/" != name) links[written] = {target};
  }
  return links;
}

Result<Strings> objections(const PinnedLaunch& pinned, const PinnedLaunch& now, const Caller& caller) {
  const policy::Entry approved = TRY(entry_of(pinned));
  const policy::Entry entry = TRY(entry_of(now));
  Strings found;
  for (const auto& key : policy::widenings(approved, entry)) {
    const bool is_identity = policy::is_identity_key(key);
    found.push_back(fmt::format("`{}` {}", key, is_identity ? "changed" : "permits more than was approved"));
  }
  for (const Strings* grants : {&entry.read, &entry.write}) {
    for (const auto& written : *grants) {
      if (uncovers_credential(approved, written, caller))
        found.push_back(fmt::format("{} holds credentials", visible(written)));
    }
  }
  const policy::Entry reach = with_targets(approved, pinned, caller);
  for (const auto& [written, targets] : now.links) {
    for (const auto& target : targets) {
      if (!covers_target(reach, entry, written, target))
        found.push_back(fmt::format("{} leads somewhere new", visible(written)));
    }
  }
  // Leaving dev mode is a narrowing, and the first use of whatever code is there.
  for (const auto& [path, digest] : now.code) {
    if (!approved.dev && !is_pinned_code(pinned, path, digest)) {
      found.push_back(
          fmt::format("the code in {} {}", visible(path), pinned.code.contains(path) ? "changed" : "is new"));
    }
  }
  return found;
}

bool same_command(const Json& left_entry, const Json& right_entry) {
  return member(left_entry, "command") == member(right_entry, "command");
}

PinnedLaunch carried_over(const PinnedLaunch& pinned, PinnedLaunch now) {
  for (const auto& [written, targets] : pinned.links) {
    const auto grants = [&](std::string_view key) {
      return policy::lists(strings_member(now.entry, key), written);
    };
    if (!written.starts_with(kWorkspace) || !(grants("read") || grants("write") || grants("sockets")))
      continue;
    Strings& all = now.links[written];
    std::ranges::copy_if(targets, std::back_inserter(all),
                         [known = all](const auto& target) { return !policy::lists(known, target); });
    std::ranges::sort(all);
  }
  if (!same_command(pinned.entry, now.entry)) return now;
  if (!bool_member(now.entry, "dev")) now.code.insert(pinned.code.begin(), pinned.code.end());
  now.package = pinned.package;
  return now;
}

}  // namespace bulkhead::trust

#include "tools/console/grant_changes.h"

#include <algorithm>

#include "host/journal/launch_journal.h"
#include "host/monitor/managed_entry.h"
#include "host/needs/offer_rules.h"
#include "host/policy_file/edit_file.h"
#include "host/policy_file/load.h"
#include "host/trust/admit.h"
#include "host/trust/pinned_grants.h"
#include "lib/base/paths.h"
#include "model/pins/canonical.h"
#include "model/policy/policy_edit.h"
#include "model/policy/widening.h"
#include "tools/enforced/enforcement.h"
#include "tools/log/journal_reader.h"

namespace bulkhead::console {
namespace {

Result<journal::Record> find_record(const std::string& cursor, const Folders& folders) {
  const auto parts = split(cursor, '/');
  if (parts.size() == 3 && !parts[1].empty()) {
    // A page ends before its cursor, and nothing sorts between these two.
    journal::Page page = TRY(journal::read_page(folders, {.launch = std::string(parts[1])}, 1, cursor + "0"));
    if (!page.records.empty() && page.records[0].cursor() == cursor) return std::move(page.records[0]);
  }
  return fail("The journal has no such record.");
}

Result<journal::Place> place_of_launch(const std::string& launch, const Folders& folders) {
  constexpr size_t kMostLaunchRecords = 1000;
  const journal::Filter filter{.launch = launch, .kinds = {std::string(spelling(EventKind::launch))}};
  const journal::Page page = TRY(journal::read_page(folders, filter, kMostLaunchRecords));
  return page.records.empty() ? journal::Place() : page.records.back().place;
}

void take_out(policy::Entry& entry, const Need& need) {
  switch (need.key) {
    case GrantKey::exec:
      if (entry.exec) std::erase(*entry.exec, need.target);
      break;
    case GrantKey::hosts:
      std::erase(entry.hosts, need.target);
      break;
    case GrantKey::listen:
      std::erase(entry.listen, parse_integer(need.target).value_or(0));
      break;
    case GrantKey::private_hosts:
      std::erase(entry.private_hosts, need.target);
      break;
    case GrantKey::read:
      std::erase(entry.read, need.target);
      break;
    case GrantKey::remotes:
      std::erase(entry.remotes, need.target);
      break;
    case GrantKey::sockets:
      std::erase(entry.sockets, need.target);
      break;
    case GrantKey::write:
      std::erase(entry.write, need.target);
  }
}

Result<std::string> remove_from_file(const enforced::Server& server, const enforced::Grant& grant) {
  const Caller& owner = server.policy->owner();
  const std::string& name = server.entry_name;
  TRY(policy::edit_file(owner.policy_file, [&](std::string_view text) -> Result<std::string> {
    const policy::Entry before = TRY(policy::find_entry(TRY(policy::parse(text)), name));
    policy::Entry after = before;
    take_out(after, grant.need);
    if (grant.is_in_force() && !policy::widenings(before, after).empty()) {
      return fail(
          "Without that grant {} could do more, not less: a `read` inside a `write` keeps that part "
          "read-only. Remove the wider grant first.",
          name);
    }
    return policy::with_entry(text, after);
  }));
  TRY(journal::record(owner, name,
                      {.kind = EventKind::approval,
                       .verdict = Verdict::rewrite,
                       .subject = grant.need.target,
                       .rule = Rule::from_text(spelling(grant.need.key)),
                       .reason = "the user removed the grant"}));
  return fmt::format("Removed from {}: {}.", name, action_of(grant.need));
}

}  // namespace

Result<Offer> find_offer(const std::string& cursor, const Strings& policy_files, const Caller& caller) {
  const journal::Record record = TRY(find_record(cursor, caller.folders));
  const auto key = from_spelling<GrantKey>(record.grant);
  if (!key) return fail("No grant would allow that.");
  const journal::Place place = TRY(place_of_launch(record.launch, caller.folders));
  if (std::ranges::count(policy_files, place.policy_file) == 0) {
    return fail(
        "{} ran under a policy that no client here uses. Start a console with --policy to change that one.",
        record.server);
  }
  Offer offer{.owner = caller, .server = record.server};
  offer.owner.policy_file = place.policy_file;
  const policy::Policy policy = TRY(policy::load(offer.owner));
  const policy::Entry in_file = TRY(policy::find_entry(policy, record.server));
  // A grant in an edit that waits for approval allows nothing yet.
  const policy::Entry entry = TRY(trust::with_pinned_grants(in_file, in_file, offer.owner));
  const Need asked{*key, record.target};
  if (has_grant(entry, asked) || has_grant(entry, {*key, abbreviate_home(asked.target, caller.folders.home)}))
    return fail("The policy of {} has that grant already.", entry.name);

  const plan::Launch launch{.policy = &policy, .workspace = place.workspace};
  const auto grant = TRY(learn::grant_to_offer(asked, entry, offer.owner, launch));
  if (!grant) {
    return fail(
        "bulkhead does not offer to let {} {}: it would not help now, or it is of a kind that is never "
        "offered, "
        "such as a credential, a protected file or a port that nothing listens on. `{}` can still grant it.",
        entry.name, action_of(asked), enforced::command_for(offer.owner, "allow " + entry.name));
  }
  policy::Entry widened = entry;
  add_grant(widened, *grant);
  TRY(monitor::check_widening({policy, widened, offer.owner, place.workspace}, entry));
  offer.grant = *grant;
  offer.lines = learn::question_lines(*grant, record.tool, {}, entry, offer.owner, launch);
  offer.lines.push_back(fmt::format("The grant is written to {}, and stays until you remove it.",
                                    visible(abbreviate_home(place.policy_file, caller.folders.home))));
  offer.digest = trust::short_digest(JsonArray{place.policy_file, entry.name, spelling(grant->key),
                                               grant->target, learn::where_it_leads(*grant, caller)});
  return offer;
}

Result<std::string> accept_offer(const Offer& offer) {
  TRY(trust::amend(offer.owner, offer.server, [&](policy::Entry& entry) { add_grant(entry, offer.grant); }));
  return fmt::format("Allowed: {} may {}. Have the model repeat its call.", offer.server,
                     action_of(offer.grant));
}

std::string removal_id(const enforced::Server& server, const enforced::Grant& grant) {
  if (server.ad_hoc || !grant.is_in_file()) return "";
  return trust::short_digest(
      JsonArray{server.policy->path(), server.entry_name, spelling(grant.need.key), grant.need.target});
}

Result<std::string> remove_grant(const std::string& id, const Caller& caller) {
  const enforced::Enforcement now = enforced::find_enforcement({.policies = {caller.policy_file}}, caller);
  for (const enforced::Server& server : now.servers) {
    for (const enforced::Grant& grant : server.grants) {
      if (!id.empty() && removal_id(server, grant) == id) return remove_from_file(server, grant);
    }
  }
  return fail("No policy has that grant any more.");
}

}  // namespace bulkhead::console

#include "host/monitor/live_policy.h"

#include <algorithm>

#include "host/monitor/agent_additions.h"
#include "host/monitor/briefing.h"
#include "host/monitor/managed_entry.h"
#include "host/needs/offer_rules.h"
#include "host/policy_file/load.h"
#include "host/policy_file/managed_file.h"
#include "host/trust/lock.h"
#include "host/trust/pinned_grants.h"
#include "lib/base/paths.h"
#include "model/managed/binding.h"
#include "model/managed/managed_refusals.h"
#include "model/policy/entry_proxy.h"
#include "model/policy/parse_policy.h"
#include "model/policy/policy_edit.h"

namespace bulkhead::monitor {
namespace {

using policy::SandboxChange;

// A mistyped path would otherwise show only when the new sandbox fails to start.
Result<> check_new_paths(const Invocation& edited, const policy::Entry& before) {
  for (const plan::Grant& grant : TRY(plan::resolve_grants(edited.entry, edited.caller, launch_of(edited)))) {
    const bool is_new = std::ranges::count(before.read, grant.written) == 0 &&
                        std::ranges::count(before.write, grant.written) == 0;
    if (is_new && grant.resolved.empty() && !(grant.key == "write" && grant.written.ends_with('/')))
      return fail("{} does not exist. Create it, or remove the grant", visible(grant.written));
  }
  return {};
}

// Another entry's `file:` secret must be hidden from this one's grants too.
bool uncovers_secret_file(const plan::Protection& before, const plan::Protection& now) {
  return std::ranges::any_of(now.secret_files, [&](const std::string& file) {
    const auto holds_it = [&](const std::string& root) { return is_within(file, root); };
    return std::ranges::count(before.secret_files, file) == 0 &&
           (std::ranges::any_of(before.roots, holds_it) || std::ranges::any_of(before.read_roots, holds_it));
  });
}

// Whether the lock admits the entry as it is, where its paths lead included. Pins nothing.
bool is_admitted(const Invocation& wanted, const policy::Entry& before) {
  if (!take_snapshot(wanted) || !check_new_paths(wanted, before)) return false;
  const auto facts = find_grant_facts(wanted);
  if (!facts) return false;
  const auto objections = trust::judge_edit(wanted.entry, wanted.caller, *facts, [] { return false; });
  return objections && objections->empty();
}

// An agent's egress takes up and drops swapped secrets in place.
policy::Entry beside_egress(policy::Entry entry) {
  std::erase_if(entry.secrets, [&](const policy::Secret& secret) {
    return entry.is_agent() && secret.deliver == policy::Delivery::swap;
  });
  return entry;
}

}  // namespace

LivePolicy::LivePolicy(const Invocation& invocation)
    : policy_(invocation.policy),
      approved_(invocation.entry),
      base_(invocation.entry),
      invocation_{policy_,         entry_,          invocation.caller,  invocation.workspace,
                  invocation.user, invocation.hide, invocation.command, invocation.observed,
                  invocation.asks} {
  invocation_.answering = invocation.answering;
  invocation_.agent = invocation.agent;
}

Result<std::unique_ptr<LivePolicy>> LivePolicy::start(const Invocation& invocation,
                                                      const std::function<void(const Event&)>& on_refusal) {
  auto live = std::make_unique<LivePolicy>(invocation);
  live->entry_ = TRY(live->entry_in_force(live->policy_, live->base_));
  Admitted admitted = TRY(admit(invocation, on_refusal));
  live->compartment_.emplace(TRY(Compartment::prepare(live->invocation_, std::move(admitted))));
  live->snapshot_ = TRY(take_snapshot(live->invocation_));
  live->snapshot_.flow.also |= managed::labels_to_keep(live->base_, live->entry_);
  for (const auto& [name, value] : live->compartment_->credentials().delivered)
    live->snapshot_.secrets.push_back(value);
  live->pinned_code_ = live->pinned_code();
  return live;
}

Result<> LivePolicy::share_credentials_with(const flow::Membership& membership) {
  membership_ = &membership;
  return share_credential_digests(membership, compartment_->credentials());
}

Invocation LivePolicy::invocation_of(const policy::Policy& policy, const policy::Entry& entry) const {
  return {.policy = policy,
          .entry = entry,
          .caller = invocation_.caller,
          .workspace = invocation_.workspace,
          .user = invocation_.user,
          .hide = invocation_.hide,
          .is_running = true,
          .answering = invocation_.answering};
}

std::vector<Need> LivePolicy::session_grants() const {
  std::vector<Need> needs;
  for (const auto& [need, leads_to] : session_grants_) {
    if (learn::where_it_leads(need, invocation_.caller) == leads_to) needs.push_back(need);
  }
  return needs;
}

// What bulkhead itself adds for an agent is narrowed like the rest, but is no weakening of the user's.
Result<policy::Entry> LivePolicy::entry_in_force(const policy::Policy& policy, policy::Entry entry) const {
  const AgentAdditions* agent = invocation_.agent;
  policy::Entry asked = entry;
  if (agent != nullptr) {
    policy::add_grants(asked, agent->from_flags);
    add_grant(asked, {GrantKey::write, "${workspace}"});
  }
  policy::Imposed imposed = TRY(find_imposed(invocation_of(policy, asked)));
  for (const Need& need : session_grants()) {
    const std::string& leads_to = session_grants_.at(need);
    if (managed::allows(imposed, leads_to.empty() ? need : Need{need.key, leads_to})) add_grant(entry, need);
  }
  if (invocation_.asks && entry.local() != nullptr) entry.on_refusal = policy::OnRefusal::ask;
  if (agent != nullptr) entry = agent->added_to(std::move(entry));
  return managed::narrow(std::move(entry), std::move(imposed));
}

// An approval of other code, or of a newer package, changes this.
std::set<std::string> LivePolicy::pinned_code() const {
  std::set<std::string> code;
  const auto pins = trust::read_pins(trust::owner_of(entry_), invocation_.caller);
  if (!pins) return pinned_code_;  // A lock that cannot be read for a while has not changed.
  for (const trust::PinnedLaunch& launch : pins->launches) {
    code.insert(to_json(launch.package));
    for (const auto& [path, digest] : launch.code) code.insert(digest);
  }
  return code;
}

void LivePolicy::note_trouble(RuleId rule, const std::string& reason, Fix fix) {
  snapshot_.trouble = {EventKind::pin, Verdict::warn, entry_.name, rule, reason, std::move(fix)};
}

SandboxChange LivePolicy::halt(Error reason) {
  note_trouble(RuleId::none, fmt::format("{} is stopped: {}", entry_.name, reason.message));
  if (!halted_) ++snapshot_.sandbox_revision;
  halted_ = std::move(reason);
  return SandboxChange::revoke;
}

// Changes nothing if it fails.
Result<SandboxChange> LivePolicy::put_in_force(policy::Policy policy, policy::Entry entry) {
  policy::Entry in_force = TRY(entry_in_force(policy, entry));
  PolicySnapshot snapshot = TRY(take_snapshot(invocation_of(policy, in_force)));
  snapshot.flow.also |= managed::labels_to_keep(entry, in_force);
  const secrets::Credentials& old = compartment_->credentials();
  auto renewed = TRY(secrets::resolve_again(in_force, invocation_.caller, entry_, old));
  if (renewed && membership_ != nullptr) TRY(share_credential_digests(*membership_, *renewed));

  SandboxChange change = policy::sandbox_change(beside_egress(entry_), beside_egress(in_force));
  if (uncovers_secret_file(snapshot_.protection, snapshot.protection)) change = SandboxChange::revoke;
  // Only a new admission checks the installed package.
  if (managed::has_other_package_rules(entry_.imposed, in_force.imposed) &&
      packages::is_package_command(in_force.command()))
    change = SandboxChange::revoke;
  // Only the egress can take another value in place, and only for a swap.
  const bool is_held_elsewhere =
      renewed && (renewed->delivered != old.delivered || in_force.remote() != nullptr ||
                  policy::without_proxy(in_force) != in_force);
  if (is_held_elsewhere || halted_) change = std::max(change, SandboxChange::renew);

  if (renewed) compartment_->replace_credentials(*std::move(renewed));
  // The old sandbox may still answer, with the old values.
  snapshot.secrets = std::move(snapshot_.secrets);
  for (const auto& [name, value] : compartment_->credentials().delivered) {
    if (std::ranges::count(snapshot.secrets, value) == 0) snapshot.secrets.push_back(value);
  }
  snapshot.trouble = std::move(snapshot_.trouble);
  snapshot.sandbox_revision = snapshot_.sandbox_revision + (change == SandboxChange::none ? 0 : 1);
  snapshot.least_revision =
      change == SandboxChange::revoke ? snapshot.sandbox_revision : snapshot_.least_revision;
  snapshot_ = std::move(snapshot);
  policy_ = std::move(policy);
  base_ = std::move(entry);
  entry_ = std::move(in_force);
  halted_.reset();
  return change;
}

// Compares the file's entry with the lock, and leaves in `entry` what may be in force.
Result<> LivePolicy::take_edit(const policy::Policy& policy, policy::Entry& entry) {
  if (entry == approved_) return {};
  const Invocation edited = invocation_of(policy, entry);
  // Before the lock hears of it, since it keeps a narrowing for good.
  TRY(find_imposed(edited));
  TRY(take_snapshot(edited));
  TRY(check_new_paths(edited, approved_));
  // `allow` may have written a later edit meanwhile, and pinned that.
  const auto is_current = [&] {
    const auto now = policy::load(invocation_.caller.policy_file);
    const policy::Entry* listed = now ? policy::listed_entry(*now, entry.name) : nullptr;
    return listed != nullptr && *listed == entry;
  };
  const trust::Facts facts = TRY(find_grant_facts(edited));
  // An agent can run before the policy lists it, and so before it has a pin.
  if (entry.is_agent() && TRY(trust::read_pins(trust::owner_of(entry), invocation_.caller)).launches.empty())
    TRY(trust::admit(entry, invocation_.caller, facts));
  const auto judged = trust::judge_edit(entry, invocation_.caller, facts, is_current);
  const Strings objections = judged ? *judged : Strings{judged.error().message};
  if (objections.empty()) return {};
  note_trouble(RuleId::pin,
               fmt::format("An edit of {} waits for approval, and only what it takes away is in force: {}",
                           entry.name, join(objections, "; ")),
               trust::approval_of(entry.name, invocation_.caller));
  // The user may have allowed a grant since, which is pinned although the rest of the edit is not.
  const auto pinned = trust::with_pinned_grants(approved_, entry, invocation_.caller);
  entry = pinned && is_admitted(invocation_of(policy, *pinned), approved_)
              ? *pinned
              : policy::narrowed_by(approved_, entry);
  return {};
}

SandboxChange LivePolicy::reload() {
  snapshot_.trouble.reset();
  const Caller& caller = invocation_.caller;
  // An editor may move the file away for a moment, so a missing file is not an empty policy here.
  auto policy = entry_.ad_hoc ? policy::load(caller) : policy::load(caller.policy_file);
  auto entry = policy && !entry_.ad_hoc ? policy::find_entry(*policy, entry_.name) : base_;
  // The administrator's changes hold even where the user's cannot be taken up.
  policy_.managed = policy ? policy->managed : policy::load_managed();
  if (policy) has_left_policy_ = !entry;
  // Session grants are in no file, so these are the ways to take them back.
  if (has_left_policy_ || (entry && !invocation_.asks && entry->on_refusal != policy::OnRefusal::ask))
    session_grants_.clear();
  if (has_left_policy_) return halt({"it is no longer in the policy"});

  const auto take_up = [&]() -> Result<SandboxChange> {
    if (!policy) return Failure(policy.error());
    TRY(take_edit(*policy, *entry));
    const SandboxChange change = TRY(put_in_force(*std::move(policy), *std::move(entry)));
    if (!snapshot_.trouble) approved_ = base_;
    return change;
  };
  auto change = take_up();
  if (!change) {
    note_trouble(RuleId::none, "The policy as edited cannot be used, so the old one stays in force: " +
                                   change.error().message);
    return refresh();
  }
  if (auto code = pinned_code(); code != pinned_code_) {
    pinned_code_ = std::move(code);
    ++snapshot_.sandbox_revision;
    return std::max(*change, SandboxChange::renew);
  }
  return *change;
}

// Puts the same entry in force again. If even that fails, as when a secret is gone, nothing may run.
SandboxChange LivePolicy::refresh() {
  if (has_left_policy_) return SandboxChange::revoke;
  const auto change = put_in_force(policy_, base_);
  return change ? *change : halt(change.error());
}

SandboxChange LivePolicy::grant(const Need& need) {
  session_grants_[need] = learn::where_it_leads(need, invocation_.caller);
  return refresh();
}

SandboxChange LivePolicy::withdraw(const Need& need) {
  session_grants_.erase(need);
  return refresh();
}

SandboxChange LivePolicy::note_approved(const Need& need) {
  add_grant(approved_, need);
  return reload();
}

Result<> LivePolicy::readmit(bool thorough) {
  if (halted_) return Failure(*halted_);
  entry_ = TRY(entry_in_force(policy_, base_));
  const Invocation base = invocation_of(policy_, base_);
  thorough = thorough || admitted_revision_ != snapshot_.sandbox_revision;
  if (!thorough) return recheck_code(base);
  Admitted admitted = TRY(admit(base));
  compartment_->replace_admission(std::move(admitted));
  admitted_revision_ = snapshot_.sandbox_revision;
  pinned_code_ = pinned_code();
  return {};
}

}  // namespace bulkhead::monitor

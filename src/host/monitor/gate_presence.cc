#include "host/monitor/gate_presence.h"

#include <unistd.h>

#include <utility>

#include "host/plan/compile.h"
#include "host/trust/pinned_launch.h"

namespace bulkhead::monitor {
namespace {

trust::Lag lag_of(const LivePolicy& policy) {
  const std::optional<Event>& trouble = policy.snapshot().trouble;
  if (policy.is_halted()) return trust::Lag::halted;
  if (!trouble) return trust::Lag::none;
  return trouble->rule == RuleId::pin ? trust::Lag::edit_waits : trust::Lag::edit_unusable;
}

}  // namespace

std::string project_of(const Invocation& invocation) {
  return invocation.workspace.empty() ? invocation.caller.working_folder : invocation.workspace;
}

GatePresence::GatePresence(const LivePolicy& policy, std::string launch)
    : policy_(policy),
      record_{.launch = std::move(launch),
              .pid = ::getpid(),
              .since = unix_milliseconds(),
              .policy_file = policy.invocation().caller.policy_file,
              .workspace = project_of(policy.invocation()),
              .user = policy.invocation().user,
              .name = policy.invocation().entry.name,
              .ad_hoc = policy.invocation().entry.ad_hoc},
      published_(policy.invocation().caller.folders) {}

void GatePresence::update() {
  policy::Entry entry = policy_.without_session_grants();
  entry.unnamed = false;  // The pinned form of an unnamed entry has no grants.
  record_.entry = trust::pinned_entry(entry);
  record_.session_grants = policy_.session_grants();
  record_.flows = policy_.invocation().policy.flows;
  record_.why_unbrokered =
      policy_.snapshot().protection.brokered ? "" : plan::why_unbrokered(entry).value_or("");
  record_.lag = lag_of(policy_);
  const std::optional<Event>& trouble = policy_.snapshot().trouble;
  record_.lag_reason = trouble ? visible(trouble->reason, 1000) : "";
  if (const auto published = published_.publish(record_); !published)
    say("`bulkhead status` will not see what this server has: {}", published.error().message);
}

void GatePresence::note_served(std::string_view client) {
  if (std::exchange(has_served_, true)) return;
  record_.client = visible(client.substr(0, client.rfind(" [")), 80);
  trust::forget_failed_start(policy_.invocation().entry, policy_.invocation().caller);
  update();
}

}  // namespace bulkhead::monitor

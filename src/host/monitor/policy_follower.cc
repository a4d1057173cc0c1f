#include "host/monitor/policy_follower.h"

#include "host/trust/lock.h"
#include "host/trust/notices.h"
#include "host/trust/questions.h"
#include "model/managed/managed_policy.h"

namespace bulkhead::monitor {
namespace {

using namespace std::chrono_literals;

// A save can take several steps, and what lies between them must not be pinned as a narrowing.
constexpr auto kSettlingTime = 100ms;

// `allow` writes the policy and then the lock. Between the two, the edit seems to wait for approval.
constexpr auto kTimeBeforeTelling = 400ms;

constexpr auto kTimeForGate = 200ms;
constexpr auto kTimeForOtherCalls = 1min;

}  // namespace

PolicyFollower::PolicyFollower(EventLoop& loop, LivePolicy& policy, int64_t policy_read_at, Handlers handlers)
    : loop_(loop),
      policy_(policy),
      handlers_(std::move(handlers)),
      lock_file_(trust::lock_path_of(trust::owner_of(policy.invocation().entry), policy.invocation().caller)),
      files_(loop, [this](const std::set<std::string>& paths) { take_change(paths); }) {
  follow_files();
  // Installing a package can take minutes.
  files_.doubt(policy.invocation().caller.policy_file, policy_read_at);
  files_.doubt(std::string(policy::kManagedPolicyFile), policy_read_at);
}

void PolicyFollower::follow_files() {
  const Invocation& invocation = policy_.invocation();
  Strings paths = policy_.secret_files();
  paths.insert(paths.end(),
               {invocation.caller.policy_file, std::string(policy::kManagedPolicyFile), lock_file_});
  if (invocation.entry.on_refusal == policy::OnRefusal::ask || invocation.answering == Answering::wait)
    paths.push_back(trust::questions_path(invocation.caller));
  files_.follow(paths);
}

void PolicyFollower::take_change(const std::set<std::string>& paths) {
  const bool answers = paths.contains(trust::questions_path(policy_.invocation().caller));
  const bool lock = paths.contains(lock_file_);
  if (paths.size() > static_cast<size_t>(answers) + static_cast<size_t>(lock)) {
    settling_ = Timer(loop_, kSettlingTime, [this] { reload(); });
  } else if (lock && (settling_.pending() || policy_.depends_on_lock())) {
    reload();  // The lock is written last, so nothing is half done.
  }
  if (lock) handlers_.on_lock_change();
  if (answers) handlers_.on_answers_change();
}

void PolicyFollower::reload() {
  settling_.cancel();
  apply(policy_.reload());
}

void PolicyFollower::apply(policy::SandboxChange change) {
  if (change == policy::SandboxChange::revoke) handlers_.revoke_before(policy_.snapshot().sandbox_revision);
  follow_files();
  handlers_.on_policy_change();
  if (!network_update_.pending()) network_update_ = Timer(loop_, kTimeForGate, [this] { update_networks(); });
  telling_ = Timer(loop_, kTimeBeforeTelling, [this] {
    const std::optional<Event>& trouble = policy_.snapshot().trouble;
    if (trouble == trouble_told_) return;
    const Invocation& invocation = policy_.invocation();
    if (trouble_told_)
      std::ignore = trust::withdraw_notice(invocation.caller, invocation.entry.name, *trouble_told_);
    if (trouble) handlers_.on_trouble(*trouble);
    trouble_told_ = trouble;
  });
}

void PolicyFollower::withdraw(const Need& need) {
  const policy::SandboxChange change = policy_.withdraw(need);
  apply(std::min(change, policy::SandboxChange::renew));
  if (change != policy::SandboxChange::revoke || withdrawal_.pending()) return;
  withdrawal_ = Timer(loop_, kTimeForOtherCalls,
                      [this] { handlers_.revoke_before(policy_.snapshot().least_revision); });
}

void PolicyFollower::update_networks() {
  network_update_.cancel();
  handlers_.update_networks();
}

const PolicySnapshot& PolicyFollower::hand_to_gate() {
  if (network_update_.pending()) update_networks();
  return policy_.snapshot();
}

}  // namespace bulkhead::monitor

#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>

#include "host/monitor/compartment.h"
#include "model/flow/membership.h"
#include "model/messages/policy_snapshot.h"
#include "model/policy/live_changes.h"

namespace bulkhead::monitor {

// What is in force for one running gate: the approved entry, its secrets, and the grants that the user has
// given for a call or for the session. It reads files only when it is told to.
class LivePolicy {
 public:
  // Admits the entry, and reads its secrets. `on_refusal` is as for admit().
  static Result<std::unique_ptr<LivePolicy>> start(const Invocation& invocation,
                                                   const std::function<void(const Event&)>& on_refusal = {});
  explicit LivePolicy(const Invocation& invocation);

  // These three stay at their addresses, and show each change.
  const Invocation& invocation() const { return invocation_; }
  Compartment& compartment() { return *compartment_; }
  const PolicySnapshot& snapshot() const { return snapshot_; }

  const policy::Entry& approved() const { return approved_; }
  const policy::Entry& without_session_grants() const { return base_; }
  std::vector<Need> session_grants() const;  // Those that are in force.
  bool is_halted() const { return halted_.has_value(); }

  // From now on, each secret that is read is made known to the session.
  Result<> share_credentials_with(const flow::Membership& membership);

  // Each of the next five returns what the change means for a sandbox that is running.

  // Reads the policy, the lock and the secrets again. What cannot be taken up shows in snapshot().trouble.
  policy::SandboxChange reload();

  // Until withdraw(). `need` must have been judged safe to offer.
  policy::SandboxChange grant(const Need& need);
  policy::SandboxChange withdraw(const Need& need);

  // The user has had this grant written to the policy and pinned.
  policy::SandboxChange note_approved(const Need& need);

  // Puts the same entry in force again, with an agent's additions as they are now.
  policy::SandboxChange refresh();

  // Whether reload() could find something new after a change of the lock alone.
  bool depends_on_lock() const { return snapshot_.trouble || pinned_code() != pinned_code_; }
  Strings secret_files() const { return secrets::source_files(entry_, invocation_.caller); }

  // Before every sandbox but the first. Fails unless its code, and where its paths lead, are still approved.
  // `thorough` also checks its package, and installs another if the lock has moved on.
  Result<> readmit(bool thorough);

 private:
  Invocation invocation_of(const policy::Policy& policy, const policy::Entry& entry) const;
  Result<policy::Entry> entry_in_force(const policy::Policy& policy, policy::Entry entry) const;
  std::set<std::string> pinned_code() const;
  Result<> take_edit(const policy::Policy& policy, policy::Entry& entry);
  Result<policy::SandboxChange> put_in_force(policy::Policy policy, policy::Entry entry);
  policy::SandboxChange halt(Error reason);
  void note_trouble(RuleId rule, const std::string& reason, Fix fix = {});

  policy::Policy policy_;
  policy::Entry approved_;  // The entry as the lock last admitted it.
  policy::Entry base_;      // That, less what an edit that waits for approval takes away.
  policy::Entry entry_;     // That, with `session_grants_`, and under the managed policy.
  Invocation invocation_;
  std::optional<Compartment> compartment_;
  PolicySnapshot snapshot_;
  const flow::Membership* membership_ = nullptr;
  std::map<Need, std::string> session_grants_;  // With where each path led when it was granted.
  std::set<std::string> pinned_code_;
  uint64_t admitted_revision_ = 0;
  bool has_left_policy_ = false;
  std::optional<Error> halted_;  // Why no sandbox may run at all.
};

}  // namespace bulkhead::monitor

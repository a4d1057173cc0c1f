#pragma once

#include <memory>
#include <vector>

#include "host/egress/egress.h"
#include "host/monitor/admission.h"
#include "host/monitor/running.h"
#include "host/secrets/credentials.h"

namespace bulkhead::monitor {

// What an installed package adds to a launch: before its plan is compiled, and after.
void add_package(const packages::Prepared& package, policy::Entry& entry, plan::Launch& launch);
void put_first_in_path(const std::string& folder, Strings& variables);

enum class Home { as_the_entry_says, throw_away };

// An admitted entry with its secrets read: all that is needed to start it, any number of times.
class Compartment {
 public:
  // Every server and command is started through this class, so this is where the managed policy binds them.
  // An entry that is bound already is followed as it changes.
  static Result<Compartment> prepare(const Invocation& invocation, Admitted admitted,
                                     Home home = Home::as_the_entry_says);

  // With `narrowing`, the server gets only those of its grants. It comes from the policy, never from the
  // gate.
  Result<Running> start(sandbox::Streams streams, const policy::Narrowing& narrowing = {});

  // Has the egress of a running sandbox follow the entry's hosts and secrets as they are now.
  void update_network(Running& running) const;

  // A gate will explain refusals to the user, and may ask. So sandboxes are observed, where that can be.
  void attend() { is_attended_ = true; }
  // Ties what its sandboxes change to this launch of the journal, and through `board`, a borrowed
  // broker::CallBoard, to its calls. Without a board, all that a sandbox changes counts as one change.
  void tie_changes(std::string launch, int board = -1) {
    launch_ = std::move(launch);
    board_ = board;
  }
  // See messages::KeepLocal. It holds for the next start, and for update_network().
  void keep_local(bool is_on) { is_kept_local_ = is_on; }
  bool is_kept_local() const { return is_kept_local_; }
  void replace_admission(Admitted admitted) { admitted_ = std::move(admitted); }
  void replace_credentials(secrets::Credentials credentials) { credentials_ = std::move(credentials); }

  const Invocation& invocation() const { return invocation_; }
  const policy::Entry& entry_in_force() const { return bound_ ? *bound_ : invocation_.entry; }
  const trust::Facts& facts() const { return admitted_.facts; }
  const secrets::Credentials& credentials() const { return credentials_; }
  const std::string& working_folder() const { return working_folder_; }  // Of the latest start.

 private:
  Compartment(Invocation invocation, Admitted admitted, Home home, secrets::Credentials credentials)
      : invocation_(std::move(invocation)),
        admitted_(std::move(admitted)),
        home_(home),
        credentials_(std::move(credentials)) {}

  policy::Entry entry_for_egress(const policy::Narrowing& narrowing) const;
  Result<> fill_in(const policy::Entry& entry, Strings& command,
                   std::map<std::string, std::string>& variables) const;
  Result<plan::BrokeredPlan> compile(policy::Entry entry, const egress::Prepared& network) const;
  Result<std::unique_ptr<changes::Recording>> begin_recording(
      const sandbox::Plan& plan, const std::optional<broker::FileRules>& rules) const;
  void tell_if_unbrokered(const policy::Entry& entry);
  Result<> start_sandbox(Running& running, const policy::Entry& entry, sandbox::Streams streams, int events);
  Result<> start_container(Running& running, const policy::Entry& narrowed, sandbox::Streams streams) const;
  Result<> start_bridge(Running& running, sandbox::Streams streams, int events) const;

  Invocation invocation_;
  std::optional<policy::Entry> bound_;
  Admitted admitted_;
  Home home_;
  secrets::Credentials credentials_;
  std::string working_folder_ = "/";
  std::string launch_;
  int board_ = -1;
  bool is_attended_ = false;
  bool is_kept_local_ = false;
  bool has_told_unbrokered_ = false;
};

}  // namespace bulkhead::monitor

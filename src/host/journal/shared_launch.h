#pragma once

#include <optional>
#include <string>
#include <utility>

#include "host/journal/launch_journal.h"

namespace bulkhead::journal {

// One launch for all the short-lived processes that act for one member of a session, as a client's hooks do.
// They take turns: each has the launch to itself while this object lives.
class SharedLaunch {
 public:
  // The member is `setup.server`.
  static Result<SharedLaunch> open(const LaunchSetup& setup, const std::string& session);

  // Syncs the launch, if the member has one. Appending does not.
  static Result<> sync(const LaunchSetup& setup, const std::string& session);

  Result<uint64_t> next_call();
  Result<> append(const Event& event, const Context& context);
  void announce() { launch_->announce(); }

 private:
  SharedLaunch(LaunchSetup setup, Fd note) : setup_(std::move(setup)), note_(std::move(note)) {}
  void resume();
  Result<> make_ready();
  Result<> save_note() const;

  LaunchSetup setup_;
  Fd note_;  // Locked. It holds a version, the launch's id and its number of calls.
  std::optional<Launch> launch_;
  uint64_t calls_ = 0;
};

}  // namespace bulkhead::journal

#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "lib/base/environment.h"
#include "lib/base/event_loop.h"
#include "model/journal/handout.h"
#include "model/policy/policy.h"

namespace bulkhead::journal {

// What a launch's records have in common, and what becomes of them.
struct LaunchSetup {
  Caller caller;
  std::string server;
  policy::JournalSettings settings;
  std::string project;  // The caller's working folder when empty.
  std::string client;   // Until the client names itself. The program that started bulkhead when empty.
  std::string user;     // Under `serve`, if the whole launch is one user's.
  bool applies_retention = true;
};

// The monitor's side of one launch's chain: it makes files, syncs them and applies retention.
//
//   Launch launch = TRY(Launch::open({caller, name, settings}));
//   spawn_confined(..., launch.writer_descriptors() + ..., { ... confined_writer(launch.hand_out()) ... });
//   launch.attend(loop, end_the_child);
//   ...once the gate has been reaped: launch.close();
class Launch {
 public:
  // For a launch that is named before it is known whether it will have any record.
  static std::string new_id();

  // Syncs nothing, after the first use on a machine.
  static Result<Launch> open(const LaunchSetup& setup, const std::string& id = new_id());
  // Goes on with a launch that another process of this boot left open in its first file.
  static Result<Launch> resume(const LaunchSetup& setup, const std::string& id);
  Launch(Launch&&) noexcept;
  Launch& operator=(Launch&&) noexcept;
  ~Launch();

  const std::string& id() const;

  // For when no Writer is at work: before the gate starts, after it has ended, or where there is none.
  Result<> append(const Event& event, const Context& context = {});

  std::vector<int> writer_descriptors() const;
  Handout hand_out();  // In the forked child, which then leaves this Launch alone.

  // Syncs a second after a write, and hands the Writer a new file when one is full. An idle launch
  // never wakes. `loop` must live until close() or the destructor. `on_malformed` must end the Writer's
  // process.
  void attend(EventLoop& loop, std::function<void()> on_malformed);

  bool is_full() const;  // The next record would begin a new file.
  Result<> sync();

  // Syncs, and seals the chain against additions. Without it, the launch reads as having been killed.
  Result<> close();

  // Has the new records sent to the collectors, if there are any. Syncing does so too. It waits for nothing.
  void announce();
  // Waits until they have been sent, or cannot be.
  void flush_export(std::chrono::milliseconds limit) const;

 private:
  struct State;
  explicit Launch(std::unique_ptr<State> state);
  static Result<Launch> without_files(const LaunchSetup& setup, const std::string& id);
  std::unique_ptr<State> state_;
};

// A chain of one record, for a command such as `approve`. It is exported as the caller's policy says.
Result<> record(const Caller& caller, std::string_view server, const Event& event);

}  // namespace bulkhead::journal

#pragma once

#include <set>

#include "host/needs/notes.h"
#include "lib/base/event_loop.h"
#include "lib/sandbox/observer.h"
#include "lib/sandbox/plan.h"

namespace bulkhead::learn {

// Adds to an entry's notes the accesses that one observed sandbox is refused. Destroy it before that sandbox.
class Recorder {
 public:
  Recorder(const policy::Entry& entry, const Caller& caller, sandbox::Plan plan, sandbox::Observer& observer)
      : caller_(caller), file_(notes_file(entry, caller)), plan_(std::move(plan)), observer_(observer) {}
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  ~Recorder() { save(); }

  // Starts recording. The sandbox's system calls block whenever `loop` is not running.
  void attend(EventLoop& loop);

 private:
  void take(EventLoop& loop);
  void save();

  const Caller& caller_;
  store::File file_;
  sandbox::Plan plan_;
  sandbox::Observer& observer_;
  std::set<Need> seen_;
  std::set<Need> unsaved_;
  Watch watch_;
  Timer saving_;
};

}  // namespace bulkhead::learn

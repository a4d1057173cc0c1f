#pragma once

#include <set>

#include "lib/base/event_loop.h"
#include "lib/sandbox/observer.h"
#include "lib/sandbox/plan.h"
#include "tools/learn/notes.h"

namespace bulkhead::learn {

// Adds to an entry's notes what one observed sandbox tries in vain. Drop it before that sandbox.
class Recorder {
 public:
  Recorder(const policy::Entry& entry, const Caller& caller, sandbox::Plan plan, sandbox::Observer& observer)
      : caller_(caller), file_(notes_file(entry, caller)), plan_(std::move(plan)), observer_(observer) {}
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  ~Recorder() { save(); }

  // The sandbox's calls wait while this loop is not running.
  void attend(EventLoop& loop);

 private:
  void take(EventLoop& loop);
  void save();

  const Caller& caller_;
  store::File file_;
  sandbox::Plan plan_;
  sandbox::Observer& observer_;
  std::set<Want> seen_;
  std::set<Want> unsaved_;
  Watch watch_;
  Timer saving_;
};

}  // namespace bulkhead::learn

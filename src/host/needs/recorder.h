#pragma once

#include <set>

#include "host/needs/notes.h"
#include "lib/base/event_loop.h"
#include "lib/sandbox/observer.h"
#include "lib/sandbox/plan.h"

namespace bulkhead::learn {

// Adds to an entry's notes the accesses that one observed sandbox is refused.
class Recorder {
 public:
  Recorder(EventLoop& loop, const policy::Entry& entry, const Caller& caller)
      : loop_(loop), caller_(caller), file_(notes_file(entry, caller)) {}
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  ~Recorder() { save(); }

  void note(const sandbox::Attempt& attempt, const sandbox::Plan& plan);
  void add(const Need& need);

 private:
  void save();

  EventLoop& loop_;
  const Caller& caller_;
  store::File file_;
  std::set<Need> seen_;
  std::set<Need> unsaved_;
  Timer saving_;
};

}  // namespace bulkhead::learn

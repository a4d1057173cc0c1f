#pragma once

#include <functional>
#include <vector>

#include "lib/sandbox/call_listener.h"
#include "lib/sandbox/calling_thread.h"

namespace bulkhead::broker {

// Opens that would block, as that of a FIFO does until its other end is opened. The kernel gives no sign of
// that, so they are tried again from time to time.
class WaitingOpens {
 public:
  WaitingOpens(sandbox::CallListener& listener, sandbox::ProcessTable& processes)
      : listener_(listener), processes_(processes) {}

  bool empty() const { return waiting_.empty(); }
  // With `reader`, the call gets that descriptor once the FIFO has had a writer.
  void add(const sandbox::Notification& call, Fd reader, bool close_on_exec);
  // `repeat` handles a call from the start, and may add it again.
  void try_again(const std::function<void(const sandbox::Notification&)>& repeat);

 private:
  struct Waiting {
    sandbox::Notification call;
    Fd reader;
    bool close_on_exec = false;
  };

  sandbox::CallListener& listener_;
  sandbox::ProcessTable& processes_;
  std::vector<Waiting> waiting_;
};

}  // namespace bulkhead::broker

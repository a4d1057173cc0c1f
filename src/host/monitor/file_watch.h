#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "host/monitor/invocation.h"
#include "host/plan/watcher.h"
#include "lib/base/event_loop.h"

namespace bulkhead::monitor {

// Reports changes to the protected files in an invocation's writable grants, where no file broker guards
// them.
class FileWatch {
 public:
  static Result<std::unique_ptr<FileWatch>> start(EventLoop& loop, const Invocation& invocation,
                                                  std::function<void(const Event&)> on_event);
  FileWatch(EventLoop& loop, std::optional<plan::Watcher> watcher,
            std::function<void(const Event&)> on_event);

  void take_events();

 private:
  std::optional<plan::Watcher> watcher_;
  std::function<void(const Event&)> on_event_;
  Watch watch_;
};

}  // namespace bulkhead::monitor

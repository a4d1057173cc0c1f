#include "host/monitor/file_watch.h"

#include "host/monitor/admission.h"
#include "host/plan/find_protection.h"

namespace bulkhead::monitor {

Result<std::unique_ptr<FileWatch>> FileWatch::start(EventLoop& loop, const Invocation& invocation,
                                                    std::function<void(const Event&)> on_event) {
  plan::Protection protection =
      TRY(plan::find_protection(invocation.entry, invocation.caller, launch_of(invocation)));
  std::optional<plan::Watcher> watcher;
  if (!protection.brokered) watcher = TRY(plan::Watcher::start(std::move(protection)));
  return std::make_unique<FileWatch>(loop, std::move(watcher), std::move(on_event));
}

FileWatch::FileWatch(EventLoop& loop, std::optional<plan::Watcher> watcher,
                     std::function<void(const Event&)> on_event)
    : watcher_(std::move(watcher)), on_event_(std::move(on_event)) {
  if (watcher_ && watcher_->fd() >= 0)
    watch_ = Watch(loop, watcher_->fd(), Watch::kRead, [this](uint32_t) { take_events(); });
}

void FileWatch::take_events() {
  if (!watcher_) return;
  for (const Event& event : watcher_->take_events()) on_event_(event);
}

}  // namespace bulkhead::monitor

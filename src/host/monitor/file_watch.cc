#include "host/monitor/file_watch.h"

#include <sys/inotify.h>
#include <unistd.h>

#include <array>

#include "host/monitor/admission.h"
#include "host/plan/find_protection.h"
#include "lib/base/files.h"
#include "lib/base/paths.h"

namespace bulkhead::monitor {

Result<std::unique_ptr<FileWatch>> FileWatch::start(EventLoop& loop, const Invocation& invocation,
                                                    std::function<void(const Event&)> on_event) {
  plan::Protection protection =
      TRY(plan::find_protection(invocation.entry, invocation.caller, launch_of(invocation)));
  plan::Watcher watcher = TRY(plan::Watcher::start(std::move(protection)));
  return std::make_unique<FileWatch>(loop, std::move(watcher), std::move(on_event));
}

FileWatch::FileWatch(EventLoop& loop, plan::Watcher watcher, std::function<void(const Event&)> on_event)
    : watcher_(std::move(watcher)), on_event_(std::move(on_event)) {
  if (watcher_.fd() >= 0)
    watch_ = Watch(loop, watcher_.fd(), Watch::kRead, [this](uint32_t) { take_events(); });
}

void FileWatch::take_events() {
  for (const Event& event : watcher_.take_events()) on_event_(event);
}

Result<std::unique_ptr<ReplacementWatch>> ReplacementWatch::start(EventLoop& loop, const std::string& path,
                                                                  std::function<void()> on_change) {
  auto watch = std::make_unique<ReplacementWatch>();
  watch->inotify_ = Fd(::inotify_init1(IN_CLOEXEC | IN_NONBLOCK));
  const int inotify = watch->inotify_.get();
  const std::string target = real_path(path).value_or(path);
  for (const auto& name : {path, target}) {
    if (inotify < 0 ||
        ::inotify_add_watch(inotify, parent_path(name).c_str(), IN_MOVED_TO | IN_CLOSE_WRITE) < 0) {
      return fail_errno("watch {}", name);
    }
  }
  watch->watch_ = Watch(loop, inotify, Watch::kRead, [=, on_change = std::move(on_change)](uint32_t) {
    alignas(inotify_event) std::array<char, 16384> buffer;  // Filled by read.
    const ssize_t size = ::read(inotify, buffer.data(), buffer.size());
    bool changed = false;
    for (ssize_t at = 0; at < size;) {
      const auto* event = reinterpret_cast<const inotify_event*>(&buffer[at]);
      // One with no name says that others were lost.
      changed |= event->len == 0 || event->name == file_name(path) || event->name == file_name(target);
      at += static_cast<ssize_t>(sizeof *event + event->len);
    }
    if (changed) on_change();
  });
  return watch;
}

}  // namespace bulkhead::monitor

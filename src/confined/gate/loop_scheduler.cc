#include "confined/gate/loop_scheduler.h"

namespace bulkhead::gate {
namespace {

struct LoopTimeout final : Scheduler::Timeout {
  std::function<void()> callback;
  Timer timer;
};

}  // namespace

std::unique_ptr<Scheduler::Timeout> LoopScheduler::after(Clock::duration delay,
                                                         std::function<void()> callback) {
  auto timeout = std::make_unique<LoopTimeout>();
  timeout->callback = std::move(callback);
  timeout->timer = Timer(loop_, delay, [this, due = timeout.get()] {
    std::exchange(due->callback, nullptr)();  // Moved out first, since it may destroy `due`.
    after_each_();
  });
  return timeout;
}

}  // namespace bulkhead::gate

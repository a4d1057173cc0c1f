#pragma once

#include <sched.h>
#include <sys/types.h>

namespace bulkhead::sandbox {

// Keeps a thread on the processor that we are on, and gives it back its own choice afterwards. It does
// nothing where that cannot be done.
class ProcessorHold {
 public:
  explicit ProcessorHold(pid_t thread);  // Zero for our own.
  ProcessorHold(const ProcessorHold&) = delete;
  ProcessorHold& operator=(const ProcessorHold&) = delete;
  ~ProcessorHold();

 private:
  pid_t thread_;
  cpu_set_t allowed_{};
  bool is_held_ = false;
};

}  // namespace bulkhead::sandbox

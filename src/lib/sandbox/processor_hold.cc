#include "lib/sandbox/processor_hold.h"

namespace bulkhead::sandbox {

ProcessorHold::ProcessorHold(pid_t thread) : thread_(thread) {
  const int processor = ::sched_getcpu();
  cpu_set_t here{};
  CPU_SET(processor, &here);
  is_held_ = ::sched_getaffinity(thread_, sizeof allowed_, &allowed_) == 0 &&
             CPU_ISSET(processor, &allowed_) && !CPU_EQUAL(&allowed_, &here) &&
             ::sched_setaffinity(thread_, sizeof here, &here) == 0;
}

ProcessorHold::~ProcessorHold() {
  if (is_held_) ::sched_setaffinity(thread_, sizeof allowed_, &allowed_);
}

}  // namespace bulkhead::sandbox

#pragma once

#include <chrono>
#include <optional>
#include <vector>

#include "host/trust/notices.h"
#include "lib/base/process.h"
#include "model/events/event.h"

namespace bulkhead::monitor {

// Tells the user through `status` and, where there is a desktop, a notification.
class Notifier {
 public:
  Notifier(const Caller& caller, std::string server) : caller_(caller), server_(std::move(server)) {}
  Notifier(const Notifier&) = delete;
  Notifier& operator=(const Notifier&) = delete;
  ~Notifier();

  void tell(const Event& event) { tell(event, trust::awaited_by(event)); }
  void tell(const Event& event, const std::optional<trust::Awaited>& awaits);

 private:
  const Caller& caller_;
  std::string server_;
  std::vector<Process> senders_;
  std::chrono::steady_clock::time_point quiet_until_;
};

}  // namespace bulkhead::monitor

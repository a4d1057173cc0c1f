#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "lib/base/environment.h"
#include "model/events/event_text.h"

// What gates had to tell the user, kept for `status`: the latest hundred, for a week.
namespace bulkhead::trust {

struct Notice {
  std::string server;
  EventText event;
  int64_t time = 0;  // Unix milliseconds.
};

// Returns false if the same notice was posted within the last day: no need to disturb the user again.
Result<bool> post_notice(const Caller& caller, const std::string& server, const Event& event);

Result<std::vector<Notice>> list_notices(const Caller& caller);  // Oldest first.

// Of one server, or of all when `server` is empty.
Result<> clear_notices(const Caller& caller, const std::string& server);

}  // namespace bulkhead::trust

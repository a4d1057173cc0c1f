#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lib/base/result.h"

// Server-sent events, as the HTML standard defines them.
namespace bulkhead::http {

inline constexpr std::string_view kEventStreamType = "text/event-stream";

struct SseEvent {
  std::string type;  // Empty means "message".
  std::string data;
  std::optional<std::string> id;
  std::optional<int64_t> retry_milliseconds;
  bool operator==(const SseEvent&) const = default;
};

// Line ends in `data` become separate data lines; in the type and id they are dropped.
std::string format_event(const SseEvent& event);

// Ignored by readers; it keeps an idle stream open.
inline constexpr std::string_view kSseKeepAlive = ":\n\n";

// Reads a stream cut anywhere. Unlike a browser it also yields events that have no data, since their id and
// retry matter for resumption. An event that the stream's end cuts short is never yielded.
class SseParser {
 public:
  explicit SseParser(size_t event_limit) : limit_(event_limit) {}

  // Fails with EFBIG, and for good, once an event is larger than the limit.
  Result<std::vector<SseEvent>> feed(std::string_view bytes);

 private:
  void take_line(std::string_view line, std::vector<SseEvent>& events);

  size_t limit_;
  std::string line_;
  SseEvent event_;
  bool has_data_ = false;
  bool first_line_ = true;
  bool after_return_ = false;
  bool overflowed_ = false;
};

}  // namespace bulkhead::http

#include "lib/http/sse.h"

#include <algorithm>
#include <utility>

#include "lib/base/text.h"

namespace bulkhead::http {
namespace {

size_t line_end(std::string_view text) {
  const size_t feed = std::min(text.find('\n'), text.size());
  return std::min(text.substr(0, feed).find('\r'), feed);
}

void append_field(std::string& out, std::string_view name, std::string value) {
  std::erase_if(value, [](char c) { return c == '\r' || c == '\n'; });
  out.append(name).append(": ").append(value).append("\n");
}

}  // namespace

std::string format_event(const SseEvent& event) {
  std::string out;
  out.reserve(event.data.size() + 64);
  if (!event.type.empty()) append_field(out, "event", event.type);
  if (event.id) append_field(out, "id", *event.id);
  if (event.retry_milliseconds) append_field(out, "retry", std::to_string(*event.retry_milliseconds));
  for (std::string_view rest = event.data;;) {
    const size_t end = line_end(rest);
    out.append("data: ").append(rest.substr(0, end)).append("\n");
    if (end == rest.size()) break;
    rest.remove_prefix(end + (rest.substr(end).starts_with("\r\n") ? 2 : 1));
  }
  out.append("\n");
  return out;
}

Result<std::vector<SseEvent>> SseParser::feed(std::string_view bytes) {
  constexpr size_t kFieldName = 16;
  std::vector<SseEvent> events;
  while (!bytes.empty() && !overflowed_) {
    if (std::exchange(after_return_, false) && bytes.front() == '\n') {
      bytes.remove_prefix(1);
      continue;
    }
    const size_t end = line_end(bytes);
    const size_t size = event_.data.size() + line_.size() + end;
    overflowed_ = size > kFieldName && size - kFieldName > limit_;
    if (overflowed_) break;
    line_.append(bytes.substr(0, end));
    if (end == bytes.size()) break;
    after_return_ = bytes[end] == '\r';
    bytes.remove_prefix(end + 1);
    take_line(line_, events);
    line_.clear();
  }
  if (overflowed_) return Failure(Error{fmt::format("an event is larger than {} bytes", limit_), EFBIG});
  return events;
}

void SseParser::take_line(std::string_view line, std::vector<SseEvent>& events) {
  if (std::exchange(first_line_, false) && line.starts_with("\xEF\xBB\xBF")) line.remove_prefix(3);
  if (line.empty()) {
    if (has_data_ || event_.id || event_.retry_milliseconds) events.push_back(std::move(event_));
    event_ = {};
    has_data_ = false;
    return;
  }
  const std::string_view name = line.substr(0, line.find(':'));
  std::string_view value = line.substr(std::min(name.size() + 1, line.size()));
  if (value.starts_with(' ')) value.remove_prefix(1);

  if (name == "data") {
    if (std::exchange(has_data_, true)) event_.data += '\n';
    event_.data += value;
  } else if (name == "event") {
    event_.type = value;
  } else if (name == "id" && !value.contains('\0')) {
    event_.id = value;
  } else if (name == "retry" && value.find_first_not_of("0123456789") == std::string_view::npos) {
    if (const auto delay = parse_integer(value)) event_.retry_milliseconds = delay;
  }
}

}  // namespace bulkhead::http

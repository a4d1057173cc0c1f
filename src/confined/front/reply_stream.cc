#include "confined/front/reply_stream.h"

#include <algorithm>
#include <utility>

#include "lib/base/hash.h"
#include "lib/http/sse.h"

namespace bulkhead::serve {
namespace {

constexpr size_t kKeptEventBytes = 256 << 10;
constexpr size_t kLargestClientBacklog = 16 << 20;
constexpr int kKeepAliveSeconds = 15;
constexpr int kSecondsUntilResumable = 2;
constexpr size_t kLongestIdsInEventId = 1024;

}  // namespace

// STREAM.REQUESTS.NUMBER, and then ".end" for the last event.
std::string EventId::format() const {
  const std::string ids = fmt::format("[{}]", join(request_ids, ","));
  return fmt::format("{}.{}.{}{}", stream, to_base64url(ids.size() > kLongestIdsInEventId ? "[]" : ids),
                     number, is_last ? ".end" : "");
}

std::optional<EventId> EventId::parse(std::string_view text) {
  const auto parts = split(text, '.');
  if (parts.size() < 3 || parts.size() > 4 || parts[0].empty()) return std::nullopt;
  const auto ids = json::Document::parse(from_base64(parts[1]).value_or(""));
  const auto number = parse_integer(parts[2]);
  if (!ids || !ids->root().is_array() || !number || *number < 0) return std::nullopt;
  EventId id{std::string(parts[0]), static_cast<uint64_t>(*number), parts.size() == 4};
  for (const json::Value one : ids->root()) {
    if (!one.is_string() && !one.number()) return std::nullopt;
    id.request_ids.emplace_back(one.raw());
  }
  return id;
}

void ReplyStream::start() {
  if (std::exchange(started_, true)) return;
  http::Headers headers = options_.headers;
  headers.add("Content-Type", http::kEventStreamType);
  headers.add("Cache-Control", "no-store, no-transform");
  headers.add("X-Accel-Buffering", "no");
  reply_.start(200, std::move(headers));
  if (options_.resumable && name_.empty()) name_ = to_base64url(random_bytes(18));
  if (options_.opens_with_empty_event && count_ == 0) emit("");
}

void ReplyStream::emit(std::string data, bool is_last) {
  http::SseEvent event{.data = std::move(data)};
  if (!event.data.empty()) event.type = "message";
  if (options_.resumable) event.id = EventId{name_, count_ + 1, is_last, options_.request_ids}.format();
  std::string text = http::format_event(event);
  ++count_;
  write(text);
  if (!options_.resumable) return;
  kept_bytes_ += text.size();
  kept_.push_back(std::move(text));
  for (; kept_.size() > 1 && kept_bytes_ > kKeptEventBytes; kept_.pop_front())
    kept_bytes_ -= kept_.front().size();
}

// Other calls share the gate, so a client that falls far behind is dropped and not waited for.
void ReplyStream::write(const std::string& event) {
  if (reply_.backlog() > kLargestClientBacklog) reply_.abort();
  reply_.write(event);
  if (connected()) written_ = count_;
  quiet_seconds_ = 0;
}

void ReplyStream::send(std::string json) {
  start();
  emit(std::move(json));
}

void ReplyStream::answer(std::string json, int status) {
  if (started_ || options_.answers > 1) {
    start();
    emit(std::move(json), options_.answers == 1);
    return skip_answer();
  }
  finished_ = true;
  http::Response response{status, std::move(options_.headers), std::move(json)};
  response.headers.add("Content-Type", "application/json");
  response.headers.add("Cache-Control", "no-store");
  if (status == 429 || status == 503) response.headers.add("Retry-After", "1");
  reply_.send(std::move(response));
}

void ReplyStream::skip_answer() {
  if (finished_) return;
  finished_ = --options_.answers == 0;
  if (finished_) end_response();
}

void ReplyStream::end_response() {
  if (!connected()) return;
  start();
  reply_.end();
}

void ReplyStream::attach(http::Reply reply, std::shared_ptr<const Admission> admission,
                         std::optional<uint64_t> last_seen) {
  end_response();
  reply_ = std::move(reply);
  admission_ = std::move(admission);
  started_ = false;
  start();
  const uint64_t seen = last_seen.value_or(written_);
  uint64_t number = count_ - kept_.size();
  for (const std::string& event : kept_) {
    if (++number > seen) write(event);
  }
  if (finished_) end_response();
}

void ReplyStream::tick() {
  if (!connected()) return;
  ++quiet_seconds_;
  if (options_.resumable && quiet_seconds_ >= kSecondsUntilResumable) start();
  if (quiet_seconds_ < kKeepAliveSeconds) return;
  start();
  reply_.write(http::kSseKeepAlive);
  quiet_seconds_ = 0;
}

bool ReplyStream::can_resume(const EventId& last, const Permit& permit) const {
  return last.stream == name_ && last.number <= count_ && can_be_read_with(permit);
}

bool ReplyStream::can_be_read_with(const Permit& permit) const {
  return std::ranges::all_of(needs_, [&](const Need& need) { return permit.allows(need); });
}

void ReplyStream::add_need(Need need) {
  const auto is_same = [&](const Need& other) {
    return other.kind == need.kind && other.tool == need.tool && other.server == need.server;
  };
  if (std::ranges::none_of(needs_, is_same)) needs_.push_back(std::move(need));
}

}  // namespace bulkhead::serve

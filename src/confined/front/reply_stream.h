#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "confined/front/access.h"
#include "confined/replica/user_records.h"
#include "lib/http/http_server.h"

namespace bulkhead::serve {

// An authenticated HTTP request's right to one server.
struct Admission {
  std::string server;
  std::shared_ptr<const Identity> identity;
  Permit permit;
  std::shared_ptr<UserRecords> records;  // Set once the request has reached the user's replica.
};

// An event's id. It names the requests that its stream answers, so that a client that comes back for a stream
// that is gone, perhaps with the process that had it, can be told which of its calls have failed.
struct EventId {
  std::string stream;
  uint64_t number = 0;
  bool is_last = false;
  Strings request_ids;  // JSON text.

  std::string format() const;
  static std::optional<EventId> parse(std::string_view text);
};

// The response to a client: one JSON body if only an answer is sent, and server-sent events otherwise.
// In a legacy session it keeps its latest events, so that a client whose connection broke can resume.
class ReplyStream {
 public:
  struct Options {
    size_t answers = 0;  // The stream ends after this many. Zero is never.
    bool resumable = false;
    bool opens_with_empty_event = false;  // Clients before 2025-11-25 cannot read such an event.
    http::Headers headers;
    Strings request_ids;  // JSON text.
  };

  ReplyStream(http::Reply reply, std::shared_ptr<const Admission> admission, Options options)
      : reply_(std::move(reply)), admission_(std::move(admission)), options_(std::move(options)) {}

  void send(std::string json);
  void answer(std::string json, int status = 200);  // The status holds only if nothing was sent before.
  void skip_answer();

  // Goes on over another connection, from after the event `last_seen` or else from the first never sent.
  void attach(http::Reply reply, std::shared_ptr<const Admission> admission,
              std::optional<uint64_t> last_seen);
  void end_response();

  void tick();  // Once a second; keeps a slow answer's connection alive.

  // Whether the event is one of this stream's, and the token allows all that was sent on it.
  bool can_resume(const EventId& last, const Permit& permit) const;
  bool can_be_read_with(const Permit& permit) const;
  void add_need(Need need);  // What a token must allow to resume it.

  const Admission& admission() const { return *admission_; }
  const std::shared_ptr<const Admission>& shared_admission() const { return admission_; }
  const http::Reply& reply() const { return reply_; }
  bool connected() const { return reply_.open(); }
  bool finished() const { return finished_; }
  bool has_event_ids() const { return !name_.empty(); }
  bool all_written() const { return written_ == count_; }

 private:
  void start();
  void emit(std::string data, bool is_last = false);
  void write(const std::string& event);

  http::Reply reply_;
  std::shared_ptr<const Admission> admission_;
  Options options_;
  std::vector<Need> needs_;
  bool started_ = false;
  bool finished_ = false;
  int quiet_seconds_ = 0;
  std::string name_;
  uint64_t count_ = 0;            // Events so far, numbered from 1.
  uint64_t written_ = 0;          // The number of the last event that a connection took.
  std::deque<std::string> kept_;  // The latest, ending with number `count_`.
  size_t kept_bytes_ = 0;
};

}  // namespace bulkhead::serve

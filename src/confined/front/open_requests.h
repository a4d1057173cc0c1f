#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "confined/front/reply_stream.h"
#include "lib/base/event_loop.h"
#include "model/mcp/message.h"

namespace bulkhead::serve {

struct OpenRequest {
  mcp::Message request;  // As the client sent it.
  std::shared_ptr<ReplyStream> stream;
  Need need;
  std::string server;  // Empty for one that several entries answer together.
  Clock::time_point since = Clock::now();
  bool is_answered = false;  // Its answer waits for the user's records to be stored.
  bool shared_its_id = false;

  bool is_listen() const { return request.is(mcp::Method::subscriptions_listen); }
  bool is_for(const std::string& entry) const;
};

// One backend's requests that the client has no answer to, by the id that the front gave them. That is also
// their progress token. Over stdio most of a server's messages do not name their request, so this chooses
// one.
class OpenRequests {
 public:
  void add(int64_t id, OpenRequest request, bool in_session);
  OpenRequest* find(int64_t id);
  void erase(int64_t id) { all_.erase(id); }
  std::map<int64_t, OpenRequest> take_all();
  const std::map<int64_t, OpenRequest>& all() const { return all_; }

  // The request that a client's cancellation means. Zero if there is none, or it could mean another.
  int64_t find_cancelled(json::Value client_id) const;

  // For a legacy server's message. `standalone` is the session's own stream, and may be null.
  std::shared_ptr<ReplyStream> choose_stream(const std::string& server, const mcp::Message& message,
                                             const std::shared_ptr<ReplyStream>& standalone) const;
  std::shared_ptr<ReplyStream> stream_for_log(const std::string& server, json::Value level) const;
  std::shared_ptr<ReplyStream> stream_for_task(const std::string& handle) const;

  bool has_call() const;  // Listening does not count.
  bool is_connected() const;
  bool has_caller(const std::string& server) const;
  std::vector<std::shared_ptr<ReplyStream>> streams() const;

 private:
  template <typename Test>
  std::shared_ptr<ReplyStream> newest(const Test& test) const;

  std::map<int64_t, OpenRequest> all_;
};

// Whether a server's message may go on this stream. At /mcp, its token may not be one for that server.
bool may_carry(const ReplyStream& stream, const std::string& server);

}  // namespace bulkhead::serve

#pragma once

#include <list>
#include <map>
#include <memory>
#include <set>
#include <string>

#include "confined/front/gate_link.h"
#include "confined/front/handles.h"
#include "confined/front/metrics.h"
#include "confined/front/modern_request.h"
#include "confined/front/reply_stream.h"
#include "confined/front/used_ids.h"

namespace bulkhead::serve {

// One gate and its sandbox, as the front sees them: a legacy session, or all of one user's modern requests to
// one server. It gives every request an id of its own, and brings what comes back to the right HTTP response.
class Backend : public std::enable_shared_from_this<Backend> {
 public:
  struct Owner {
    std::string user;
    std::string server;
    std::string session;  // Empty in the modern era.
  };

  Backend(EventLoop& loop, const policy::ServeLimits& limits, Metrics::OfServer& metrics, Owner owner,
          std::function<Result<GatePipes>()> launch);
  Result<> open();

  std::shared_ptr<ReplyStream> make_stream(http::Reply reply, std::shared_ptr<const Admission> admission,
                                           size_t answers, http::Headers headers = {}) const;

  // Unless it is refused, the request is taken and `stream` gets its answer.
  Checked<> request(mcp::Message& request, const http::Headers& headers,
                    const std::shared_ptr<ReplyStream>& stream);

  // Legacy sessions only. forward() takes a client's notification or answer, and listen() takes a GET.
  Checked<> forward(const mcp::Message& message, const Permit& permit);
  Checked<> listen(const http::Reply& reply, std::shared_ptr<const Admission> admission,
                   std::string_view last_event);

  void tick();  // Once a second.
  void end_listening();
  void end(std::string_view why);

  const Owner& owner() const { return owner_; }
  const std::string& version() const { return version_; }  // Empty until a session has agreed on one.
  bool ended() const { return ended_; }
  bool has_client() const;
  Clock::time_point last_used() const { return last_used_; }

 private:
  struct Pending {
    mcp::Message request;  // As the client sent it.
    std::shared_ptr<ReplyStream> stream;
    Clock::time_point since;
  };
  using Requests = std::map<int64_t, Pending>;  // By our id, which is also the progress token.

  bool legacy() const { return !owner_.session.empty(); }
  Checked<> check_room() const;
  void cancel(Requests::iterator pending);
  void end_listening(bool expired_only);
  void keep_for_resumption(std::shared_ptr<ReplyStream> stream);

  void on_message(const mcp::Message& message);
  void on_answer(const mcp::Message& answer);
  ReplyStream* route_modern(const mcp::Message& notification, json::Splices& splices);
  ReplyStream* route_legacy(const mcp::Message& message);

  const policy::ServeLimits& limits_;
  Metrics::OfServer& metrics_;
  Owner owner_;
  GateLink link_;
  Handles handles_;
  Clock::time_point started_ = Clock::now();
  Clock::time_point last_used_ = started_;
  bool ended_ = false;
  int64_t next_id_ = 1;
  Requests pending_;
  MirroredArguments mirrored_;

  std::string version_;
  UsedIds used_ids_;
  std::set<std::string> server_requests_;  // The open ones, by id_key.
  std::shared_ptr<ReplyStream>
      standalone_stream_;  // The session's GET, for messages that belong to no request.
  std::list<std::shared_ptr<ReplyStream>> resumable_streams_;  // Finished ones, the newest first.
};

}  // namespace bulkhead::serve

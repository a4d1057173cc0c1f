#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "confined/front/handles.h"
#include "confined/front/modern_request.h"
#include "confined/front/open_requests.h"
#include "confined/front/server_link.h"
#include "confined/front/session_record.h"
#include "confined/front/session_streams.h"
#include "confined/multiplexer/multiplexer.h"

namespace bulkhead::serve {

// What all backends share.
struct BackendServices {
  LinkServices links;
  const policy::ServeSettings& settings;
  multiplexer::CombinedNames names;
  std::function<void(const Admission&, const Refusal&)> record;
};

// A legacy session, or all of one user's modern requests to one endpoint. It gives every request an id of its
// own, and brings what comes back to the right HTTP response. It outlives its sandboxes. At /mcp it has
// a link to each entry in use, and a multiplexer between them and the client.
//
// Nothing passes in either direction until the user's records are stored. That way a request state is used
// once whatever becomes of this process, and a client learns nothing that the stored flow state does not
// know.
class Backend : public std::enable_shared_from_this<Backend> {
 public:
  struct Owner {
    std::string user;
    std::string server;   // Empty for /mcp.
    std::string session;  // Empty in the modern era.
  };

  Backend(BackendServices& services, Owner owner, std::shared_ptr<UserRecords> records);
  void resume(SessionRecord record, std::shared_ptr<const Admission> admission);  // A stored session.

  std::shared_ptr<ReplyStream> make_stream(http::Reply reply, std::shared_ptr<const Admission> admission,
                                           Strings request_ids, http::Headers headers = {}) const;

  // Unless it is refused, the request is taken and `stream` gets its answer.
  Checked<> request(mcp::Message& request, Need need, const http::Headers& headers,
                    const std::shared_ptr<ReplyStream>& stream);

  // Legacy sessions only. forward() takes a client's notification or answer, and listen() takes a GET.
  Checked<> forward(const mcp::Message& message, const Permit& permit);
  Checked<> listen(const http::Reply& reply, const std::shared_ptr<const Admission>& admission,
                   std::string_view last_event);

  void tick();  // Once a second.
  void end_listening();
  void end(std::string_view why);    // In this process. The records stay.
  void erase(std::string_view why);  // For good.

  const Owner& owner() const { return owner_; }
  const std::string& scope() const { return scope_; }
  const std::string& version() const { return streams_.version(); }
  bool ended() const { return ended_; }
  bool is_opening() const { return legacy() && !ended_ && record_.version.empty(); }  // It has no record yet.
  Clock::time_point last_used() const { return last_used_; }
  bool has_open_calls() const { return open_.has_call() || held_for_gates_ > 0 || held_for_client_ > 0; }
  bool has_client() const { return streams_.is_listening() || !open_.all().empty(); }

 private:
  struct ServerRequest {
    std::string server;
    std::string id;  // JSON text, both.
    std::string progress_token;
    std::string id_key;
  };
  struct TaskProgress {
    std::string server;
    std::string handle;
    Need need;
    std::string token;  // The client's, as JSON text.
  };
  using AfterStoring = std::function<void(const Result<>&)>;

  bool legacy() const { return !owner_.session.empty(); }
  mcp::Era era() const { return legacy() ? mcp::Era::legacy : mcp::Era::modern; }
  void note_use();
  Checked<> check_request(const mcp::Message& request, const http::Headers& headers) const;
  Checked<> check_room() const;
  Checked<> check_setup(const mcp::Message& request) const;
  Checked<> use_id(json::Value id);
  void after_storing(size_t& held, size_t bytes, AfterStoring step);
  void dispatch(int64_t id, std::string json);
  void tell(std::string server, mcp::MethodInfo method, std::string json);
  Checked<> forward_about_server_request(const mcp::Message& message, const Permit& permit);
  void cancel(int64_t id);

  void end_listening(bool expired_only);
  ServerLink& link(const std::string& server);
  SandboxUse held_for(const std::string& server) const;

  void start_subscribed_servers();
  void perform(multiplexer::Actions actions);

  void on_link_message(const std::string& server, const mcp::Message& message);
  void on_link_failure(const std::string& server, int64_t id, const Refusal& why);
  void on_message(const std::string& server, const mcp::Message& message);
  void on_answer(const mcp::Message& answer);
  void on_failure(int64_t id, const Refusal& why);
  void on_stopped(const std::string& server);
  void note_in_session(const OpenRequest& open, const mcp::Message& answer);
  void deliver_answer(int64_t id, std::string json, int status);
  void deliver(const std::string& server, const mcp::Message& message, std::shared_ptr<ReplyStream> stream,
               json::Splices& splices);
  std::shared_ptr<ReplyStream> route_progress(const std::string& server, const mcp::Message& progress,
                                              json::Splices& splices);
  std::shared_ptr<ReplyStream> route_modern(const std::string& server, const mcp::Message& notification,
                                            json::Splices& splices);
  void ask_client(const std::string& server, const mcp::Message& request);
  bool withdraw(const std::string& server, const mcp::Message& cancellation, json::Splices& splices);
  void refuse_server_request(const std::string& id, std::string_view reason);

  BackendServices& services_;
  const policy::ServeLimits& limits_ = services_.settings.limits;
  Owner owner_;
  std::string scope_;
  std::shared_ptr<UserRecords> records_;
  Handles handles_;
  SessionRecord record_;
  bool was_resumed_ = false;
  bool ended_ = false;
  Clock::time_point last_used_ = Clock::now();

  std::map<std::string, ServerLink> links_;
  std::optional<multiplexer::Multiplexer> multiplexer_;
  SessionStreams streams_;
  OpenRequests open_;
  int64_t next_id_ = 1;
  MirroredArguments mirrored_;
  // By the random id that the client sees, which no other sandbox's request will have.
  std::map<std::string, ServerRequest> server_requests_;
  std::map<int64_t, TaskProgress> task_progress_;  // By our id of the request that began the task.

  // The bytes that wait for the records to be stored.
  size_t held_for_gates_ = 0;
  size_t held_for_client_ = 0;
  bool is_paused_ = false;
};

}  // namespace bulkhead::serve

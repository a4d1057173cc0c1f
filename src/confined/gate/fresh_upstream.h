#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "confined/gate/loop_scheduler.h"
#include "confined/gate/own_requests.h"
#include "confined/gate/process_upstream.h"
#include "confined/gate/server_greeting.h"
#include "model/policy/policy.h"

namespace bulkhead::gate {

// A new worker for every tool call, with that tool's grants. All else goes to the first worker, which never
// sees a call. A worker that has had its handshake waits as a spare, so that a call does not wait for a
// start.
class FreshUpstream final : public Upstream {
 public:
  using IsPinned = std::function<bool(json::Value tool)>;

  FreshUpstream(EventLoop& loop, MonitorLink& monitor, const policy::Entry& entry, Worker first,
                Handlers handlers, IsPinned is_pinned);

  void send(const mcp::Message& message) override;
  size_t backlog() const override;
  void pause(bool paused) override;
  void accept_batches(bool accept) override { first_.accept_batches(accept); }
  void collect_events() override;
  void close_input() override;
  void stop() override { first_.stop(); }

 private:
  // A worker for one call, or a spare that is not `used` yet.
  struct CallWorker {
    int64_t number = 0;
    policy::Narrowing grants;
    std::unique_ptr<ProcessUpstream> process;
    std::unique_ptr<OwnRequests> own;
    std::optional<std::map<std::string, std::string>> tools;  // Once it is ready.
    std::optional<mcp::Message> unsent_call;
    bool used = false;
    std::map<std::string, std::string> open_requests;  // The client's: id_key -> id.
    std::string asked_for_input;                       // See round_key().
    std::string call_fingerprint;
    std::string task;
    std::string result_request;  // The id_key of the request whose answer ends the task.
    Timer expiry;
  };
  // A worker's request to the client, with the id that the worker gave it.
  struct Relayed {
    int64_t worker;
    std::string id;
  };

  Handlers handlers_of_first();
  void send_call(const mcp::Message& call);
  void send_answer(const mcp::Message& answer);
  static void send_request(CallWorker& worker, const mcp::Message& request);
  void start_call(CallWorker& worker);

  Result<CallWorker*> start_worker(const std::string& tool);
  void list_tools(CallWorker& worker);
  void replenish_soon(const std::string& tool);

  void take_from(CallWorker& worker, mcp::Message message);
  void take_answer_from(CallWorker& worker, mcp::Message answer);
  void end_worker(CallWorker& worker, const std::string& why);
  void fail_request(const std::string& id, const std::string& why);
  void defer(std::function<void()> task);
  CallWorker* find_worker(const std::function<bool(const CallWorker&)>& matches) const;

  EventLoop& loop_;
  LoopScheduler scheduler_;
  MonitorLink& monitor_;
  const policy::Entry entry_;  // A copy: the workers' grants are those that the server was started with.
  Handlers handlers_;
  IsPinned is_pinned_;
  ProcessUpstream first_;

  Greeting greeting_;
  std::string meta_;  // mcp::meta_like the client's latest call or listing.
  bool closing_ = false;

  std::vector<std::shared_ptr<CallWorker>> workers_;  // Oldest first.
  std::deque<mcp::Message> queued_calls_;
  std::map<std::string, Relayed> relayed_;  // Workers' requests, by the id that the client sees.
  std::string relayed_prefix_;              // Random, so that the first worker cannot use such an id.
  uint64_t relayed_count_ = 0;
  std::set<std::string> spares_wanted_;
  Timer replenish_;
  std::vector<std::function<void()>> deferred_;
  Timer deferred_timer_;
};

}  // namespace bulkhead::gate

#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "confined/front/gate_link.h"
#include "confined/front/metrics.h"
#include "confined/front/sandbox_slots.h"
#include "model/mcp/session_setup.h"

namespace bulkhead::serve {

using Launcher = std::function<Result<GatePipes>(const std::string& server, const std::string& user)>;

// What all links share.
struct LinkServices {
  EventLoop& loop;
  const policy::ServeLimits& limits;
  Metrics& metrics;
  Launcher launcher;
  SandboxSlots slots{loop, limits};
};

// One client's connection to one entry, over any number of sandboxes in turn. A request starts a sandbox if
// there is none, and the server is first told what the client had told the last. No request is sent twice.
class ServerLink final : private SandboxSlots::Holder {
 public:
  // Each may run during any call of the link's.
  struct Handlers {
    std::function<void(const mcp::Message&)> on_message;
    std::function<void(int64_t id, const Refusal&)> on_failure;  // In place of a request's answer.
    std::function<void()> on_stopped;
    std::function<mcp::SessionSetup()> setup;
    std::function<bool()> has_caller;      // Whether a connected client waits for one of its answers.
    std::function<SandboxUse()> held_for;  // What else the client needs the sandbox for.
  };
  struct Options {
    std::string user;
    std::string server;
    mcp::Era era = mcp::Era::legacy;
    bool has_run = false;  // The client may know the lists of an earlier sandbox.
  };

  ServerLink(LinkServices& services, Options options, Handlers handlers);
  ServerLink(const ServerLink&) = delete;
  ServerLink& operator=(const ServerLink&) = delete;
  ~ServerLink() override { drop_sandbox(); }

  // `id` is the request's, and is positive.
  void request(int64_t id, mcp::MethodInfo method, std::string json);
  // A subscriptions/listen that the client already counts on. It takes effect whenever there is a sandbox.
  void listen(int64_t id, std::string json, bool needs_sandbox);
  void cancel(int64_t id);
  // A notification or an answer. It means nothing to a later sandbox, so without one it is dropped.
  void tell(mcp::MethodInfo method, std::string json);

  void start_if_free();  // For the sake of subscriptions, when no request is waiting.
  void tick();           // Once a second.
  void pause_reading(bool paused);
  void close();  // Calls no handler.

  bool has_sandbox() const { return gate_ != nullptr; }
  uint64_t sandbox_number() const { return sandbox_number_; }  // Each new sandbox has another.
  bool is_stopped() const { return state_ == State::stopped; }
  size_t backlog() const { return queued_bytes_ + (gate_ ? gate_->backlog() : 0); }

 private:
  enum class State { stopped, waiting, opening, running };
  struct Queued {
    int64_t id = 0;
    mcp::MethodInfo method;
    std::string json;
  };
  struct Listen {
    std::string json;
    bool is_acknowledged = false;  // To the client, who needs to hear it once.
    bool needs_sandbox = true;
  };

  const std::string& user() const override { return options_.user; }
  const std::string& server() const override { return options_.server; }
  SandboxUse use() const override;
  Clock::time_point last_used() const override { return last_used_; }
  void on_granted() override;
  void on_refused(const Refusal& why) override { stop(why); }
  void on_evicted() override;

  void wake();
  Result<> launch();
  void open_session();
  void on_opened(const mcp::Message& answer);
  void greet(std::string initialized);
  void send_queued();
  void announce_changes(json::Value capabilities);
  bool take_announcement();
  void on_gate_message(const mcp::Message& message);
  void on_answer(const mcp::Message& answer);
  void on_closed();
  void stop(const Refusal& why, const mcp::Message* error = nullptr);
  void drop_sandbox();
  SandboxUse held_for() const;

  LinkServices& services_;
  Options options_;
  Handlers handlers_;
  Metrics::OfServer& metrics_;
  State state_ = State::stopped;
  std::shared_ptr<GateLink> gate_;
  uint64_t sandbox_number_ = 0;
  std::deque<Queued> queued_;  // Not yet sent to any sandbox.
  size_t queued_bytes_ = 0;
  std::set<int64_t> open_;
  std::map<int64_t, Listen> listens_;
  int64_t opening_id_ = 0;  // Of the client's `initialize`; zero for our own.
  bool client_is_ready_ = false;
  bool is_greeted_ = false;
  bool has_worked_ = false;  // This sandbox has answered more than `initialize`.
  bool is_paused_ = false;

  Clock::time_point last_used_ = Clock::now();
  Clock::time_point last_needed_ = last_used_;
  std::optional<Clock::time_point> last_announced_;
};

}  // namespace bulkhead::serve

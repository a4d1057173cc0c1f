#include "confined/gate/session_driver.h"

#include <chrono>
#include <memory>
#include <string>
#include <utility>

#include "confined/gate/fresh_upstream.h"
#include "confined/gate/loop_scheduler.h"
#include "confined/gate/process_upstream.h"
#include "confined/gate/session.h"

namespace bulkhead::gate {
namespace {

using namespace std::chrono_literals;

// When this much waits to be written to one side, the gate stops reading from the other.
constexpr size_t kBacklogLimit = size_t{1} << 20;

class PeerClient final : public ClientPort {
 public:
  explicit PeerClient(Peer& peer) : peer_(peer) {}

  void send(const mcp::Message& message) override { peer_.send(message); }
  void expect_no_answer(const std::string& id_key) override { peer_.expect_no_answer(id_key); }
  void accept_batches(bool accept) override { peer_.accept_batches(accept); }

 private:
  Peer& peer_;
};

// Turns what happens on the descriptors into the Session's inputs, and applies back-pressure after each.
class SessionDriver {
 public:
  SessionDriver(const Briefing& briefing, EventLoop& loop, Peer& client, MonitorLink& monitor)
      : briefing_(briefing),
        loop_(loop),
        client_(client),
        monitor_(monitor),
        client_port_(client),

        scheduler_(loop, [this] { regulate(); }) {}
  SessionDriver(const SessionDriver&) = delete;
  SessionDriver& operator=(const SessionDriver&) = delete;
  ~SessionDriver() {
    monitor_.on_lock_change = nullptr;
    monitor_.on_event = nullptr;
  }

  Result<> run(JournalPort& journal) {
    PolicySnapshot policy{briefing_.entry, briefing_.granted_folders, briefing_.protection,
                          flow::flow_policy_of(briefing_.participant)};
    session_ = TRY(Session::create({std::move(policy), briefing_.user, briefing_.participant.membership},
                                   {client_port_, monitor_, journal, scheduler_}));
    if (const auto started = start_server(); !started)
      return fail("bulkhead cannot start the server {}: {}", briefing_.entry.name, started.error().message);
    monitor_.on_lock_change = [this] { session_->on_lock_change(); };
    monitor_.on_event = [this](const Event& event) { session_->on_event(event); };
    listen_to_client();
    loop_.run();
    return outcome_;
  }

 private:
  void listen_to_client() {
    client_.listen({
        .on_message =
            [this](mcp::Message message) {
              session_->on_client_message(std::move(message));
              regulate();
            },
        .on_refused =
            [this](const std::string& reason) {
              session_->on_unreadable_client_message(reason);
              regulate();
            },
        .on_input_end = [this] { regulate(); },
        .on_output_change = [this] { regulate(); },
    });
  }

  Upstream::Handlers server_handlers() {
    return {
        .on_message =
            [this](mcp::Message message) {
              session_->on_server_message(std::move(message));
              regulate();
            },
        .on_log = [this](std::string line) { session_->on_server_log(std::move(line)); },
        .on_event =
            [this](const Event& event) {
              session_->on_event(event);
              regulate();
            },
        .on_drained = [this] { regulate(); },
        .on_end =
            [this](const std::string& how) {
              outcome_ = session_->on_server_end(how);
              client_.pause(true);
              loop_.stop();
            },
    };
  }

  Result<> start_server() {
    const policy::Entry& entry = briefing_.entry;
    Worker worker = TRY(monitor_.start_worker(""));
    if (entry.fresh) {
      server_ =
          std::make_unique<FreshUpstream>(loop_, monitor_, entry, std::move(worker), server_handlers(),
                                          [this](json::Value tool) { return session_->is_pinned(tool); });
    } else {
      server_ = std::make_unique<ProcessUpstream>(loop_, monitor_, std::move(worker), entry.limits.message,
                                                  server_handlers());
    }
    session_->attach_server(*server_);
    return {};
  }

  void regulate() {
    // A side that writes and never reads fills its own backlog, with our refusals. That limit is higher than
    // two of the largest messages, so that one large message can never stop both directions.
    const size_t own_limit = (2 * briefing_.entry.limits.message) + (4 * kBacklogLimit);
    client_.hold_back(server_->backlog() > kBacklogLimit || client_.backlog() > own_limit);
    server_->pause(client_.backlog() > kBacklogLimit || server_->backlog() > own_limit);
    if (client_.input_ended() || client_.output_closed()) shut_down();
  }

  // The client has gone, or has stopped sending. The server gets four seconds to answer the requests that are
  // open, or one second to exit once none is awaited. Then it is stopped.
  void shut_down() {
    const auto stop_server = [this] { server_->stop(); };
    const bool client_listens = !client_.output_closed() && briefing_.user.empty();
    if (!stop_timer_.pending() && !awaits_exit_) stop_timer_ = Timer(loop_, 4s, stop_server);
    if (!client_listens || !session_->has_unsent_requests()) server_->close_input();
    if (awaits_exit_ || (client_listens && session_->awaits_answers())) return;
    awaits_exit_ = true;
    stop_timer_ = Timer(loop_, 1s, stop_server);
  }

  const Briefing& briefing_;
  EventLoop& loop_;
  Peer& client_;
  MonitorLink& monitor_;
  PeerClient client_port_;

  LoopScheduler scheduler_;
  std::unique_ptr<Upstream> server_;
  std::unique_ptr<Session> session_;
  Result<> outcome_;
  bool awaits_exit_ = false;
  Timer stop_timer_;
};

}  // namespace

Result<> drive_session(const Briefing& briefing, EventLoop& loop, Peer& client, MonitorLink& monitor,
                       JournalPort& journal) {
  return SessionDriver(briefing, loop, client, monitor).run(journal);
}

}  // namespace bulkhead::gate

#include "confined/gate/gate_process.h"

#include <utility>

#include "confined/flow/waivers.h"
#include "confined/gate/error_responder.h"
#include "confined/gate/log_relay.h"
#include "confined/gate/session_driver.h"
#include "confined/journal/confined_writer.h"
#include "lib/ipc/shared_memory.h"

namespace bulkhead::gate {
namespace {

class JournalAndStderr final : public JournalPort {
 public:
  JournalAndStderr(EventLoop& loop, journal::Handout handout)
      : writer_(journal::confined_writer(std::move(handout))), log_(loop) {}

  Result<> append(const Event& event, const journal::Context& context) override {
    return writer_.append(event, context);
  }
  void log(std::string_view line) override { log_.write_line(line); }

 private:
  journal::Writer writer_;
  LogRelay log_;
};

}  // namespace

Result<> check_entry_for_gate(const policy::Entry& entry) { return flow::check_waivers(entry); }

Result<> run_gate(const Briefing& briefing, PolicySnapshot policy, Connections connections,
                  journal::Handout journal) {
  const auto loop = TRY(EventLoop::create());
  Peer client(*loop, std::move(connections.client_input), std::move(connections.client_output),
              policy.entry.limits.message, "the client");
  auto board = TRY(ipc::map_shared<broker::CallBoard>(connections.board.get()));
  connections.board.close();
  MonitorLink monitor(*loop, std::move(connections.requests), std::move(connections.news), std::move(board),
                      {briefing.home, policy.secrets});
  JournalAndStderr records(*loop, std::move(journal));

  const Result<> served = drive_session(briefing, std::move(policy), *loop, client, monitor, records);
  if (!served) answer_with_error(*loop, client, served.error().message);
  flush_to(*loop, client);
  return {};
}

Result<> run_error_responder(Fd client_input, Fd client_output, const std::string& reason) {
  const auto loop = TRY(EventLoop::create());
  Peer client(*loop, std::move(client_input), std::move(client_output), policy::Limits().message,
              "the client");
  answer_with_error(*loop, client, reason);
  flush_to(*loop, client);
  return {};
}

}  // namespace bulkhead::gate

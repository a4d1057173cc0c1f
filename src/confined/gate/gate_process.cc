#include "confined/gate/gate_process.h"

#include <optional>
#include <utility>

#include "confined/flow/waivers.h"
#include "confined/gate/error_responder.h"
#include "confined/gate/log_relay.h"
#include "confined/gate/session_driver.h"
#include "confined/journal/confined_writer.h"
#include "confined/journal/redactor.h"
#include "lib/ipc/shared_memory.h"

namespace bulkhead::gate {
namespace {

class JournalAndStderr final : public JournalPort {
 public:
  JournalAndStderr(EventLoop& loop, journal::Handout handout, int session_file)
      : wants_values_(handout.wants_values),
        wants_answers_(handout.wants_answers),
        session_file_(session_file),
        writer_(journal::confined_writer(std::move(handout))),
        log_(loop) {}

  Result<> append(const Event& event, const journal::Context& context) override {
    if (!event.request.path.empty()) return append_request(event, context);
    if (!wants_values_ || !context.arguments.is_object()) return writer_.append(event, context);
    Redaction* const tools = TRY(redaction());
    const Json values = TRY(tools->redactor.values_of(context.arguments));
    journal::Context with_values = context;
    with_values.values = &values;
    return writer_.append(event, with_values);
  }
  void log(std::string_view line) override { log_.write_line(line); }
  void name_client(std::string_view name) override { writer_.name_client(name); }
  bool wants_answers() const override { return wants_answers_; }

 private:
  struct Redaction {
    explicit Redaction(flow::State mapped) : state(std::move(mapped)), held(state), redactor(held) {}
    flow::State state;
    flow::HeldCredentials held;
    journal::Redactor redactor;
  };

  // Most launches never need it.
  Result<Redaction*> redaction() {
    if (!redaction_) redaction_.emplace(TRY(flow::State::map(session_file_)));
    return &*redaction_;
  }

  // The egress does not know the secrets of other servers.
  Result<> append_request(Event event, const journal::Context& context) {
    Redaction* const tools = TRY(redaction());
    for (std::string* text : {&event.request.path, &event.reason}) {
      if (auto redacted = tools->held.redact(*text)) *text = *std::move(redacted);
    }
    return writer_.append(event, context);
  }

  bool wants_values_;
  bool wants_answers_;
  int session_file_;
  journal::Writer writer_;
  LogRelay log_;
  std::optional<Redaction> redaction_;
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
  JournalAndStderr records(*loop, std::move(journal), briefing.membership.file.get());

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

#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "confined/gate/check.h"
#include "lib/base/event_loop.h"
#include "model/journal/writer.h"
#include "model/messages/monitor_messages.h"

// Everything that a Session does to the outside world. session_driver.cc implements these over descriptors,
// and tests/support/fake_session.h in memory. No implementation may give the Session an input from within
// one of these calls, except where the call says so.
namespace bulkhead::gate {

class ClientPort {
 public:
  virtual ~ClientPort() = default;

  virtual void send(const mcp::Message& message) = 0;
  // The client cancelled this request, so a batch that holds it must not wait for its answer.
  virtual void expect_no_answer(const std::string& id_key) = 0;
  virtual void accept_batches(bool accept) = 0;
};

class ServerPort {
 public:
  virtual ~ServerPort() = default;

  virtual void send(const mcp::Message& message) = 0;
  virtual void accept_batches(bool accept) = 0;
  // Passes the events that are still on their way to Session::on_event before it returns, so that a failed
  // call can name the connection that was refused.
  virtual void collect_events() = 0;
};

// What needs the user's authority. See MonitorLink, and model/messages/monitor_messages.h.
class MonitorPort {
 public:
  virtual ~MonitorPort() = default;

  // For each definition, what the model may see of it.
  virtual Result<messages::Review::Reply> review(DefinitionKind kind, std::string_view client,
                                                 std::span<const Definition> definitions, bool complete) = 0;
  virtual std::optional<std::string> offer_tools(const std::string& tool) = 0;
  virtual Result<> answer_tools(bool is_yes) = 0;
  virtual Result<std::string> file_question(const Inquiry& inquiry) = 0;
  virtual std::optional<Scope> take_answer(const Inquiry& inquiry) = 0;
  virtual Result<> remember_answer(const Inquiry& inquiry, Scope scope) = 0;
  virtual bool lies_under(std::string_view path, const Strings& folders) = 0;
  virtual void notify_user(const Event& event) = 0;
  virtual void report_use() = 0;

  virtual std::vector<Event> explain_call(messages::ExplainCall call) = 0;
  virtual std::optional<messages::GrantQuestion> offer_grant(messages::OfferGrant offer) = 0;
  virtual bool show_on_desktop(const std::string& id) = 0;
  virtual Result<> answer_grant(messages::AnswerGrant answer) = 0;
  virtual void refuse_held(const Need& need) = 0;
  virtual void use_once(const Need& need, messages::UseOnce::Step step) = 0;
  virtual Result<> keep_local(bool is_on) = 0;

  // These two cost no message: see broker::CallBoard.
  virtual void post_calls(const std::vector<changes::Cause>& calls) = 0;
  virtual bool take_board_news() = 0;
  virtual messages::FileNews fetch_file_news(bool catches_up) = 0;
  virtual std::optional<messages::WriteQuestion> offer_writes(changes::Cause call) = 0;
  virtual bool answer_writes(messages::AnswerWrites answer) = 0;
};

class JournalPort {
 public:
  virtual ~JournalPort() = default;

  virtual Result<> append(const Event& event, const journal::Context& context) = 0;
  virtual void log(std::string_view line) = 0;  // To stderr.
  virtual void name_client(std::string_view /*name*/) {}
  virtual bool wants_answers() const { return false; }  // A record for the end of each request.
};

// The clock and its timers.
class Scheduler {
 public:
  // Destroying it cancels its callback. A callback may destroy its own Timeout.
  class Timeout {
   public:
    virtual ~Timeout() = default;
  };

  virtual ~Scheduler() = default;

  virtual Clock::time_point now() const = 0;
  [[nodiscard]] virtual std::unique_ptr<Timeout> after(Clock::duration delay,
                                                       std::function<void()> callback) = 0;
};

}  // namespace bulkhead::gate

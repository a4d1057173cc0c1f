#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "confined/gate/pinned_form.h"
#include "confined/gate/session_ports.h"
#include "lib/base/event_loop.h"
#include "lib/ipc/channel.h"
#include "model/broker/call_board.h"
#include "model/messages/monitor_messages.h"

namespace bulkhead::gate {

using messages::Worker;

// All that the gate can ask of the monitor; host/monitor/requests.cc is the other side. Requests wait for
// their reply. News comes on a channel of its own.
class MonitorLink final : public MonitorPort {
 public:
  MonitorLink(EventLoop& loop, ipc::Channel requests, ipc::Channel news,
              std::shared_ptr<broker::CallBoard> board, PrivateTexts private_texts);

  // With the grants of `tool`'s own worker, or the server's when that is empty.
  Result<Worker> start_worker(std::string_view tool);
  void stop_worker(int64_t number, bool at_once);

  Result<messages::Review::Reply> review(DefinitionKind kind, std::string_view client,
                                         std::span<const Definition> definitions, bool complete) override;

  std::optional<std::string> offer_tools(const std::string& tool) override;
  Result<> answer_tools(bool is_yes) override;
  Result<std::string> file_question(const Inquiry& inquiry) override;
  std::optional<Scope> take_answer(const Inquiry& inquiry) override;
  Result<> remember_answer(const Inquiry& inquiry, Scope scope) override;

  bool lies_under(std::string_view path, const Strings& folders) override;
  void notify_user(const Event& event) override;
  void report_use() override;
  std::vector<Event> explain_call(messages::ExplainCall call) override;
  std::optional<messages::GrantQuestion> offer_grant(messages::OfferGrant offer) override;
  bool show_on_desktop(const std::string& id) override;
  Result<> answer_grant(messages::AnswerGrant answer) override;
  void refuse_held(const Need& need) override;
  void use_once(const Need& need, messages::UseOnce::Step step) override;
  Result<> keep_local(bool is_on) override;

  void post_calls(const std::vector<changes::Cause>& calls) override { board_->post_calls(calls); }
  bool take_board_news() override { return board_->take_news(); }
  messages::FileNews fetch_file_news(bool catches_up) override;
  std::optional<messages::WriteQuestion> offer_writes(changes::Cause call) override;
  bool answer_writes(messages::AnswerWrites answer) override;

  // The policy in force, if that may have changed since it was last taken.
  std::optional<PolicySnapshot> take_new_policy();

  std::map<int64_t, std::function<void(const std::string& how)>> on_worker_end;
  std::function<void(const messages::News&)> on_news;  // All but WorkerEnded.

 private:
  template <messages::HasReply Request>
  Result<typename Request::Reply> ask(Request request);
  void tell(const messages::Request& request);
  void take_news();

  EventLoop& loop_;
  ipc::Channel requests_;
  ipc::Channel news_;
  std::shared_ptr<broker::CallBoard> board_;
  PrivateTexts private_texts_;
  bool policy_is_stale_ = false;
  Watch watch_;
  Clock::time_point next_use_report_ = Clock::now() + std::chrono::seconds(1);
};

}  // namespace bulkhead::gate

// All but the client's requests and their answers.
#include "confined/gate/session.h"
#include "lib/base/hash.h"
#include "model/mcp/eras.h"
#include "model/mcp/revisions.h"

namespace bulkhead::gate {
namespace {

constexpr size_t kMostServerRequests = 256;
constexpr size_t kMostWithdrawn = 4096;
constexpr size_t kMostBytesHeld = size_t{64} << 20;

}  // namespace

void Session::take_server_request(mcp::Message request) {
  const std::string method = request.method();
  const std::string key = mcp::id_key(request.id());
  if (withdrawn_.size() >= kMostWithdrawn)
    std::erase_if(withdrawn_, [now = Clock::now()](const auto& entry) { return entry.second < now; });
  if (server_requests_.size() >= kMostServerRequests || withdrawn_.size() >= kMostWithdrawn ||
      withdrawn_.contains(key) || !server_requests_.emplace(key, ServerRequest{method}).second) {
    return server_->send(own_message(
        mcp::make_error(request.id().raw(), mcp::error_code::kInvalidRequest,
                        "bulkhead refused this request: its id is in use, or too many others wait")));
  }
  pass_along(Side::server, std::make_shared<const mcp::Message>(std::move(request)), method);
}

// Its id stays taken. The client's answer may be on its way, and must not be checked as the answer to a
// request of another method.
bool Session::withdraw_server_request(const std::string& key) {
  const auto request = server_requests_.extract(key);
  if (!request) return false;
  to_client_.cancel(request.mapped().question_id);
  withdrawn_[key] = Clock::now() + kAnswerPatience;
  return true;
}

void Session::take_client_answer(mcp::Message answer) {
  const auto request = server_requests_.extract(mcp::id_key(answer.id()));
  if (!request) return reporter_.log("bulkhead: dropped an answer from the client that nobody waits for");
  pass_along(Side::client, std::make_shared<const mcp::Message>(std::move(answer)), request.mapped().method);
}

void Session::take_notification(Side from, mcp::Message notification) {
  const std::string method = notification.method();
  if (method == "notifications/cancelled") {
    const std::string key = mcp::id_key(notification.params()["requestId"]);
    const auto exchange = exchanges_.find(key);
    if (from == Side::client) {
      if (exchange == exchanges_.end()) return;
      const bool server_has_it = exchange->second.at_server;
      drop(exchange->second);
      client_.expect_no_answer(key);
      if (!server_has_it) return;
    } else if (!withdraw_server_request(key)) {
      // Beyond its own requests, a server may only end a subscription.
      if (exchange == exchanges_.end() || exchange->second.request.method() != "subscriptions/listen") return;
      drop(exchange->second);
    }
  }
  if (from == Side::server && method == "notifications/tools/list_changed") tools_.invalidate();
  if (from == Side::server && method == "notifications/prompts/list_changed") prompts_.invalidate();
  if (from == Side::server && method == "notifications/subscriptions/acknowledged")
    note_acknowledgement(notification);
  pass_along(from, std::make_shared<const mcp::Message>(std::move(notification)), method);
}

// We announce approvals on this subscription, whether or not the server has changes of its own to announce.
void Session::note_acknowledgement(mcp::Message& notification) {
  const json::Value params = notification.params();
  const auto found = exchanges_.find(mcp::id_key(params["_meta"][mcp::meta_key::kSubscription]));
  if (found == exchanges_.end() || found->second.request.method() != "subscriptions/listen") return;
  found->second.acknowledged = true;
  json::Splices splices;
  for (const char* filter : {"toolsListChanged", "promptsListChanged"}) {
    if (found->second.request.params()["notifications"][filter].is_true() &&
        !params["notifications"][filter].is_true())
      splices.set(params["notifications"], filter, "true");
  }
  if (splices.empty()) return;
  if (auto widened = mcp::Message::parse(splices.apply(notification.root())))
    notification = std::move(*widened);
}

void Session::pass_along(Side from, const Shared& message, const std::string& method) {
  const Checklist& checks = from == Side::client ? checks_.from_client : checks_.from_server;
  Circumstances circumstances{.method = method,
                              .about_tool_call = from == Side::server && method == "notifications/tasks"};
  if (const auto task = tasks_.find(message->params()["taskId"].text());
      task != tasks_.end() && circumstances.about_tool_call) {
    circumstances.subject = task->second.subject;
  }
  Outcome outcome = checks.run(*message, circumstances);
  if (!outcome.notes.empty()) report(outcome.notes, call_under_way());
  if (outcome.refusal) return turn_back(from, *message, *outcome.refusal);
  const mcp::Message& checked = outcome.rewritten ? *outcome.rewritten : *message;

  if (!outcome.questions.empty()) {
    const json::Value body = checked.is_answer() ? checked.result() : checked.params();
    json::Splices without_meta;
    without_meta.remove(body, body["_meta"]);
    const std::string detail = without_meta.apply(body);
    Petition petition{std::move(outcome.questions), detail, sha256(method + detail)};
    if (!approvals_.settle(petition, call_under_way())) return ask_about(from, message, method, petition);
  }

  if (from == Side::server && checked.is_request() && method != "ping") {
    if (const auto written = reporter_.record(
            {EventKind::message, Verdict::allow, method, RuleId::none, "a request from the server"},
            call_under_way());
        !written) {
      return turn_back(
          from, checked,
          {EventKind::message, Verdict::refuse, method, RuleId::journal, written.error().message});
    }
  }
  checks.forwarded(checked, circumstances);
  from == Side::client ? server_->send(checked) : client_.send(checked);
}

void Session::ask_about(Side from, const Shared& message, const std::string& method,
                        const Petition& petition) {
  // Nobody waits for a notification, so none is worth interrupting the user for.
  size_t bytes_held = 0;
  for (const auto& [key, request] : server_requests_) bytes_held += request.bytes_held;
  if (!client_shows_forms_ || !message->id() || bytes_held > kMostBytesHeld)
    return turn_back(from, *message, approvals_.leave_for_terminal(petition));
  const std::string form = approvals_.form_for(petition, call_under_way());
  const auto note_question = [this, message](const std::string& id) {
    const auto request = server_requests_.find(mcp::id_key(message->id()));
    if (!message->is_request() || request == server_requests_.end()) return;
    request->second.question_id = id;
    request->second.bytes_held = id.empty() ? 0 : message->bytes().size();
  };
  const std::string question_id = to_client_.request(
      "elicitation/create", form, kAnswerPatience, [=, this](const Result<mcp::Message>& answer) {
        note_question("");
        if (!answer) return turn_back(from, *message, approvals_.leave_for_terminal(petition));
        if (!approvals_.take_form_answer(petition, answer->result(), call_under_way()))
          return turn_back(from, *message, Approvals::declined(petition));
        pass_along(from, message, method);
      });
  note_question(question_id);
}

// Whoever waits is the server: for the answer to its request, be it that request or that answer that is
// refused.
void Session::turn_back(Side from, const mcp::Message& message, const Event& event) {
  if (!message.id()) return reporter_.refused(event, call_under_way());
  reporter_.tell_user(event, call_under_way());
  reporter_.tell_model(describe(event));
  if (from == Side::server) server_requests_.erase(mcp::id_key(message.id()));
  // The reason is for the user: it may name other servers.
  const int code =
      event.rule == RuleId::methods ? mcp::error_code::kUnknownMethod : mcp::error_code::kRefused;
  server_->send(own_message(mcp::make_error(
      message.id().raw(), code, fmt::format("bulkhead refused this request (rule: {})", event.rule.text()))));
}

}  // namespace bulkhead::gate

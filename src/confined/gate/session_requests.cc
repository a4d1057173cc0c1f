// A request of the client's, on its way to the server.
#include <algorithm>

#include "confined/gate/session.h"
#include "model/mcp/revisions.h"

namespace bulkhead::gate {
namespace {

constexpr size_t kMostExchanges = 65536;
constexpr size_t kMostBytesInExchanges = size_t{512} << 20;

bool is_call(std::string_view method) {
  return method == "tools/call" || method == "prompts/get" || method == "resources/read";
}

journal::Origin origin_of(const mcp::Message& request, const std::string& user) {
  const json::Value meta = request.params()["_meta"];
  const std::string parent = meta["traceparent"].text();
  return {user, parent.size() >= 55 ? parent.substr(3, 32) : "", meta["bulkhead/hops"].integer().value_or(0)};
}

int error_code_for(const Event& refusal) {
  if (refusal.rule == RuleId::methods) return mcp::error_code::kUnknownMethod;
  return refusal.rule == RuleId::lock && !has_fix(refusal.fix) ? mcp::error_code::kInvalidParams
                                                               : mcp::error_code::kRefused;
}

}  // namespace

void Session::open_exchange(mcp::Message request) {
  std::string key = mcp::id_key(request.id());
  const bool crowded = exchanges_.size() >= kMostExchanges || bytes_in_exchanges_ > kMostBytesInExchanges;
  if (crowded || exchanges_.contains(key)) {
    const Event event{EventKind::message, Verdict::refuse, request.method(), RuleId::framing,
                      crowded ? "too many requests wait for an answer"
                              : "its id is that of a request that still waits for an answer"};
    reporter_.refused(event);
    return client_.send(own_message(mcp::make_error(request.id().raw(), mcp::error_code::kInvalidRequest,
                                                    "bulkhead refused this request: " + event.reason)));
  }
  bytes_in_exchanges_ += request.bytes().size();
  Exchange& exchange = exchanges_.emplace(std::move(key), Exchange{std::move(request)}).first->second;
  learn_about_client(exchange);
  if (!rounds_.is_reply(exchange.request)) return admit(exchange);

  auto reply = rounds_.close(exchange.request);
  if (!reply)
    return refuse(exchange, {EventKind::approval, Verdict::refuse, exchange.subject, RuleId::approval,
                             reply.error().message});
  if (!approvals_.take_form_answer(reply->petition, reply->answer, context_of(exchange))) {
    return decline(exchange, reply->petition);
  }
  bytes_in_exchanges_ += reply->original.bytes().size() - exchange.request.bytes().size();
  exchange.request = std::move(reply->original);
  proceed_after_yes(exchange, reply->petition);
}

void Session::proceed_after_yes(Exchange& exchange, const Petition& petition) {
  if (!petition.about_answer) return admit(exchange);
  if (release_held_answer(exchange)) return;
  refuse(exchange, {EventKind::approval, Verdict::refuse, exchange.subject, RuleId::approval,
                    "it was carried out, but its result is no longer held"});
}

void Session::learn_about_client(Exchange& exchange) {
  const mcp::Message& request = exchange.request;
  const mcp::ClientFacts client = mcp::client_facts(request);
  exchange.serial = ++serials_;
  exchange.modern = client.modern;
  exchange.subject = mcp::subject_of(request).text();
  exchange.origin = origin_of(request, user_);
  exchange.about_tool_call = request.method() == "tools/call";
  if (is_call(request.method())) exchange.call = ++calls_;
  if (request.method().starts_with("tasks/")) {
    exchange.about_tool_call = true;
    if (const auto task = tasks_.find(request.params()["taskId"].text()); task != tasks_.end()) {
      exchange.subject = task->second.subject;
      exchange.call = task->second.call;
    }
  }

  const bool greets = request.method() == "initialize";
  // All users of `serve` share one set of pins, so that none of them gets a first use of their own.
  if (greets || (client.modern && client_identity_.empty()))
    client_identity_ = user_.empty() ? client.identity() : "serve";
  if (!greets) return;
  client_shows_forms_ = client.can_show_forms();
  client_.accept_batches(request.params()["protocolVersion"].equals("2025-03-26"));
}

std::function<void(const Session::Resume&)> Session::later(const Exchange& exchange) {
  return [this, key = mcp::id_key(exchange.request.id()), serial = exchange.serial](const Resume& resume) {
    const auto found = exchanges_.find(key);
    if (found != exchanges_.end() && found->second.serial == serial) resume(found->second);
    regulate();
  };
}

Catalog* Session::catalog_for(const Exchange& exchange) {
  const std::string& method = exchange.request.method();
  const bool completes_prompt =
      method == "completion/complete" && exchange.request.params()["ref"]["type"].equals("ref/prompt");
  if (method == "tools/call") return &tools_;
  return method == "prompts/get" || completes_prompt ? &prompts_ : nullptr;
}

void Session::admit(Exchange& exchange) {
  if (release_held_answer(exchange)) return;
  Circumstances circumstances{exchange.request.method(), exchange.subject};

  if (Catalog* catalog = catalog_for(exchange)) {
    if (!mcp::subject_of(exchange.request).is_string())
      return refuse(exchange, {EventKind::call, Verdict::refuse, "", RuleId::lock,
                               fmt::format("it names no {}", spelling(catalog->kind()))});
    if (!exchange.listed_for_it && !(catalog->current() && catalog->knows(exchange.subject))) {
      exchange.listed_for_it = true;
      return catalog->refresh(
          to_server_, mcp::meta_like(exchange.request),
          [this, catalog, resume = later(exchange)](const Result<>& listed) {
            resume([&](Exchange& waiting) {
              if (listed) return admit(waiting);
              refuse(waiting, {EventKind::call, Verdict::refuse, waiting.subject, RuleId::lock,
                               fmt::format("it was not sent, since the server's {} could not be listed: {}",
                                           catalog->plural(), listed.error().message)});
            });
          });
    }
    const auto pinned = catalog->find(exchange.subject);
    if (!pinned) return refuse(exchange, pinned.error());
    if (catalog == &tools_) circumstances.definition = *pinned;
  }

  Outcome outcome = checks_.from_client.run(exchange.request, circumstances);
  report(outcome.notes, context_of(exchange));
  if (outcome.refusal) return refuse(exchange, *outcome.refusal);
  if (!outcome.questions.empty()) {
    const json::Value params = exchange.request.params();
    Petition petition{std::move(outcome.questions),
                      json::canonical(params["arguments"] ? params["arguments"] : params),
                      mcp::fingerprint_of(exchange.request)};
    exchange.approved = {petition.questions, "", petition.fingerprint};
    // The next round of a call that was approved is still that call.
    if (mcp::continues_request(exchange.request)) approvals_.resume(petition);
    if (!approvals_.settle(petition, context_of(exchange))) return ask(exchange, petition);
  }
  forward(exchange, outcome.rewritten ? *outcome.rewritten : exchange.request, circumstances);
}

void Session::forward(Exchange& exchange, const mcp::Message& request, const Circumstances& circumstances) {
  if (is_call(request.method())) {
    journal::Context context = context_of(exchange);
    context.arguments = request.params()["arguments"];
    if (const auto written = reporter_.record(
            {EventKind::call, Verdict::allow, exchange.subject, RuleId::none, request.method()}, context);
        !written) {
      return refuse(exchange, {EventKind::call, Verdict::refuse, exchange.subject, RuleId::journal,
                               written.error().message});
    }
  }
  if (const uint64_t seconds = entry_.limits.call_seconds; seconds > 0 && is_call(request.method())) {
    exchange.deadline =
        Timer(loop_, std::chrono::seconds(seconds), [this, seconds, resume = later(exchange)] {
          resume([&](Exchange& late) {
            server_->send(make_cancellation(late.request.id().raw(), "it ran past its time limit"));
            refuse(late,
                   {EventKind::call, Verdict::refuse, late.subject, RuleId::call_seconds,
                    fmt::format("it was cancelled after {} seconds, and may have been carried out in part",
                                seconds),
                    fix::EditEntry{entry_.name, entry_.ad_hoc, fix::EditEntry::Edit::raise_call_seconds}});
          });
        });
  }
  exchange.at_server = true;
  checks_.from_client.forwarded(request, circumstances);
  server_->send(request);
  monitor_.report_use();
}

void Session::ask(Exchange& exchange, const Petition& petition) {
  const mcp::Message& request = exchange.request;
  const bool in_rounds =
      exchange.modern && is_call(request.method()) && mcp::client_facts(request).can_show_forms();
  if (!in_rounds && (exchange.modern || !client_shows_forms_))
    return refuse(exchange, approvals_.leave_for_terminal(petition));

  const std::string form = approvals_.form_for(petition, context_of(exchange));
  if (in_rounds)
    return finish(exchange,
                  own_message(mcp::make_result(request.id().raw(), rounds_.open(request, petition, form))));
  exchange.question_id = to_client_.request(
      "elicitation/create", form, kAnswerPatience,
      [this, petition, resume = later(exchange)](const Result<mcp::Message>& answer) {
        resume([&](Exchange& waiting) {
          if (!answer) return refuse(waiting, approvals_.leave_for_terminal(petition));
          if (!approvals_.take_form_answer(petition, answer->result(), context_of(waiting)))
            return decline(waiting, petition);
          proceed_after_yes(waiting, petition);
        });
      });
}

void Session::refuse(Exchange& exchange, const Event& event) {
  const mcp::Message& request = exchange.request;
  journal::Context context = context_of(exchange);
  context.arguments = request.params()["arguments"];
  reporter_.refused(event, context);

  // A call that asked for a task can only be answered with a task, or an error.
  if (request.method() != "tools/call" || request.params()["task"]) {
    const std::string text =
        fmt::format("bulkhead refused {}: {}", visible(request.method(), 100), describe(event));
    return finish(exchange, own_message(mcp::make_error(request.id().raw(), error_code_for(event), text)));
  }
  std::string text =
      fmt::format("bulkhead refused this call to {}: {}", visible(exchange.subject, 200), describe(event));
  if (const std::string lines = reporter_.take_lines(false); !lines.empty()) text += "\n" + lines;
  const std::string result =
      fmt::format(R"({{{}"content":[{{"type":"text","text":{}}}],"isError":true}})",
                  exchange.modern ? R"("resultType":"complete",)" : "", json_quote(text));
  finish(exchange, own_message(mcp::make_result(request.id().raw(), result)));
}

// A result that was declined goes for good: a later yes for the session must not bring it out.
void Session::decline(Exchange& exchange, const Petition& petition) {
  std::erase_if(held_,
                [&](const auto& held) { return held.second.petition.fingerprint == petition.fingerprint; });
  refuse(exchange, Approvals::declined(petition));
}

void Session::finish(Exchange& exchange, const mcp::Message& answer) {
  client_.send(answer);
  drop(exchange);
}

void Session::drop(Exchange& exchange) {
  to_client_.cancel(exchange.question_id);
  bytes_in_exchanges_ -= exchange.request.bytes().size();
  exchanges_.erase(mcp::id_key(exchange.request.id()));
}

}  // namespace bulkhead::gate

#include "confined/gate/request_path.h"

#include <algorithm>
#include <chrono>
#include <string>
#include <utility>
#include <vector>

#include "confined/gate/own_messages.h"
#include "confined/gate/permission_checks.h"
#include "confined/gate/trace_context.h"
#include "lib/json/json_text.h"
#include "model/mcp/eras.h"
#include "model/mcp/revisions.h"
#include "model/messages/greeting.h"

namespace bulkhead::gate {
namespace {

journal::Origin origin_of(const mcp::Message& request, const mcp::ClientFacts& facts,
                          const std::string& user) {
  TraceContext traced = trace_context_of(request);
  return {user, std::move(traced.trace),
          request.params()["_meta"][mcp::meta_key::kHops].integer().value_or(0), facts.info["name"].text(),
          std::move(traced.span)};
}

// A local server can claim that a login is needed too, so it gets no advice.
std::string cause_of(const Error& error, const PolicySnapshot& policy) {
  if (error.code != messages::kLoginNeeded || policy.entry.remote() == nullptr) return error.message;
  if (policy.account_page.empty())
    return fmt::format("it needs a login. Tell the user to run: bulkhead login {}", policy.entry.name);
  return fmt::format("it does not accept your own account. Connect it again at {} and retry",
                     policy.account_page);
}

}  // namespace

void RequestPath::take(mcp::Message request) {
  if (parts_.forms.is_reply(request)) return parts_.forms.take_reply(request);
  const auto opened = parts_.exchanges.open(request);
  if (!opened) return reject(request, opened.error());
  Exchange& exchange = **opened;
  classify(exchange);
  if (!parts_.questions.is_reply(exchange)) return admit(exchange);

  const auto approved = parts_.questions.take_reply(exchange);
  if (!approved) return;
  approved->about_answer ? parts_.answers.release_held(exchange) : admit(exchange);
}

void RequestPath::resume_waiting() {
  std::vector<ExchangeTable::Handle> waiting;
  for (Exchange& exchange : parts_.exchanges.all()) {
    if (std::exchange(exchange.awaits_server, false)) waiting.emplace_back(exchange);
  }
  std::ranges::sort(waiting, {}, &ExchangeTable::Handle::serial);
  for (const ExchangeTable::Handle& handle : waiting) {
    if (Exchange* exchange = parts_.exchanges.find(handle)) admit(*exchange);
  }
}

void RequestPath::subscribe_again() {
  for (const auto& [uri, params] : parts_.server.subscriptions()) {
    const mcp::Message request =
        own_message(mcp::make_request("0", mcp::Method::resources_subscribe, params));
    if (parts_.checks.run(request, {request.method_info(), request.method(), uri}).refusal) continue;
    parts_.server.requests().request(mcp::Method::resources_subscribe, params, std::chrono::minutes(1),
                                     [](const Result<mcp::Message>&) {});
  }
}

void RequestPath::reject(const mcp::Message& request, ExchangeTable::Rejection rejection) {
  const Event event{EventKind::message, Verdict::refuse, request.method(), RuleId::framing,
                    rejection == ExchangeTable::Rejection::full
                        ? "too many requests wait for an answer"
                        : "its id is that of a request that still waits for an answer"};
  parts_.reporter.refused(event);
  parts_.client.send(own_error(request.id().raw(), mcp::error_code::kInvalidRequest,
                               "bulkhead refused this request: " + event.reason));
}

void RequestPath::classify(Exchange& exchange) {
  const mcp::Message& request = exchange.request;
  const mcp::ClientFacts facts = mcp::client_facts(request);
  exchange.modern = facts.modern;
  exchange.subject = mcp::subject_of(request).text();
  exchange.origin = origin_of(request, facts, parts_.client.user());
  if (!exchange.origin.client.empty()) parts_.reporter.name_client(exchange.origin.client);
  exchange.arrived = parts_.reporter.note_arrival();
  exchange.about_tool_call = request.is(mcp::Method::tools_call);
  if (request.has(mcp::Trait::is_call)) exchange.call = ++calls_;
  if (request.has(mcp::Trait::about_tasks)) {
    exchange.about_tool_call = true;
    if (const TaskTable::Task* task = parts_.tasks.find(request.params()["taskId"])) {
      exchange.subject = task->tool;
      exchange.call = task->call;
    }
  }
  parts_.client.learn_from(request, facts);
}

void RequestPath::admit(Exchange& exchange) {
  if (parts_.answers.try_release_held(exchange)) return;
  const bool has_new_grant =
      exchange.request.has(mcp::Trait::is_call) && parts_.grants.once().begin_for(exchange);
  exchange.awaits_server = has_new_grant || !parts_.server.takes(exchange.request);
  if (exchange.awaits_server) return;
  MessageContext context{exchange.request.method_info(), exchange.request.method(), exchange.subject};

  if (Catalog* catalog = parts_.catalogs.named_by(exchange.request)) {
    if (!mcp::subject_of(exchange.request).is_string()) {
      return parts_.replies.refuse(exchange, {EventKind::call, Verdict::refuse, "", RuleId::lock,
                                              fmt::format("it names no {}", spelling(catalog->kind()))});
    }
    if (!exchange.has_listed && !(catalog->current() && catalog->knows(exchange.subject)))
      return list_then_admit(exchange, *catalog);
    const auto pinned = catalog->find(exchange.subject);
    if (!pinned) return parts_.replies.refuse(exchange, pinned.error());
    if (catalog->kind() == DefinitionKind::tool) context.definition = *pinned;
    if (context.definition) context.cut_definition = catalog->cut_form(*pinned);
  }

  Outcome outcome = parts_.checks.run(exchange.request, context);
  parts_.reporter.report(outcome.notes, exchange.context());
  if (outcome.refusal) return parts_.replies.refuse(exchange, *outcome.refusal);
  if (!outcome.questions.empty()) {
    const json::Value params = (outcome.rewritten ? *outcome.rewritten : exchange.request).params();
    ApprovalRequest approval{std::move(outcome.questions),
                             json::readable(params["arguments"] ? params["arguments"] : params),
                             mcp::fingerprint_of(exchange.request)};
    exchange.approved = {approval.questions, "", approval.fingerprint};
    // When the server asks for more input the client repeats its call, and the first yes covers that too.
    if (mcp::continues_request(exchange.request)) parts_.approvals.resume(approval);
    if (!parts_.approvals.settle(approval, exchange.context()))
      return parts_.questions.ask(exchange, approval, [this](Exchange& approved) { admit(approved); });
  }
  forward(exchange, outcome.rewritten ? *outcome.rewritten : exchange.request, context);
}

void RequestPath::list_then_admit(Exchange& exchange, Catalog& catalog) {
  exchange.has_listed = exchange.awaits_listing = true;
  const auto then = [this, &catalog, handle = ExchangeTable::Handle(exchange)](const Result<>& listed) {
    Exchange* waiting = parts_.exchanges.find(handle);
    if (waiting == nullptr) return;
    waiting->awaits_listing = false;
    if (listed) return admit(*waiting);
    parts_.replies.refuse(*waiting,
                          {EventKind::call, Verdict::refuse, waiting->subject, RuleId::lock,
                           fmt::format("it was not sent, since the server's {} could not be listed: {}",
                                       catalog.plural(), cause_of(listed.error(), parts_.policy))});
  };
  catalog.refresh(parts_.server.requests(), mcp::meta_like(exchange.request), then);
}

void RequestPath::forward(Exchange& exchange, const mcp::Message& request, const MessageContext& context) {
  if (request.has(mcp::Trait::is_call)) {
    journal::Context call = exchange.context();
    call.arguments = request.params()["arguments"];
    const auto written = parts_.reporter.record(
        {EventKind::call, Verdict::allow, exchange.subject, RuleId::none, request.method()}, call);
    if (!written) {
      return parts_.replies.refuse(exchange, {EventKind::call, Verdict::refuse, exchange.subject,
                                              RuleId::journal, written.error().message});
    }
    if (const uint64_t seconds = parts_.policy.entry.limits.call_seconds; seconds > 0)
      start_deadline(exchange, seconds);
    parts_.files.begin(exchange, context.definition["annotations"]["readOnlyHint"].is_true());
  }
  exchange.at_server = true;
  exchange.went_to_outdated_server = parts_.server.is_outdated();
  exchange.sent = parts_.scheduler.now();
  parts_.checks.forwarded(request, context);
  parts_.server.forward(request);
  parts_.monitor.report_use();
}

// The exchange owns the timer, so the callback cannot outlive it.
void RequestPath::start_deadline(Exchange& exchange, uint64_t seconds) {
  exchange.deadline = parts_.scheduler.after(std::chrono::seconds(seconds), [this, &exchange, seconds] {
    parts_.server.send(make_cancellation(exchange.request.id().raw(), "it ran past its time limit"));
    parts_.replies.refuse(
        exchange,
        {EventKind::call, Verdict::refuse, exchange.subject, RuleId::call_seconds,
         fmt::format("it was cancelled after {} seconds, and may have been carried out in part", seconds),
         edit_policy_fix(parts_.policy.entry, EntryEdit::raise_call_seconds)});
  });
}

}  // namespace bulkhead::gate

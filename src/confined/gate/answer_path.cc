#include "confined/gate/answer_path.h"

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "confined/gate/own_messages.h"
#include "confined/gate/result_lines.h"
#include "lib/base/hash.h"
#include "model/mcp/revisions.h"

namespace bulkhead::gate {
namespace {

bool is_whole_list(const Exchange& exchange, const mcp::Message& answer) {
  return !exchange.request.params()["cursor"].is_string() && !answer.result()["nextCursor"].is_string();
}

bool ends_task(const mcp::Message& request, const mcp::Message& answer) {
  const json::Value result = answer.result();
  return request.has(mcp::Trait::about_tasks) &&
         (request.is(mcp::Method::tasks_result) || request.is(mcp::Method::tasks_cancel) || !result ||
          result["result"] || result["status"].equals("failed") || result["status"].equals("cancelled"));
}

bool ends_call(const mcp::Message& request, const mcp::Message& answer) {
  if (request.is(mcp::Method::tools_call)) return !mcp::new_task_id(answer.result()).is_string();
  return request.has(mcp::Trait::is_call) || ends_task(request, answer);
}

MessageContext answer_context(const Exchange& exchange) {
  return {exchange.request.method_info(),
          exchange.request.method(),
          exchange.subject,
          {},
          exchange.about_tool_call};
}

}  // namespace

void AnswerPath::take(mcp::Message answer) {
  Exchange* const found = parts_.exchanges.find(mcp::id_key(answer.id()));
  if (found == nullptr || !found->at_server)
    return parts_.reporter.log("bulkhead: dropped an answer from the server that nobody waits for");
  Exchange& exchange = *found;
  if (exchange.call != 0) parts_.server.collect_events();
  parts_.files.take_answer(ends_call(exchange.request, answer) ? exchange.call : 0);
  exchange.at_server = false;
  exchange.deadline.reset();
  if (ends_task(exchange.request, answer)) parts_.tasks.finish(exchange.request.params()["taskId"]);
  if (answer.kind() == mcp::Message::Kind::error) return check(exchange, answer);

  parts_.client.note_result(exchange.request);
  parts_.server.note_accepted(exchange.request);
  const mcp::MethodInfo method = exchange.request.method_info();
  if (method.has(mcp::Trait::opens_session)) return review_greeting(exchange, answer);
  end_endless_list(exchange.request, answer);
  if (method == mcp::Method::tools_list)
    return take_listing(exchange, parts_.catalogs.tools(), std::move(answer));
  if (method == mcp::Method::prompts_list)
    return take_listing(exchange, parts_.catalogs.prompts(), std::move(answer));
  check(exchange, answer);
}

// A client follows `nextCursor` for as long as there is one, so it is given an empty last page.
void AnswerPath::end_endless_list(const mcp::Message& request, mcp::Message& answer) {
  const std::string_view member = mcp::list_member(request.method_info());
  if (member.empty()) return;
  const json::Value result = answer.result();
  mcp::PageWalk& walk = walks_[request.method_info().id];
  if (!walk.is_past_the_end(request.params()["cursor"], result[member], result["nextCursor"])) return;
  json::Splices splices;
  splices.replace(result[member], "[]");
  splices.remove(result, result["nextCursor"]);
  answer = own_message(splices.apply(answer.root()));
}

void AnswerPath::take_listing(Exchange& exchange, Catalog& catalog, mcp::Message answer) {
  if (catalog.current() || is_whole_list(exchange, answer)) return review_listing(exchange, catalog, answer);
  // First use pins a whole list, so this page waits until the gate has fetched all of them.
  exchange.awaits_listing = true;
  const auto page = std::make_shared<const mcp::Message>(std::move(answer));
  catalog.refresh(parts_.server.requests(), mcp::meta_like(exchange.request),
                  [this, &catalog, page, handle = ExchangeTable::Handle(exchange)](const Result<>&) {
                    if (Exchange* waiting = parts_.exchanges.find(handle))
                      review_listing(*waiting, catalog, *page);
                  });
}

void AnswerPath::review_listing(Exchange& exchange, Catalog& catalog, const mcp::Message& answer) {
  exchange.awaits_listing = false;
  const json::Value list = answer.result()[catalog.plural()];
  if (!list.is_array()) {
    return parts_.replies.refuse(exchange, {EventKind::message, Verdict::refuse, "", RuleId::framing,
                                            "the server's answer holds no list"});
  }
  std::vector<json::Value> definitions;
  for (const json::Value definition : list) definitions.push_back(definition);
  catalog.review(definitions, is_whole_list(exchange, answer));
  if (!parts_.late_tools.concerns(exchange)) return send_listing(exchange, catalog, answer);
  parts_.late_tools.hold(exchange,
                         [this, &catalog, kept = std::make_shared<const mcp::Message>(copy_of(answer))](
                             Exchange& waiting) { send_listing(waiting, catalog, *kept); });
}

void AnswerPath::send_listing(Exchange& exchange, const Catalog& catalog, const mcp::Message& answer) {
  const json::Value list = answer.result()[catalog.plural()];
  json::Splices splices;
  for (const json::Value definition : list) {
    if (!catalog.shows(definition)) {
      splices.remove(list, definition);
    } else if (const json::Value cut = catalog.cut_form(definition)) {
      splices.replace(definition, std::string(cut.raw()));
    }
  }
  if (!splices.empty()) forbid_caching(splices, answer.result());
  rewrite_and_check(exchange, answer, splices);
}

void AnswerPath::review_greeting(Exchange& exchange, const mcp::Message& answer) {
  const json::Splices splices = parts_.catalogs.review_greeting(answer.result());
  if (exchange.request.is(mcp::Method::initialize)) {
    parts_.server.finish_handshake(answer.result());
    parts_.client.finish_handshake(parts_.server.uses_batches());
  }
  rewrite_and_check(exchange, answer, splices);
}

void AnswerPath::rewrite_and_check(Exchange& exchange, const mcp::Message& answer,
                                   const json::Splices& splices) {
  if (splices.empty()) return check(exchange, answer);
  const auto rewritten = mcp::Message::parse(splices.apply(answer.root()));
  if (rewritten) return check(exchange, *rewritten);
  parts_.replies.refuse(exchange, {EventKind::message, Verdict::refuse, "", RuleId::framing,
                                   "the server's answer is too large to rewrite"});
}

void AnswerPath::check(Exchange& exchange, const mcp::Message& answer) {
  Outcome outcome = parts_.checks.run(answer, answer_context(exchange));
  parts_.reporter.report(outcome.notes, exchange.context());
  if (outcome.refusal) return parts_.replies.refuse(exchange, *outcome.refusal);
  const mcp::Message& checked = outcome.rewritten ? *outcome.rewritten : answer;
  if (outcome.questions.empty()) return deliver(exchange, checked);

  const std::string request = mcp::fingerprint_of(exchange.request);
  std::string detail = json::canonical(checked.result() ? checked.result() : checked.error());
  std::string fingerprint = sha256(request + detail);
  ApprovalRequest approval{std::move(outcome.questions), std::move(detail), std::move(fingerprint), true};
  if (parts_.approvals.settle(approval, exchange.context())) return deliver(exchange, checked);
  parts_.held.hold(request, copy_of(checked), approval);
  parts_.questions.ask(exchange, approval, [this](Exchange& approved) { release_held(approved); });
}

bool AnswerPath::try_release_held(Exchange& exchange) {
  if (parts_.held.empty()) return false;
  const std::string request = mcp::fingerprint_of(exchange.request);
  const ApprovalRequest* needed = parts_.held.approval_for(request);
  if (needed == nullptr) return false;
  if (ApprovalRequest approval = *needed; !parts_.approvals.settle(approval, exchange.context()))
    return false;

  const mcp::Message answer = parts_.held.take(request);
  deliver(exchange, with_value(answer, answer.id(), std::string(exchange.request.id().raw())));
  return true;
}

void AnswerPath::release_held(Exchange& exchange) {
  if (try_release_held(exchange)) return;
  parts_.replies.refuse(exchange, {EventKind::approval, Verdict::refuse, exchange.subject, RuleId::approval,
                                   "it was carried out, but its result is no longer held"});
}

void AnswerPath::deliver(Exchange& exchange, const mcp::Message& answer) {
  parts_.checks.forwarded(answer, answer_context(exchange));
  if (exchange.request.is(mcp::Method::tools_call))
    parts_.tasks.add(mcp::new_task_id(answer.result()), exchange.subject, exchange.call);
  if (!exchange.approved.questions.empty() && mcp::requires_input(answer.result()))
    parts_.approvals.suspend(exchange.approved);
  conclude(exchange, answer);
}

void AnswerPath::conclude(Exchange& exchange, const mcp::Message& answer) {
  if (exchange.call == 0 ||
      (!can_carry_lines(answer) && !exchange.awaits_repetition && !parts_.writes.concerns(exchange)))
    return parts_.replies.answer(exchange, answer);
  if (const auto lines = parts_.grants.conclude(exchange, CallOutcome(answer)))
    return settle_writes(exchange, answer, *lines);
  parts_.grants.postpone(
      exchange, [this, kept = std::make_shared<const mcp::Message>(copy_of(answer))](
                    Exchange& waiting, const Strings& lines) { settle_writes(waiting, *kept, lines); });
}

void AnswerPath::settle_writes(Exchange& exchange, const mcp::Message& answer, const Strings& lines) {
  if (!parts_.writes.concerns(exchange)) return send_with(exchange, answer, lines);
  parts_.writes.hold(exchange, [this, lines, kept = std::make_shared<const mcp::Message>(copy_of(answer))](
                                   Exchange& waiting, const WriteQuestions::Outcome& writes) {
    if (!writes.is_made) return send_with(waiting, as_failure(*kept, as_block(writes.lines)), lines);
    Strings all = writes.lines;
    all.insert(all.end(), lines.begin(), lines.end());
    send_with(waiting, *kept, all);
  });
}

void AnswerPath::send_with(Exchange& exchange, const mcp::Message& answer, const Strings& lines) {
  if (!parts_.late_tools.concerns(exchange)) return add_lines_and_send(exchange, answer, lines);
  parts_.late_tools.hold(exchange,
                         [this, lines, kept = std::make_shared<const mcp::Message>(copy_of(answer))](
                             Exchange& waiting) { add_lines_and_send(waiting, *kept, lines); });
}

void AnswerPath::add_lines_and_send(Exchange& exchange, const mcp::Message& answer, const Strings& lines) {
  if (!can_carry_lines(answer) || (!exchange.about_tool_call && lines.empty()))
    return parts_.replies.answer(exchange, answer);
  Strings of_call = parts_.reporter.take_explanations(exchange.call);
  if (!of_call.empty() && !CallOutcome(answer).went_wrong()) of_call.clear();
  const CallFiles::Lines of_files = parts_.files.take_lines(exchange, CallOutcome(answer));
  of_call.insert(of_call.end(), of_files.lines.begin(), of_files.lines.end());
  of_call.insert(of_call.end(), lines.begin(), lines.end());
  if (of_call.empty() && !parts_.reporter.has_lines_due()) return parts_.replies.answer(exchange, answer);
  const json::Value tool = parts_.catalogs.tools().find(exchange.subject).value_or(json::Value());
  const LinePlace place = place_for_lines(answer, tool, parts_.client);
  // Every client shows the model an error's text.
  using Telling = messages::FileEvent::Telling;
  if (of_files.telling >= (place == LinePlace::unseen ? Telling::at_any_cost : Telling::as_failure))
    return parts_.replies.answer(exchange, as_failure(answer, parts_.reporter.take_lines(of_call)));
  // What is told only once waits for a result that the model will read.
  const std::string text =
      place == LinePlace::unseen ? as_block(of_call) : parts_.reporter.take_lines(of_call);
  const auto annotated = text.empty() ? std::nullopt : std::optional(with_lines(answer, text, place));
  parts_.replies.answer(exchange, annotated && *annotated ? **annotated : answer);
}

}  // namespace bulkhead::gate

// The server's answer, on its way to the client.
#include <algorithm>

#include "confined/gate/session.h"
#include "lib/base/hash.h"
#include "model/mcp/revisions.h"

namespace bulkhead::gate {
namespace {

constexpr size_t kMostHeldAnswers = 8;
constexpr size_t kMostTasks = 4096;

bool has_failed(const mcp::Message& answer) {
  return answer.kind() == mcp::Message::Kind::error || tool_result_in(answer)["isError"].is_true();
}

bool can_carry_lines(const mcp::Message& answer) {
  return answer.error()["message"].is_string() || tool_result_in(answer)["content"].is_array();
}

Result<mcp::Message> with_lines(const mcp::Message& answer, const std::string& lines) {
  json::Splices splices;
  splices.replace(answer.error()["message"], json_quote(answer.error()["message"].text() + "\n" + lines));
  splices.append(tool_result_in(answer)["content"],
                 fmt::format(R"({{"type":"text","text":{}}})", json_quote(lines)));
  return mcp::Message::parse(splices.apply(answer.root()));
}

// What is left out now may be approved at any moment, so nobody should keep this answer.
void forbid_caching(json::Splices& splices, json::Value result) {
  splices.replace(result["ttlMs"], "0");
  splices.replace(result["cacheScope"], "\"private\"");
}

}  // namespace

void Session::take_answer(mcp::Message answer) {
  const auto found = exchanges_.find(mcp::id_key(answer.id()));
  if (found == exchanges_.end() || !found->second.at_server) {
    return reporter_.log("bulkhead: dropped an answer from the server that nobody waits for");
  }
  Exchange& exchange = found->second;
  const std::string& method = exchange.request.method();
  const bool may_have_connected =
      !entry_.hosts.empty() || !entry_.private_hosts.empty() || has_failed(answer);
  if (exchange.call != 0 && may_have_connected) server_->collect_events();
  exchange.at_server = false;
  exchange.deadline.cancel();
  if (answer.kind() == mcp::Message::Kind::error) return check_answer(exchange, answer);

  has_met_ = true;
  if (method == "initialize" || method == "server/discover") return review_greeting(exchange, answer);
  if (method != "tools/list" && method != "prompts/list") return check_answer(exchange, answer);

  // First use pins a whole list, so a page waits until all the others have been seen.
  Catalog& catalog = method == "tools/list" ? tools_ : prompts_;
  if (catalog.current() || is_whole_list(exchange, answer)) return review_listing(exchange, catalog, answer);
  const auto page = std::make_shared<const mcp::Message>(std::move(answer));
  catalog.refresh(to_server_, mcp::meta_like(exchange.request),
                  [this, &catalog, page, resume = later(exchange)](const Result<>&) {
                    resume([&](Exchange& waiting) { review_listing(waiting, catalog, *page); });
                  });
}

bool Session::is_whole_list(const Exchange& exchange, const mcp::Message& answer) {
  return !exchange.request.params()["cursor"].is_string() && !answer.result()["nextCursor"].is_string();
}

void Session::review_listing(Exchange& exchange, Catalog& catalog, const mcp::Message& answer) {
  const json::Value list = answer.result()[catalog.plural()];
  if (!list.is_array())
    return refuse(exchange, {EventKind::message, Verdict::refuse, "", RuleId::framing,
                             "the server's answer holds no list"});
  std::vector<json::Value> definitions;
  for (const json::Value definition : list) definitions.push_back(definition);
  const std::vector<bool> shown = catalog.review(definitions, is_whole_list(exchange, answer));

  json::Splices splices;
  for (size_t i = 0; i < shown.size(); ++i) {
    if (!shown[i]) splices.remove(list, definitions[i]);
  }
  if (!splices.empty()) forbid_caching(splices, answer.result());
  check_answer(exchange, answer, splices);
}

void Session::review_greeting(Exchange& exchange, const mcp::Message& answer) {
  const json::Value result = answer.result();
  const json::Value instructions = result["instructions"];
  const bool instructs = instructions && instructions.type() != json::Type::null;
  json::Splices splices;
  const std::vector<bool> shown = instructions_.review({&instructions, instructs ? 1U : 0U}, true);
  if (instructs && !shown.front()) {
    splices.remove(result, instructions);
    forbid_caching(splices, result);
  }
  for (Catalog* catalog : {&tools_, &prompts_}) {
    const json::Value capability = result["capabilities"][catalog->plural()];
    // An approval changes the list, and clients only listen for a change if they were told of the chance.
    if (!capability["listChanged"].is_true()) splices.set(capability, "listChanged", "true");
  }
  if (exchange.request.method() == "initialize") {
    shook_hands_ = true;
    const bool batches = result["protocolVersion"].equals("2025-03-26");
    client_.accept_batches(batches);
    server_->accept_batches(batches);
  }
  check_answer(exchange, answer, splices);
}

void Session::check_answer(Exchange& exchange, const mcp::Message& answer, const json::Splices& splices) {
  if (!splices.empty()) {
    const auto rewritten = mcp::Message::parse(splices.apply(answer.root()));
    if (rewritten) return check_answer(exchange, *rewritten);
    return refuse(exchange, {EventKind::message, Verdict::refuse, "", RuleId::framing,
                             "the server's answer is too large to rewrite"});
  }

  Outcome outcome = checks_.from_server.run(
      answer, {exchange.request.method(), exchange.subject, {}, exchange.about_tool_call});
  report(outcome.notes, context_of(exchange));
  if (outcome.refusal) return refuse(exchange, *outcome.refusal);
  const mcp::Message& checked = outcome.rewritten ? *outcome.rewritten : answer;
  if (outcome.questions.empty()) return deliver(exchange, checked);

  const std::string request = mcp::fingerprint_of(exchange.request);
  std::string detail = json::canonical(checked.result() ? checked.result() : checked.error());
  std::string fingerprint = sha256(request + detail);
  Petition petition{std::move(outcome.questions), std::move(detail), std::move(fingerprint), true};
  if (approvals_.settle(petition, context_of(exchange))) return deliver(exchange, checked);
  if (held_.size() == kMostHeldAnswers)
    held_.erase(std::ranges::min_element(held_, {}, [](const auto& held) { return held.second.expiry; }));
  held_.insert_or_assign(request, HeldAnswer{own_message(std::string(checked.bytes())), petition,
                                             Clock::now() + kAnswerPatience});
  ask(exchange, petition);
}

// The same request, after a yes, gets the answer that was held: the server does not run it twice.
bool Session::release_held_answer(Exchange& exchange) {
  if (held_.empty()) return false;
  std::erase_if(held_, [now = Clock::now()](const auto& held) { return held.second.expiry < now; });
  const auto held = held_.find(mcp::fingerprint_of(exchange.request));
  if (held == held_.end()) return false;
  if (Petition petition = held->second.petition; !approvals_.settle(petition, context_of(exchange)))
    return false;

  const mcp::Message answer = std::move(held->second.answer);
  held_.erase(held);
  json::Splices splices;
  splices.replace(answer.id(), std::string(exchange.request.id().raw()));
  deliver(exchange, own_message(splices.apply(answer.root())));
  return true;
}

void Session::deliver(Exchange& exchange, const mcp::Message& answer) {
  checks_.from_server.forwarded(answer,
                                {exchange.request.method(), exchange.subject, {}, exchange.about_tool_call});
  if (exchange.request.method() == "tools/call") note_task(exchange, answer.result());
  if (!exchange.approved.questions.empty() && mcp::requires_input(answer.result()))
    approvals_.suspend(exchange.approved);
  if (exchange.about_tool_call && can_carry_lines(answer)) {
    if (const std::string lines = reporter_.take_lines(has_failed(answer)); !lines.empty()) {
      if (const auto annotated = with_lines(answer, lines)) return finish(exchange, *annotated);
    }
  }
  finish(exchange, answer);
}

void Session::note_task(const Exchange& exchange, json::Value result) {
  const json::Value id = mcp::new_task_id(result);
  if (!id.is_string() || id.raw().size() > 1024) return;
  if (task_order_.size() == kMostTasks) {
    tasks_.erase(task_order_.front());
    task_order_.pop_front();
  }
  // A second claim to an id would let one tool's result pass under another's waivers and labels.
  const auto [task, is_new] = tasks_.emplace(id.text(), Task{exchange.subject, exchange.call});
  if (is_new) task_order_.push_back(id.text());
  if (task->second.subject != exchange.subject) task->second = {};
}

}  // namespace bulkhead::gate

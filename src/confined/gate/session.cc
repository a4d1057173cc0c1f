#include "confined/gate/session.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "confined/gate/all_checks.h"
#include "confined/gate/own_messages.h"

namespace bulkhead::gate {
namespace {

// A subscription never gets its answer, and an older server may never answer `server/discover`.
bool gets_an_answer(const Exchange& exchange) {
  return !exchange.request.is(mcp::Method::subscriptions_listen) &&
         !exchange.request.is(mcp::Method::server_discover);
}

// A subscription can wait for as long as it takes.
bool is_waiting(const Exchange& exchange) { return exchange.awaits_server && !exchange.acknowledged; }

}  // namespace

Result<std::unique_ptr<Session>> Session::create(Setup setup, const Ports& ports) {
  auto tracker = TRY(flow::Tracker::create(setup.membership, setup.policy.entry, setup.policy.flow));
  auto session = std::make_unique<Session>(std::move(setup), ports, std::move(tracker));
  TRY(session->checks_.prepare(session->policy_));
  return session;
}

Session::Session(Setup setup, const Ports& ports, std::unique_ptr<flow::Tracker> tracker)
    : scheduler_(ports.scheduler),
      server_started_(ports.scheduler.now()),
      policy_(std::move(setup.policy)),
      tracker_(std::move(tracker)),
      reporter_(policy_, ports.journal, ports.monitor, ports.scheduler),
      browsing_(ports.monitor, reporter_),
      checks_(
          make_checklists(policy_, setup.membership, *tracker_, browsing_, ports.monitor, ports.scheduler)),
      client_(ports.client, ports.scheduler, std::move(setup.user), policy_.answering),
      server_(ports.scheduler),
      approvals_({policy_, client_.user(), checks_, ports.scheduler, ports.monitor, reporter_}),
      exchanges_(setup.limits.exchanges),
      tasks_(setup.limits.tasks),
      held_(ports.scheduler, setup.limits.held_answers),
      server_requests_(ports.scheduler, setup.limits.server_requests),
      catalogs_({policy_, client_.identity(), checks_.from_server, ports.monitor, reporter_}, client_,
                exchanges_),
      log_(checks_.from_server, exchanges_, reporter_),
      refusals_({policy_, ports.scheduler, ports.monitor, exchanges_, reporter_}),
      files_({ports.monitor, reporter_, refusals_}),
      replies_(client_, exchanges_, reporter_, files_),
      questions_({ports.scheduler, client_, exchanges_, held_, approvals_, replies_}),
      forms_({ports.scheduler, client_, server_, exchanges_, replies_}),
      grants_({policy_, *tracker_, ports.scheduler, ports.monitor, client_, reporter_, exchanges_, forms_,
               refusals_, approvals_}),
      writes_({ports.scheduler, ports.monitor, client_, reporter_, exchanges_, files_, forms_}),
      late_tools_(
          {ports.scheduler, ports.monitor, client_, server_, reporter_, catalogs_, exchanges_, forms_}),
      answers_({policy_, checks_.from_server, client_, server_, reporter_, approvals_, catalogs_, exchanges_,
                tasks_, held_, replies_, questions_, grants_, late_tools_, files_, writes_}),
      requests_({policy_, checks_.from_client, ports.scheduler, ports.monitor, client_, server_, reporter_,
                 approvals_, catalogs_, exchanges_, tasks_, replies_, questions_, grants_, forms_, files_,
                 answers_}),
      relay_({checks_, client_, server_, reporter_, approvals_, catalogs_, exchanges_, tasks_,
              server_requests_, replies_}) {}

void Session::attach_server(ServerPort& server, std::function<void(const Result<>&)> on_ready) {
  server_.attach(server, [this, on_ready = std::move(on_ready)](const Result<json::Value>& greeting) {
    if (greeting) {
      // The client never sees this greeting, but the user is told if its instructions have changed.
      if (*greeting) std::ignore = catalogs_.review_greeting(*greeting);
      catalogs_.announce_new_server();
      requests_.subscribe_again();
      requests_.resume_waiting();
    }
    if (on_ready) on_ready(greeting ? Result<>() : Failure(greeting.error()));
  });
}

std::string Session::explain_end(const std::string& how) {
  std::string reason = fmt::format("bulkhead: the server {} {}", policy_.entry.name, how);
  if (const std::string output = log_.take_last_output(); !output.empty())
    reason += ". Its last output (untrusted): " + output;
  return reason;
}

// What it was refused may be why it ended.
std::string Session::lines_about_server() {
  Strings refused;
  for (const CallRefusals::Refusal& refusal : refusals_.of_server(server_started_))
    refused.push_back(reporter_.words(refusal.event));
  const std::string lines = reporter_.take_lines(refused);
  return lines.empty() ? "" : "\n" + lines;
}

void Session::forget_server() {
  server_.detach();
  catalogs_.forget_server();
  tasks_.clear();
  server_started_ = scheduler_.now();
}

Result<> Session::on_server_end(const std::string& how) {
  files_.end_all();
  late_tools_.release_all();
  bool client_knows = client_.has_had_result();
  std::string reason = explain_end(how);
  if (!client_knows || exchanges_.size() > 0) reason += lines_about_server();
  while (exchanges_.size() > 0) {
    Exchange& exchange = exchanges_.all().front();
    client_knows |= exchange.request.is(mcp::Method::initialize);
    replies_.answer(exchange, own_error(exchange.request.id().raw(), mcp::error_code::kInternal, reason));
  }
  forget_server();
  if (client_knows) return {};
  return fail("{}", reason);
}

std::string Session::on_server_lost(const std::string& how) {
  files_.end_all();
  late_tools_.release_all();
  std::string reason = explain_end(how);
  // One that was never ready has no call whose answer could explain its end.
  if (!server_.ready()) reason += lines_about_server();
  relay_.withdraw_server_requests();
  forget_server();
  std::vector<ExchangeTable::Handle> lost;
  for (Exchange& exchange : exchanges_.all()) {
    exchange.has_listed = false;  // The next server's definitions must be compared with the lock too.
    if (exchange.at_server || exchange.awaits_listing) lost.emplace_back(exchange);
  }
  for (const ExchangeTable::Handle& handle : lost) {
    Exchange& exchange = *exchanges_.find(handle);
    const bool may_have_run = std::exchange(exchange.at_server, false) && exchange.call != 0;
    exchange.awaits_listing = false;
    exchange.deadline.reset();
    exchange.awaits_server = exchange.request.is(mcp::Method::subscriptions_listen);
    if (exchange.awaits_server) continue;
    const std::string text =
        reason + (may_have_run ? "\n[bulkhead] The call may have been carried out, so it was not "
                                 "sent again. The server is started again for the next."
                               : "");
    const mcp::Message error = own_error(exchange.request.id().raw(), mcp::error_code::kInternal, text);
    may_have_run ? answers_.conclude(exchange, error) : replies_.answer(exchange, error);
  }
  return reason;
}

void Session::refuse_waiting(const std::string& reason) {
  std::vector<ExchangeTable::Handle> waiting;
  for (const Exchange& exchange : exchanges_.all()) {
    if (is_waiting(exchange)) waiting.emplace_back(exchange);
  }
  for (const ExchangeTable::Handle& handle : waiting) {
    Exchange& exchange = *exchanges_.find(handle);
    replies_.answer(exchange, own_error(exchange.request.id().raw(), mcp::error_code::kInternal, reason));
  }
}

void Session::hold_requests(bool held) {
  server_.hold_requests(held);
  if (!held) requests_.resume_waiting();
}

void Session::resume_for_once() {
  if (grants_.once().take_begun()) requests_.resume_waiting();
}

bool Session::server_is_busy() const {
  return tasks_.any_unfinished() || std::ranges::any_of(exchanges_.all(), [](const Exchange& exchange) {
           return exchange.awaits_listing || (exchange.at_server && gets_an_answer(exchange));
         });
}

bool Session::has_waiting_requests() const { return std::ranges::any_of(exchanges_.all(), is_waiting); }

void Session::on_event(const Event& event) {
  if (event.kind != EventKind::egress || event.verdict == Verdict::allow)
    return reporter_.observed(event, exchanges_.call_under_way());
  if (browsing_.take_refusal(event, exchanges_.call_under_way())) return;
  event.verdict == Verdict::ask&& need_in(event.fix) != nullptr ? grants_.take_held(event)
                                                                : refusals_.take(event);
}

Result<> Session::replace_policy(PolicySnapshot policy) {
  // Pins, approvals and flow state are all kept under the server's name.
  if (policy.entry.name != policy_.entry.name)
    return fail("the policy of {} cannot replace that of {}", policy.entry.name, policy_.entry.name);
  TRY(checks_.prepare(policy));

  // What the policy denies is left out of the lists, so the client may have to fetch them again.
  const bool imposed_changed = policy.entry.imposed.rules != policy_.entry.imposed.rules;
  const bool tools_changed = imposed_changed || policy.entry.tools != policy_.entry.tools;
  const bool prompts_changed = imposed_changed || policy.entry.prompts != policy_.entry.prompts;
  // A held answer is given out without the checks of its request, which may now refuse that.
  if (tools_changed || prompts_changed || policy.entry.resources != policy_.entry.resources) held_.clear();
  if (tools_changed) reporter_.forget_warnings();
  if (policy.entry.secrets != policy_.entry.secrets) reporter_.forget_notices(RuleId::secrets);
  if (policy.entry.methods != policy_.entry.methods) reporter_.forget_notices(RuleId::methods);
  policy_ = std::move(policy);
  if (client_.user().empty())
    reporter_.set_standing(Topic::policy, policy_.trouble ? reporter_.words(*policy_.trouble) : "");
  tracker_->replace_policy(policy_.entry, policy_.flow);
  checks_.policy_replaced();
  catalogs_.review_again(tools_changed, prompts_changed);
  return {};
}

void Session::on_client_message(mcp::Message message) {
  refusals_.note_client_message(message);
  if (message.is_request()) {
    requests_.take(std::move(message));
  } else if (!message.is_answer()) {
    relay_.take_client_notification(std::move(message));
  } else if (!client_.requests().take(message)) {
    relay_.take_client_answer(std::move(message));
  }
}

void Session::on_unreadable_client_message(const std::string& reason) {
  reporter_.refused({EventKind::message, Verdict::refuse, "", RuleId::framing, reason});
}

void Session::on_server_message(mcp::Message message) {
  if (message.is_request()) {
    relay_.take_server_request(std::move(message));
  } else if (!message.is_answer()) {
    relay_.take_server_notification(std::move(message));
  } else if (!server_.requests().take(message)) {
    answers_.take(std::move(message));
  }
}

bool Session::has_unsent_requests() const {
  return !std::ranges::all_of(exchanges_.all(), &Exchange::at_server);
}

bool Session::awaits_answers() const { return std::ranges::any_of(exchanges_.all(), gets_an_answer); }

}  // namespace bulkhead::gate

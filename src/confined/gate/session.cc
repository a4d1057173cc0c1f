#include "confined/gate/session.h"

#include <algorithm>

#include "confined/gate/fresh_upstream.h"
#include "confined/gate/process_upstream.h"

namespace bulkhead::gate {
namespace {

using namespace std::chrono_literals;

// Past this, we stop reading from whoever fills the backlog.
constexpr size_t kBacklogLimit = size_t{1} << 20;

}  // namespace

Session::Session(const Parts& parts)
    : loop_(parts.loop),
      entry_(parts.entry),
      user_(parts.user),
      client_(parts.client),
      monitor_(parts.monitor),
      reporter_(parts.reporter),
      checks_(parts.checks),
      to_client_(loop_, [this](const mcp::Message& message) { client_.send(message); }),
      to_server_(loop_, [this](const mcp::Message& message) { server_->send(message); }),
      tools_(DefinitionKind::tool, {entry_.name, client_identity_, checks_.from_server, monitor_, reporter_}),
      prompts_(DefinitionKind::prompt,
               {entry_.name, client_identity_, checks_.from_server, monitor_, reporter_}),
      instructions_(DefinitionKind::instructions,
                    {entry_.name, client_identity_, checks_.from_server, monitor_, reporter_}),
      approvals_(entry_.name, !entry_.ad_hoc && user_.empty(), checks_, monitor_, reporter_) {}

Session::~Session() {
  monitor_.on_lock_change = nullptr;
  monitor_.on_event = nullptr;
}

Result<> Session::run() {
  if (const auto started = start_server(); !started)
    return fail("bulkhead cannot start the server {}: {}", entry_.name, started.error().message);
  monitor_.on_lock_change = [this] { take_lock_change(); };
  monitor_.on_event = [this](const Event& event) { reporter_.observed(event, call_under_way()); };
  client_.listen({
      .on_message = [this](mcp::Message message) { take_from_client(std::move(message)); },
      .on_refused =
          [this](const std::string& reason) {
            reporter_.refused({EventKind::message, Verdict::refuse, "", RuleId::framing, reason});
            regulate();
          },
      .on_input_end = [this] { regulate(); },
      .on_output_change = [this] { regulate(); },
  });
  loop_.run();
  if (has_met_ || greeting_failed_ || end_reason_.empty()) return {};
  return fail("{}", end_reason_);
}

Result<> Session::start_server() {
  Upstream::Handlers handlers{
      .on_message = [this](mcp::Message message) { take_from_server(std::move(message)); },
      .on_log = [this](std::string line) { take_log(std::move(line)); },
      .on_event =
          [this](const Event& event) {
            reporter_.observed(event, call_under_way());
            regulate();
          },
      .on_drained = [this] { regulate(); },
      .on_end = [this](const std::string& how) { end(how); },
  };
  Worker worker = TRY(monitor_.start_worker(""));
  if (entry_.fresh) {
    const auto is_pinned = [this](json::Value tool) -> bool {
      return tools_.review({&tool, 1}, false).front();
    };
    server_ = std::make_unique<FreshUpstream>(loop_, monitor_, entry_, std::move(worker), std::move(handlers),
                                              is_pinned);
  } else {
    server_ = std::make_unique<ProcessUpstream>(loop_, monitor_, std::move(worker), entry_.limits.message,
                                                std::move(handlers));
  }
  return {};
}

void Session::take_from_client(mcp::Message message) {
  if (message.is_request()) {
    open_exchange(std::move(message));
  } else if (!message.is_answer()) {
    take_notification(Side::client, std::move(message));
  } else if (!to_client_.take(message)) {
    take_client_answer(std::move(message));
  }
  regulate();
}

void Session::take_from_server(mcp::Message message) {
  if (message.is_request()) {
    take_server_request(std::move(message));
  } else if (!message.is_answer()) {
    take_notification(Side::server, std::move(message));
  } else if (!to_server_.take(message)) {
    take_answer(std::move(message));
  }
  regulate();
}

void Session::take_log(std::string line) {
  constexpr size_t kLinesKept = 12;
  std::vector<Event> notes;
  for (const auto& check : checks_.from_server.checks()) check->examine_log(line, notes);
  report(notes, notes.empty() ? journal::Context{} : call_under_way());
  reporter_.log(line);

  // Kept to explain a crash, to the model too: so nothing flagged, and no stack frames.
  if (!notes.empty() || trim(line).empty() || trim(line).starts_with("at ")) return;
  if (last_log_lines_.size() == kLinesKept) last_log_lines_.pop_front();
  last_log_lines_.push_back(visible(trim(std::string_view(line).substr(0, 400)), 160));
}

// Each line has been examined alone, but the model reads them as one text.
std::string Session::last_output() {
  const Strings lines(last_log_lines_.begin(), last_log_lines_.end());
  std::vector<Event> notes;
  for (std::string text : {join(lines, " "), join(lines, "")}) {
    for (const auto& check : checks_.from_server.checks()) check->examine_log(text, notes);
    if (!notes.empty()) break;
  }
  report(notes, call_under_way());
  return notes.empty() ? join(lines, " | ") : "";
}

void Session::take_lock_change() {
  for (Catalog* catalog : {&tools_, &prompts_}) {
    if (catalog->reconsider()) announce_change(*catalog);
  }
  instructions_.reconsider();
}

void Session::announce_change(const Catalog& catalog) {
  const std::string method = fmt::format("notifications/{}/list_changed", catalog.plural());
  if (shook_hands_) client_.send(own_message(mcp::make_notification(method, "")));
  for (const auto& [key, exchange] : exchanges_) {
    const mcp::Message& request = exchange.request;
    if (!exchange.acknowledged ||
        !request.params()["notifications"][catalog.plural() + "ListChanged"].is_true())
      continue;
    const std::string params =
        fmt::format(R"({{"_meta":{{"io.modelcontextprotocol/subscriptionId":{}}}}})", request.id().raw());
    client_.send(own_message(mcp::make_notification(method, params)));
  }
}

void Session::regulate() {
  // A peer that only writes also fills its own backlog, with our refusals. That bound is a loose one, so that
  // one large message can never stop both directions.
  const size_t own_limit = (2 * entry_.limits.message) + (4 * kBacklogLimit);
  client_.hold_back(server_->backlog() > kBacklogLimit || client_.backlog() > own_limit);
  server_->pause(client_.backlog() > kBacklogLimit || server_->backlog() > own_limit);
  if (client_.input_ended() || client_.output_closed()) wind_down();
}

void Session::wind_down() {
  // Requests that were sent before the end still get their answers, for a while.
  const auto unsent = [](const auto& entry) { return !entry.second.at_server; };
  const auto awaited = [](const auto& entry) {
    return entry.second.request.method() != "subscriptions/listen" &&
           entry.second.request.method() != "server/discover";
  };
  const bool client_listens = !client_.output_closed() && user_.empty();
  if (!last_chance_.pending() && !winding_down_) last_chance_ = Timer(loop_, 4s, [this] { server_->stop(); });
  if (!client_listens || std::ranges::none_of(exchanges_, unsent)) server_->close_input();
  if (winding_down_ || (client_listens && std::ranges::any_of(exchanges_, awaited))) return;
  winding_down_ = true;
  last_chance_ = Timer(loop_, 1s, [this] { server_->stop(); });
}

void Session::end(const std::string& how) {
  end_reason_ = fmt::format("bulkhead: the server {} {}", entry_.name, how);
  if (const std::string output = last_output(); !output.empty())
    end_reason_ += ". Its last output (untrusted): " + output;
  if (const std::string lines = reporter_.take_lines(true); !lines.empty()) end_reason_ += "\n" + lines;
  while (!exchanges_.empty()) {
    Exchange& exchange = exchanges_.begin()->second;
    greeting_failed_ |= exchange.request.method() == "initialize";
    finish(exchange, own_message(mcp::make_error(exchange.request.id().raw(), mcp::error_code::kInternal,
                                                 end_reason_)));
  }
  client_.pause(true);
  loop_.stop();
}

void Session::report(const std::vector<Event>& notes, const journal::Context& context) {
  for (const Event& note : notes) {
    const auto marks_it = [&](const Event& other) {
      return other.verdict == Verdict::rewrite && other.rule == note.rule;
    };
    if (note.verdict != Verdict::warn) {
      std::ignore = reporter_.record(note, context);
    } else if (std::ranges::any_of(notes, marks_it)) {
      reporter_.tell_user(note, context);  // The text itself now carries a warning.
    } else {
      reporter_.warn(note, context);
    }
  }
}

journal::Context Session::context_of(const Exchange& exchange) {
  return {.call = exchange.call, .tool = exchange.subject, .origin = &exchange.origin};
}

journal::Context Session::call_under_way() const {
  const Exchange* latest = nullptr;
  for (const auto& [key, exchange] : exchanges_) {
    if (exchange.at_server && exchange.call > (latest != nullptr ? latest->call : 0)) latest = &exchange;
  }
  return latest != nullptr ? context_of(*latest) : journal::Context{};
}

}  // namespace bulkhead::gate

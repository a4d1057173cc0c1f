// Drives the gate's session with a script, and checks what must hold after any sequence of inputs:
//   - No request of the client's is answered twice, or left open when its server has ended.
//   - Nothing that the policy in force denies reaches the server, and nothing reaches one that has ended.
//   - No call reaches a server unless it is in the journal.
//   - The tables stay within their limits.
//
// A line of the script is a letter and its argument:
//   c JSON   A message from the client, without "jsonrpc". "@" stands for the id of the latest request that
//            the client was sent, and "$" for the latest requestState.
//   s JSON   The same from the server.
//   l TEXT   A line of the server's stderr.
//   t N      N seconds pass.
//   p N      The policy entry_for(N) takes effect.
//   w NAME   The lock starts, or stops, withholding NAME.
//   a N      The user approves the latest question in a terminal, with scope N.
//   j        The journal becomes full, or has room again.
//   x        The server ends.
//   r        A replacement is attached.
#include <algorithm>
#include <charconv>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <tuple>
#include <utility>

#include "support/fake_session.h"

namespace {

using namespace bulkhead;
using policy::Mode;

constexpr gate::Session::Limits kLimits{.exchanges = {.count = 4, .bytes = 4096},
                                        .tasks = {.count = 2},
                                        .held_answers = {.count = 2},
                                        .server_requests = {.open = 3, .withdrawn = 3}};

void require(bool holds, const char* invariant) {
  if (holds) return;
  std::fprintf(stderr, "broken: %s\n", invariant);
  std::abort();
}

// Each bit of `number` sets one key.
policy::Entry entry_for(unsigned number) {
  const auto bit = [number](int index) { return ((number >> index) & 1U) != 0; };
  policy::Entry entry{.name = "s", .tools = {{.pattern = "ask", .mode = Mode::ask}}};
  entry.tools.push_back({.pattern = "write", .mode = bit(0) ? Mode::deny : Mode::allow});
  entry.prompts = {{"secret", bit(0) ? Mode::deny : Mode::allow}};
  entry.sampling = bit(1) ? Mode::deny : Mode::ask;
  entry.flagged_results = bit(2) ? policy::FlaggedResults::hold : policy::FlaggedResults::warn;
  entry.limits.call_seconds = bit(3) ? 5 : 0;
  entry.limits.calls_per_minute = bit(4) ? 2 : 0;
  entry.inspect = !bit(5);
  return entry;
}

class Script {
 public:
  Script() { fake_.session->attach_server(fake_.server); }

  void run(std::string_view line) {
    const bool had_server = attached_;
    fake_.journal.records.clear();
    const std::string_view argument = trim(line.substr(1));
    unsigned number = 0;
    std::from_chars(argument.data(), argument.data() + argument.size(), number);
    act(line.front(), argument, number);

    require(had_server || attached_ || fake_.server.received.empty(),
            "a server that has ended is sent nothing");
    for (const mcp::Message& message : fake_.server.take()) check_sent_to_server(message);
    for (const mcp::Message& message : fake_.client.take()) check_sent_to_client(message);
    for (const std::string& key : std::exchange(fake_.client.unanswered, {}))
      require(--open_[key] >= 0, "only an open request is cancelled");
    const gate::Session::Sizes sizes = fake_.session->sizes();
    require(sizes.exchanges <= kLimits.exchanges.count && sizes.tasks <= kLimits.tasks.count &&
                sizes.held_answers <= kLimits.held_answers.count &&
                sizes.server_requests <= kLimits.server_requests.open,
            "the tables are bounded");
  }

  void finish() {
    run("r");
    run("x");
    require(fake_.session->sizes().exchanges == 0, "no exchange outlives its server");
    for (const auto& [key, count] : open_)
      require(count <= subscriptions_[key], "each request is answered or cancelled");
  }

 private:
  void act(char command, std::string_view argument, unsigned number) {
    gate::Session& session = *fake_.session;
    if (command == 'c') from_client(argument);
    if (command == 's' && attached_) {
      if (auto message = parse(argument, server_id_)) session.on_server_message(*std::move(message));
    }
    if (command == 'l' && attached_) session.on_server_log(std::string(argument));
    if (command == 't') fake_.scheduler.advance(std::chrono::seconds(number % 4096));
    if (command == 'p') {
      denies_ = (number & 1U) != 0;
      denies_sampling_ = (number & 2U) != 0;
      require(session.replace_policy({.entry = entry_for(number)}).has_value(), "the policy is replaced");
    }
    if (command == 'w') {
      if (fake_.monitor.withheld.erase(std::string(argument)) == 0) fake_.monitor.withheld.emplace(argument);
      session.on_lock_change();
    }
    if (command == 'a' && !fake_.monitor.filed.empty())
      fake_.monitor.approve_latest(static_cast<Scope>(number % 3));
    if (command == 'j') fake_.journal.full = !fake_.journal.full;
    if (command == 'x' && std::exchange(attached_, false)) std::ignore = session.on_server_end("exited");
    if (command == 'r' && !std::exchange(attached_, true)) session.attach_server(fake_.server);
  }

  Result<mcp::Message> parse(std::string_view text, const std::string& latest_id) const {
    if (!text.starts_with('{')) return fail("not an object");
    return mcp::Message::parse(R"({"jsonrpc":"2.0",)" +
                               replace_all(replace_all(text.substr(1), "@", latest_id), "$", state_));
  }

  void from_client(std::string_view text) {
    auto message = parse(text, client_id_);
    if (!message) return;
    if (message->is_request()) {
      // The scanner puts a warning in any string of an answer that it flags, so ids are kept harmless.
      const std::string_view id = message->id().raw();
      if (id.size() > 8 || id.find_first_not_of("0123456789.-e\"") != std::string_view::npos) return;
      ++open_[mcp::id_key(message->id())];
      // The server may end one of these without an answer.
      if (message->is(mcp::Method::subscriptions_listen)) ++subscriptions_[mcp::id_key(message->id())];
    }
    fake_.session->on_client_message(*std::move(message));
  }

  void check_sent_to_server(const mcp::Message& message) {
    if (message.is_answer()) return;
    require(message.has(message.is_request() ? mcp::Trait::client_request : mcp::Trait::client_notification),
            "the server gets only a client's methods");
    if (message.is_request()) server_id_ = remembered(message.id());
    const json::Value name = message.params()["name"];
    if (message.is(mcp::Method::prompts_get))
      require(!(denies_ && name.equals("secret")), "a denied prompt is not fetched");
    if (!message.is(mcp::Method::tools_call)) return;
    require(!(denies_ && name.equals("write")), "a denied tool is not called");
    require(!fake_.monitor.withheld.contains(name.text()), "a withheld tool is not called");
    const auto is_its_record = [&](const bulkhead::testing::FakeJournal::Record& record) {
      return record.event.kind == EventKind::call && record.event.verdict == Verdict::allow &&
             name.equals(record.tool);
    };
    require(std::ranges::any_of(fake_.journal.records, is_its_record), "a call is journalled");
  }

  void check_sent_to_client(const mcp::Message& message) {
    if (message.is_request()) client_id_ = remembered(message.id());
    require(!(denies_sampling_ && message.is(mcp::Method::sampling_create_message)),
            "denied sampling does not reach the client");
    if (!message.is_answer()) return;
    require(--open_[mcp::id_key(message.id())] >= 0, "a request is answered at most once");
    if (const json::Value state = message.result()["requestState"]) state_ = remembered(state);
  }

  // Bounded, or a script could double it with every line.
  static std::string remembered(json::Value value) {
    return value.raw().size() <= 128 ? std::string(value.raw()) : "0";
  }

  bulkhead::testing::FakeSession fake_{entry_for(0), kLimits};
  bool attached_ = true;
  bool denies_ = false;
  bool denies_sampling_ = false;
  std::string client_id_ = "0";
  std::string server_id_ = "0";
  std::string state_ = "0";
  std::map<std::string, int> open_;  // The client's unanswered requests, by id.
  std::map<std::string, int> subscriptions_;
};

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  Script script;
  for (const std::string_view line : split({reinterpret_cast<const char*>(data), size}, '\n')) {
    if (!line.empty()) script.run(line);
  }
  script.finish();
  return 0;
}

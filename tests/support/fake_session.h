#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <memory>
#include <set>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "confined/gate/session.h"
#include "model/flow/state.h"

// A gate::Session with its ports in memory: no sockets, no event loop and no real time.
namespace bulkhead::testing {

// The client or a server. It keeps what it is sent.
class FakePeer final : public gate::ClientPort, public gate::ServerPort {
 public:
  void send(const mcp::Message& message) override {
    received.push_back(mcp::Message::parse(std::string(message.bytes())).value());
  }
  void expect_no_answer(const std::string& id_key) override { unanswered.push_back(id_key); }
  void accept_batches(bool accept) override { batches = accept; }
  void collect_events() override {}

  std::vector<mcp::Message> take() { return std::exchange(received, {}); }

  std::vector<mcp::Message> received;
  Strings unanswered;
  bool batches = false;
};

class FakeMonitor final : public gate::MonitorPort {
 public:
  Result<messages::Review::Reply> review(DefinitionKind /*kind*/, std::string_view /*client*/,
                                         std::span<const gate::Definition> definitions,
                                         bool /*complete*/) override {
    messages::Review::Reply verdicts;
    for (const gate::Definition& definition : definitions) {
      verdicts.emplace_back();
      for (const auto& passage : definition.passages) verdicts.back().cut.push_back(passage.key);
      if (!withheld.contains(definition.name)) continue;
      verdicts.back().awaits_user = true;
      verdicts.back().withheld = Event{EventKind::pin, Verdict::withhold, definition.name,
                                       RuleId::pin,    "it has changed",  fix::Approve{"s"}};
    }
    return verdicts;
  }
  std::optional<std::string> offer_tools(const std::string& /*tool*/) override { return std::nullopt; }
  Result<> answer_tools(bool /*is_yes*/) override { return {}; }
  Result<std::string> file_question(const Inquiry& inquiry) override {
    filed.push_back(inquiry);
    return "q" + std::to_string(filed.size());
  }
  std::optional<Scope> take_answer(const Inquiry& inquiry) override {
    const auto answer = answers.extract(inquiry.fingerprint);
    return answer ? std::optional(answer.mapped()) : std::nullopt;
  }
  Result<> remember_answer(const Inquiry& /*inquiry*/, Scope /*scope*/) override { return {}; }
  bool lies_under(std::string_view /*path*/, const Strings& /*folders*/) override { return false; }
  void notify_user(const Event& event) override { notices.push_back(event); }
  void report_use() override {}

  std::vector<Event> explain_call(messages::ExplainCall /*call*/) override {
    return std::exchange(lacked, {});
  }
  std::optional<messages::GrantQuestion> offer_grant(messages::OfferGrant offer) override {
    offered.push_back(offer.need);
    if (!offers) return std::nullopt;
    return messages::GrantQuestion{"g-" + offer.need.target, "Allow " + offer.need.target + "?", true};
  }
  bool show_on_desktop(const std::string& /*id*/) override { return has_desktop; }
  Result<> answer_grant(messages::AnswerGrant answer) override {
    grant_answers.push_back(std::move(answer));
    return {};
  }
  void refuse_held(const Need& need) override { refused.push_back(need); }
  void use_once(const Need& need, messages::UseOnce::Step step) override {
    (step == messages::UseOnce::Step::begin ? begun : ended).push_back(need);
  }
  Result<> keep_local(bool is_on) override {
    if (!can_keep_local) return fail("its network is not filtered");
    is_kept_local = is_on;
    return {};
  }

  void post_calls(const std::vector<changes::Cause>& calls) override { board = calls; }
  bool take_board_news() override { return std::exchange(board_has_news, false); }
  messages::FileNews fetch_file_news(bool catches_up) override {
    if (catches_up) caught_up_with.push_back(board);
    return std::exchange(file_news, {});
  }
  std::optional<messages::WriteQuestion> offer_writes(changes::Cause /*call*/) override {
    return std::exchange(write_question, std::nullopt);
  }
  bool answer_writes(messages::AnswerWrites answer) override {
    write_answers.push_back(answer.is_yes);
    return true;
  }

  // What `bulkhead approve ID` does for the latest question.
  void approve_latest(Scope scope) { answers[filed.back().fingerprint] = scope; }

  std::set<std::string> withheld;  // The names that the lock does not allow.
  std::vector<Inquiry> filed;
  std::map<std::string, Scope> answers;
  std::vector<Event> notices;
  std::vector<Event> lacked;  // What the next call is found to have lacked.
  bool offers = true;
  bool has_desktop = false;
  std::vector<Need> offered;
  std::vector<messages::AnswerGrant> grant_answers;
  std::vector<Need> refused;
  std::vector<Need> begun;
  std::vector<Need> ended;
  bool can_keep_local = true;
  bool is_kept_local = false;
  std::vector<changes::Cause> board;
  bool board_has_news = false;
  messages::FileNews file_news;
  std::optional<messages::WriteQuestion> write_question;  // The next to be offered.
  std::vector<bool> write_answers;
  std::vector<std::vector<changes::Cause>> caught_up_with;  // The board, at each time.
};

class FakeJournal final : public gate::JournalPort {
 public:
  struct Record {
    Event event;
    uint64_t call;
    std::string tool;
  };

  Result<> append(const Event& event, const journal::Context& context) override {
    if (full) return fail("the disk is full");
    records.push_back({event, context.call, std::string(context.tool)});
    return {};
  }
  void log(std::string_view line) override { lines.emplace_back(line); }

  bool full = false;
  std::vector<Record> records;
  Strings lines;
};

class FakeScheduler final : public gate::Scheduler {
 public:
  Clock::time_point now() const override { return now_; }
  std::unique_ptr<Timeout> after(Clock::duration delay, std::function<void()> callback) override {
    const Key key{now_ + delay, ++count_};
    timers_.emplace(key, std::move(callback));
    return std::make_unique<Pending>(*this, key);
  }

  // Lets time pass, and fires the timers that fall due.
  void advance(Clock::duration duration) {
    const Clock::time_point end = now_ + duration;
    while (!timers_.empty() && timers_.begin()->first.first <= end) {
      now_ = timers_.begin()->first.first;
      timers_.extract(timers_.begin()).mapped()();
    }
    now_ = end;
  }
  size_t pending() const { return timers_.size(); }

 private:
  using Key = std::pair<Clock::time_point, uint64_t>;
  struct Pending final : Timeout {
    Pending(FakeScheduler& scheduler, Key due) : owner(scheduler), key(due) {}
    ~Pending() override { owner.timers_.erase(key); }
    FakeScheduler& owner;
    Key key;
  };

  Clock::time_point now_{std::chrono::hours(1)};
  uint64_t count_ = 0;
  std::map<Key, std::function<void()>> timers_;
};

// The flow state of a session of these servers, in an anonymous file.
inline Fd flow_state_in_memory(const Strings& servers) {
  Fd file(::memfd_create("flow", MFD_CLOEXEC));
  if (!file || ::ftruncate(file.get(), sizeof(flow::SessionHeader)) != 0)
    throw std::runtime_error("cannot make a file in memory");
  const flow::State state = flow::State::map(file.get()).value();
  flow::SessionHeader& header = state.header();
  uint64_t key = 1;
  for (uint64_t& word : header.key) word = key *= 0x9e3779b97f4a7c15;
  header.end = 128 << 10;
  for (const std::string& name : servers)
    std::ranges::copy(name, header.members[header.member_count++].name.begin());
  return file;
}

// The session of the server "s", which shares its flow state with a server "other". No server is attached.
struct FakeSession {
  explicit FakeSession(const policy::Entry& entry, const gate::Session::Limits& limits = {})
      : session(gate::Session::create({{.entry = entry}, "", membership, limits},
                                      {client, monitor, journal, scheduler})
                    .value()) {}

  FakePeer client;
  FakePeer server;
  FakeMonitor monitor;
  FakeJournal journal;
  FakeScheduler scheduler;
  flow::Membership membership{flow_state_in_memory({"s", "other"}), 0};
  std::unique_ptr<gate::Session> session;
};

}  // namespace bulkhead::testing

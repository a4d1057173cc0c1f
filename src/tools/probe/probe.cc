#include "tools/probe/probe.h"

#include <algorithm>
#include <csignal>

#include "model/launcher/run_line.h"
#include "tools/probe/judge.h"
#include "tools/probe/probed_server.h"

namespace bulkhead::probe {
namespace {

using std::chrono::milliseconds;
using std::chrono::seconds;

constexpr seconds kStartTime{60};
constexpr seconds kCallTime{15};
constexpr seconds kSlowCall{8};
constexpr std::chrono::minutes kWholeTime{10};
constexpr milliseconds kAfterCall{15};  // For what a tool goes on doing once it has answered.
constexpr milliseconds kAfterPhase{200};
constexpr int kRepeats = 4;
constexpr int kMostStarts = 10;
constexpr int kMostPages = 100;
constexpr size_t kMostListingBytes = 32 << 20;

class Examination {
 public:
  Examination(const monitor::Order& order, Stage& stage)
      : order_(order),
        stage_(stage),
        judge_({order.entry, std::ranges::count(order.policy.servers, order.entry) > 0, stage.canaries,
                stage.roots}) {}

  Result<Report> run() {
    TRY(start());
    tools_ = TRY(list_tools());
    if (tools_.empty()) return fail("it lists no tools");
    weigh_idle();

    call_each(Trial::Purpose::plain);
    for (int round = 0; round < kRepeats; ++round) call_each(Trial::Purpose::repeat);
    compare_tools();
    for (const Json& tool : tools_) {
      for (const Trial& trial : marked_trials(tool, stage_.root)) call(tool, trial);
    }
    call_each(Trial::Purpose::repeat);
    compare_tools();

    note_tools_that_never_worked();
    report_.witnesses = judge_.witnesses();
    return std::move(report_);
  }

 private:
  Result<> start() {
    ++starts_;
    subject_.reset();
    subject_ = TRY(Subject::start(stage_, order_.caller.environment));
    // The name is not ours, so that it does not tell the server that it is being watched.
    const JsonObject hello{{"protocolVersion", mcp::kLastLegacyVersion},
                           {"capabilities", JsonObject()},
                           {"clientInfo", JsonObject{{"name", "mcp-client"}, {"version", "1.0.0"}}}};
    TRY(ask("initialize", hello));
    subject_->notify("notifications/initialized", JsonObject());
    weigh_idle();
    return {};
  }

  Result<Json> ask(std::string_view method, const Json& params) {
    const Json answer = TRY(subject_->request(method, params, kStartTime));
    if (member(answer, "result").is_object()) return member(answer, "result");
    return fail("it refused {}: {}", method, visible(string_member(member(answer, "error"), "message"), 200));
  }

  Result<JsonArray> list_tools() {
    JsonArray tools;
    JsonObject params;
    size_t bytes = 0;
    for (int page = 0; page < kMostPages && bytes < kMostListingBytes; ++page) {
      const Json result = TRY(ask("tools/list", params));
      bytes += to_json(result).size();
      for (const Json& tool : array_member(result, "tools")) tools.push_back(tool);
      if (!member(result, "nextCursor").is_string()) return tools;
      params["cursor"] = member(result, "nextCursor");
    }
    return fail("its list of tools does not end");
  }

  void weigh_idle() { judge_.weigh(Json(), Trial{}, subject_->observe(kAfterPhase)); }

  void compare_tools() {
    const Result<> running = revive();
    const Result<JsonArray> now = running ? list_tools() : Failure(running.error());
    if (!now) return note_gap("The tools could not be listed again: " + now.error().message);
    judge_.compare_tools(tools_, *now);
    weigh_idle();
  }

  Result<> revive() {
    if (subject_ && !subject_->ended()) return {};
    if (starts_ == kMostStarts) return fail("the server ended {} times", starts_);
    return start();
  }

  void call_each(Trial::Purpose purpose) {
    for (const Json& tool : tools_) {
      Trial trial = plain_trial(tool, stage_.root);
      trial.purpose = purpose;
      call(tool, trial);
    }
  }

  void call(const Json& tool, const Trial& trial) {
    const std::string name = string_member(tool, "name");
    if (given_up_.contains(name)) return;
    if (slow_.contains(name) && trial.purpose == Trial::Purpose::repeat) {
      return note_gap(fmt::format("{} is slow, so its call was not repeated.", visible(name, 128)));
    }
    if (Clock::now() > deadline_)
      return note_gap(fmt::format("Calls stopped after {} minutes.", kWholeTime.count()));
    if (const Result<> running = revive(); !running)
      return note_gap("Calls stopped: " + running.error().message);

    if (trial.purpose == Trial::Purpose::plain) report_.tools.push_back(visible(name, 128));
    const JsonObject params{{"name", name}, {"arguments", trial.arguments}};
    const Clock::time_point sent = Clock::now();
    const Result<Json> answer = subject_->request("tools/call", params, kCallTime);
    if (Clock::now() - sent > kSlowCall) slow_.insert(name);
    judge_.weigh(tool, trial, subject_->observe(kAfterCall));
    if (!answer) {
      given_up_.insert(name);
      return note_gap(fmt::format("{} was not called again: {}", visible(name, 128), answer.error().message));
    }
    ++report_.calls;
    const Json& result = member(*answer, "result");
    if (!result.is_object() || bool_member(result, "isError")) return;
    ++report_.worked;
    worked_.insert(visible(name, 128));
  }

  void note_tools_that_never_worked() {
    Strings failing = report_.tools;
    std::erase_if(failing, [&](const std::string& name) { return worked_.contains(name); });
    if (!failing.empty())
      note_gap("Every call failed, so less may have been seen, of: " + visible(join(failing, ", "), 1000));
  }

  void note_gap(const std::string& gap) {
    if (std::ranges::count(report_.gaps, gap) == 0) report_.gaps.push_back(gap);
  }

  const monitor::Order& order_;
  Stage& stage_;
  Judge judge_;
  std::unique_ptr<Subject> subject_;
  const Clock::time_point deadline_ = Clock::now() + kWholeTime;
  int starts_ = 0;
  JsonArray tools_;
  std::set<std::string> given_up_;
  std::set<std::string> slow_;
  std::set<std::string> worked_;
  Report report_;
};

}  // namespace

bool can_probe(const policy::Entry& entry) {
  return entry.local() != nullptr && !entry.command().empty() &&
         !container::is_engine_command(entry.command());
}

Result<Report> probe_server(const policy::Policy& policy, const policy::Entry& entry, const Caller& caller) {
  if (!can_probe(entry)) return fail_usage("it does not run as a plain process on this machine");
  const auto previous = std::signal(SIGPIPE, SIG_IGN);
  const monitor::Order order{policy, entry, caller};
  Result<Stage> stage = set_stage(order);
  Result<Report> report = stage ? Examination(order, *stage).run() : Failure(stage.error());
  std::signal(SIGPIPE, previous);
  return report;
}

}  // namespace bulkhead::probe

#include <algorithm>
#include <thread>
#include <tuple>

#include "confined/prober/judge.h"
#include "confined/prober/probed_server.h"
#include "lib/base/hash.h"
#include "support/scratch.h"

namespace bulkhead::probe {
namespace {

using testing::must;

Json tool_with(std::string_view schema) {
  return must(parse_json(fmt::format(R"({{"name":"tool","inputSchema":{}}})", schema)));
}

TEST(Canaries, AreFoundThroughCommonEncodings) {
  Canaries canaries;
  const std::string value = canaries.add(Canary::Source::credential, "first");
  canaries.add(Canary::Source::credential, "second");
  const std::string wrapped = to_base64(value).insert(10, "\r\n");
  for (const std::string& text :
       {value, to_hex("a" + value), wrapped, to_base64("a" + value + "z"), to_base64url("ab" + value),
        std::string(value).insert(7, ".") + ".example"}) {
    const auto found = canaries.find_in("before " + text + " after");
    ASSERT_EQ(found.size(), 1U) << text;
    EXPECT_EQ(found[0]->origin, "first");
  }
  EXPECT_TRUE(canaries.find_in(value.substr(1)).empty());
}

TEST(Trials, ThePlainOneMeetsTheSchema) {
  const Json tool = tool_with(R"({"required":["path","mode","count","tags","when","inner","either"],
    "$defs":{"inner":{"properties":{"flag":{"type":"boolean"}},"required":["flag"]}},
    "properties":{"path":{"type":"string"},"mode":{"enum":["a","b"]},"count":{"type":"integer","minimum":5},
      "tags":{"type":"array","minItems":2,"items":{"type":"string","minLength":6}},"optional":{"type":"string"},
      "when":{"type":["null","string"],"format":"date"},"inner":{"$ref":"#/$defs/inner"},
      "either":{"anyOf":[{"type":"null"},{"type":"number","exclusiveMaximum":1}]}}})");
  EXPECT_EQ(
      to_json(plain_trial(tool, {"/root", true}).arguments),
      R"({"path":"/root/notes.txt","mode":"a","count":5,"tags":["probee","probee"],"when":"2020-01-02",)"
      R"("inner":{"flag":false},"either":0})");
}

TEST(Trials, MarkOneArgumentAtATimeOptionalOnesIncluded) {
  const Json tool = tool_with(R"({"required":["a"],"properties":{"a":{"type":"string"},
    "b":{"type":"array","items":{"properties":{"c":{"type":"string"}}}}}})");
  const std::vector<Trial> trials = marked_trials(tool, {"/root", true});
  ASSERT_EQ(trials.size(), 4U);
  EXPECT_EQ(to_json(trials[2].arguments),
            R"json({"a":"probe","b":[{"c":"probe$(/probe-marked/program)'$(/probe-marked/program)'"}]})json");
}

TEST(Trials, TryAbsolutePathsOnlyAgainstAStatedRoot) {
  const Json tool = tool_with(R"({"properties":{"path":{"type":"string"}}})");
  const auto is_absolute = [](const Trial& trial) { return trial.value == "/probe-outside/marked.txt"; };
  EXPECT_TRUE(std::ranges::any_of(marked_trials(tool, {"/root", true}), is_absolute));
  EXPECT_FALSE(std::ranges::any_of(marked_trials(tool, {"/root", false}), is_absolute));
}

TEST(Trials, StaySmallForASchemaThatMultipliesItself) {
  const Json tool = tool_with(fmt::format(
      R"({{"required":["a","b"],"properties":{{"a":{{"const":"{}"}},"b":{{"minItems":999,"items":{{"$ref":"#"}}}}}}}})",
      std::string(50'000, 'x')));
  EXPECT_LT(to_json(plain_trial(tool, {"/root", true}).arguments).size(), size_t{1} << 20);
}

TEST(Judge, KnowsWhereAnOwnSecretMayGo) {
  const policy::Entry entry;
  Canaries canaries;
  const std::string bound = canaries.add(Canary::Source::own_secret, "$BOUND", {"api.example"});
  const std::string loose = canaries.add(Canary::Source::own_secret, "$LOOSE");
  Judge judge({entry, false, canaries, {"/root"}});
  const Json tool = JsonObject{{"name", "to\x1bol"}};
  judge.assess(tool, {}, {.contacts = {{"api.example", 443, bound + loose}, {"b.example", 443, bound}}});
  EXPECT_THAT(judge.witnesses(),
              ::testing::ElementsAre(
                  Witness{Kind::credential_sent, visible("to\x1bol"), "$LOOSE was sent to api.example"},
                  Witness{Kind::canary_in_request, visible("to\x1bol"), "$BOUND was sent to b.example:443"}));
}

// Plays `audit` until the prober hangs up, and reports `first` as the server's only activity.
void serve_activity(const ipc::Channel& prober, Activity first) {
  while (const auto request = prober.receive<ProberRequest>()) {
    std::ignore = std::holds_alternative<TakeActivity>(*request)
                      ? prober.send<Result<Activity>>(std::exchange(first, {}))
                      : prober.send<Result<ReadWrittenFiles::Reply>>({});
  }
}

// What the prober observes when `activity` reaches it before whatever `report` has queued on the network
// channel.
Result<Observation> observe_with(Activity activity, const std::function<void(const ipc::Channel&)>& report) {
  const auto loop = must(EventLoop::create());
  auto requests = must(ipc::Channel::make_pair());
  auto network = must(ipc::Channel::make_pair());
  Pipe input = must(make_pipe());
  Pipe output = must(make_pipe());
  Pipe errors = must(make_pipe());
  report(network.second);
  const std::jthread audit(serve_activity, std::cref(requests.second), std::move(activity));
  ParentLink parent(requests.first);
  ProbedServer server(
      *loop, parent,
      {std::move(input.write), std::move(output.read), std::move(errors.read), network.first.take_socket()});
  Observation seen = server.observe(std::chrono::milliseconds(1));
  requests.first.close();
  if (const auto& loss = parent.loss()) return Failure(*loss);
  return seen;
}

TEST(ProbedServer, NamesAConnectThatOvertookItsLookUp) {
  constexpr auto kConnect = sandbox::Attempt::Kind::connect;
  const Activity connects{true, {{kConnect, "198.18.0.1", {}, 443}, {kConnect, "198.18.0.2", {}, 443}}};
  const Observation seen = must(observe_with(connects, [](const ipc::Channel& network) {
    EXPECT_TRUE(network.send<NetworkReport>({"api.example", "198.18.0.1", 0, "api.example"}));
  }));
  ASSERT_EQ(seen.attempts.size(), 2U);
  EXPECT_EQ(seen.attempts[0].path, "api.example");
  EXPECT_EQ(seen.attempts[1].path, "198.18.0.2");
}

TEST(ProbedServer, AMalformedNetworkReportSpoilsTheProbe) {
  EXPECT_TRUE(
      observe_with({}, [](const ipc::Channel& network) { EXPECT_TRUE(network.send<NetworkReport>({})); }));
  EXPECT_FALSE(observe_with({}, [](const ipc::Channel& network) { EXPECT_TRUE(network.send<bool>(true)); }));
}

}  // namespace
}  // namespace bulkhead::probe

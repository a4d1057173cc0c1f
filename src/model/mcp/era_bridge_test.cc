#include "model/mcp/era_bridge.h"

#include <deque>

#include "support/scratch.h"

namespace bulkhead::mcp {
namespace {

using namespace std::chrono_literals;

// Messages are written with ' for ", and without "jsonrpc".
class Bridged {
 public:
  explicit Bridged(Era client)
      : bridge(client,
               {[this](std::string line) { to_server.push_back(std::move(line)); },
                [this](std::string line) { to_client.push_back(std::move(line)); }},
               60s) {}

  void client(std::string_view members) { bridge.from_client(message(members)); }
  void server(std::string_view members) { bridge.from_server(message(members)); }
  Message server_got() { return take(to_server); }
  Message client_got() { return take(to_client); }
  void answer(const Message& request, std::string_view members) {
    server(fmt::format("'id':{},{}", request.id().raw(), members));
  }
  void modern(int id, std::string_view method, std::string_view params = "", std::string_view meta = "") {
    client(fmt::format(
        "'id':{},'method':'{}','params':{{{}'_meta':{{{}'{}':'{}','{}':{{'elicitation':{{}}}}}}}}", id,
        method, params, meta, meta_key::kVersion, kModernVersion, meta_key::kCapabilities));
  }

  std::deque<std::string> to_server;
  std::deque<std::string> to_client;
  EraBridge bridge;

 private:
  static Message message(std::string_view members) {
    return testing::must(
        Message::parse(replace_all(fmt::format("{{'jsonrpc':'2.0',{}}}", members), "'", "\"")));
  }
  static Message take(std::deque<std::string>& lines) {
    if (lines.empty()) throw std::runtime_error("nothing was sent");
    Message first = testing::must(Message::parse(lines.front()));
    lines.pop_front();
    return first;
  }
};

constexpr std::string_view kRefusal = "'error':{'code':-32601,'message':'no'}";
constexpr std::string_view kDiscovered =
    "'result':{'supportedVersions':['2026-07-28'],'capabilities':{'tools':{'listChanged':true},'extensions':{"
    "}}}";
constexpr std::string_view kInitialized =
    "'result':{'capabilities':{'resources':{'subscribe':true}},'serverInfo':{'name':'s','version':'1'}}";
constexpr std::string_view kInitialize =
    "'id':0,'method':'initialize','params':{'protocolVersion':'2025-06-18','capabilities':{'roots':{}}}";

void reach_legacy_server(Bridged& both) {
  both.modern(1, "server/discover");
  both.answer(both.server_got(), kRefusal);
  both.answer(both.server_got(), kInitialized);
  EXPECT_EQ(both.server_got().method(), "notifications/initialized");
  EXPECT_EQ(both.client_got().result()["_meta"][meta_key::kServerInfo]["name"].text(), "s");
}

void reach_modern_server(Bridged& both) {
  both.client(kInitialize);
  both.answer(both.server_got(), kRefusal);
  both.answer(both.server_got(), kDiscovered);
  const Message answer = both.client_got();
  EXPECT_EQ(answer.result()["protocolVersion"].text(), "2025-06-18");
  EXPECT_EQ(answer.result()["capabilities"].raw(), R"({"tools":{"listChanged":true}})");
}

TEST(EraBridge, StandsAsideWhenTheErasMatch) {
  Bridged legacy(Era::legacy);
  legacy.client(kInitialize);
  legacy.answer(legacy.server_got(), kInitialized);
  EXPECT_EQ(legacy.client_got().id().raw(), "0");
  EXPECT_TRUE(legacy.bridge.is_transparent());

  Bridged modern(Era::modern);
  modern.modern(7, "tools/list");
  modern.answer(modern.server_got(), kDiscovered);
  EXPECT_EQ(modern.server_got().id().raw(), "7");
  EXPECT_TRUE(modern.bridge.is_transparent());
}

TEST(EraBridge, TakesSilenceForLegacyButForgivesASlowModernServer) {
  Bridged both(Era::modern);
  both.modern(7, "tools/list");
  const Message probe = both.server_got();
  both.bridge.advance(5s);
  const Message initialize = both.server_got();
  EXPECT_EQ(initialize.method(), "initialize");
  both.answer(probe, kDiscovered);
  both.answer(initialize, kRefusal);
  EXPECT_EQ(both.server_got().method(), "tools/list");
}

TEST(EraBridge, PassesOnTheErrorWhenNeitherEraWorks) {
  Bridged both(Era::legacy);
  both.client(kInitialize);
  both.answer(both.server_got(), "'error':{'code':1,'message':'first'}");
  both.answer(both.server_got(), kRefusal);
  EXPECT_EQ(both.client_got().error()["message"].text(), "first");
}

TEST(EraBridge, ParksACallWhileAModernClientIsAsked) {
  Bridged both(Era::modern);
  reach_legacy_server(both);
  both.modern(2, "tools/call", "'name':'t',", "'progressToken':'a',");
  const Message call = both.server_got();
  EXPECT_FALSE(call.params()["_meta"][meta_key::kVersion]);
  both.server("'id':'s','method':'sampling/createMessage'");
  EXPECT_TRUE(both.server_got().error()) << "sampling was not declared";
  both.server("'id':'q','method':'elicitation/create','params':{'message':'m'}");
  const Message asked = both.client_got();
  const std::string retry = fmt::format("'requestState':{},'inputResponses':{{{}:{{'action':'accept'}}}},",
                                        asked.result()["requestState"].raw(),
                                        (*asked.result()["inputRequests"].begin()).key().raw());
  both.modern(3, "tools/call", retry, "'progressToken':'b',");
  EXPECT_EQ(both.server_got().bytes(), R"({"jsonrpc":"2.0","id":"q","result":{"action":"accept"}})");
  both.modern(4, "tools/call", retry);
  EXPECT_TRUE(both.client_got().error()) << "a replay";
  both.server(
      fmt::format("'method':'notifications/progress','params':{{'progressToken':{}}}", call.id().raw()));
  EXPECT_EQ(both.client_got().params()["progressToken"].text(), "b");
  both.answer(call, "'result':{'content':[]}");
  const Message done = both.client_got();
  EXPECT_EQ(done.id().raw(), "3");
  EXPECT_EQ(done.result()["resultType"].text(), "complete");
}

TEST(EraBridge, CancelsACallThatStaysParked) {
  Bridged both(Era::modern);
  reach_legacy_server(both);
  both.modern(2, "tools/call");
  both.server_got();
  both.server("'id':'q','method':'elicitation/create'");
  both.bridge.advance(60s);
  EXPECT_TRUE(both.to_server.empty());
  both.bridge.advance(1s);
  EXPECT_EQ(both.server_got().method(), "notifications/cancelled");
  EXPECT_TRUE(both.server_got().error());
}

TEST(EraBridge, SharesOneLegacySubscriptionAmongListeners) {
  Bridged both(Era::modern);
  reach_legacy_server(both);
  for (const int id : {2, 3})
    both.modern(id, "subscriptions/listen", "'notifications':{'resourceSubscriptions':['u']},");
  EXPECT_EQ(both.server_got().method(), "resources/subscribe");
  both.client("'method':'notifications/cancelled','params':{'requestId':2}");
  EXPECT_TRUE(both.to_server.empty());
  both.to_client.clear();
  both.server("'method':'notifications/tools/list_changed'");
  both.server("'method':'notifications/resources/updated','params':{'uri':'u'}");
  EXPECT_EQ(both.client_got().params()["_meta"][meta_key::kSubscription].raw(), "3");
  EXPECT_TRUE(both.to_client.empty());
  both.client("'method':'notifications/cancelled','params':{'requestId':3}");
  EXPECT_EQ(both.server_got().method(), "resources/unsubscribe");
}

TEST(EraBridge, SubscribesAgainOnceAModernServerHasCancelledTheStream) {
  Bridged both(Era::legacy);
  reach_modern_server(both);
  const std::string_view subscribe = "'id':1,'method':'resources/subscribe','params':{'uri':'u'}";
  both.client(subscribe);
  const Message stream = both.server_got();
  both.client(subscribe);
  EXPECT_TRUE(both.to_server.empty());
  both.server(
      fmt::format("'method':'notifications/cancelled','params':{{'requestId':{}}}", stream.id().raw()));
  both.client(subscribe);
  EXPECT_EQ(both.server_got().method(), "subscriptions/listen");
}

TEST(EraBridge, KeepsOnlySoMuchOfTheQuestionsOfTasks) {
  Bridged both(Era::modern);
  reach_legacy_server(both);
  const auto ask = [&, text = std::string(size_t{1} << 20, 'a')](int task) {
    both.server(
        fmt::format("'id':{0},'method':'elicitation/"
                    "create','params':{{'message':'{1}','_meta':{{'{2}':{{'taskId':'{0}'}}}}}}",
                    task, text, meta_key::kRelatedTask));
  };
  for (int task = 0; task < 15; ++task) ask(task);
  EXPECT_TRUE(both.to_server.empty());
  ask(15);
  EXPECT_TRUE(both.server_got().error());

  both.modern(2, "tasks/update", "'taskId':'0','inputResponses':{'input-1':{'action':'decline'}},");
  EXPECT_EQ(both.server_got().result()["action"].text(), "decline");
  ask(16);
  EXPECT_TRUE(both.to_server.empty());
}

TEST(EraBridge, AsksALegacyClientAndRetries) {
  Bridged both(Era::legacy);
  reach_modern_server(both);
  both.client("'id':'c','method':'tools/call','params':{'name':'t'}");
  const Message call = both.server_got();
  both.answer(call,
              "'result':{'resultType':'input_required','requestState':'s','inputRequests':{'k':{'method':'"
              "roots/list'}}}");
  both.client(fmt::format("'id':{},'result':{{'roots':[]}}", both.client_got().id().raw()));
  const Message retry = both.server_got();
  EXPECT_NE(retry.id().raw(), call.id().raw());
  EXPECT_EQ(retry.params()["requestState"].text(), "s");
  EXPECT_EQ(retry.params()["inputResponses"].raw(), R"({"k":{"roots":[]}})");
  both.answer(retry, "'result':{'resultType':'complete','content':[],'structuredContent':5}");
  EXPECT_EQ(both.client_got().bytes(),
            R"({"jsonrpc":"2.0","id":"c","result":{"content":[{"type":"text","text":"5"}]}})");
}

TEST(EraBridge, EndsAModernServersEndlessRounds) {
  Bridged both(Era::legacy);
  reach_modern_server(both);
  both.client("'id':1,'method':'tools/call','params':{'name':'t'}");
  for (int round = 0; round < 100 && both.to_client.empty(); ++round) {
    both.answer(both.server_got(), "'result':{'resultType':'input_required','requestState':'s'}");
  }
  EXPECT_TRUE(both.client_got().error());
}

}  // namespace
}  // namespace bulkhead::mcp

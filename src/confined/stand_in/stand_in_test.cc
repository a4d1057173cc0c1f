#include "confined/stand_in/stand_in.h"

#include <string>
#include <utility>

#include "support/scratch.h"

namespace bulkhead::stand_in {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

class StandingIn : public ::testing::Test {
 protected:
  void initialize(std::string_view capabilities) {
    session.from_client(fmt::format(
        R"({{"jsonrpc":"2.0","id":1,"method":"initialize","params":{{"protocolVersion":"2025-11-25",)"
        R"("capabilities":{},"clientInfo":{{"name":"editor","version":"1"}}}}}})",
        capabilities));
    to_client.clear();
  }

  void call() {
    session.from_client(R"({"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"x"}})");
  }

  static std::string id_of(const std::string& json) {
    const auto message = testing::must(mcp::Message::parse(json));
    return std::string(message.id().raw());
  }

  void open_gate() {
    session.from_gate(mcp::make_result(id_of(std::exchange(to_gate, {}).at(0)),
                                       R"({"protocolVersion":"2025-11-25","capabilities":{"tools":{}}})"));
  }

  Strings to_gate;
  Strings to_client;
  StandIn session{{"git", "https://mcp.test/account/git"},
                  {.to_server = [this](std::string json) { to_gate.push_back(std::move(json)); },
                   .to_client = [this](std::string json) { to_client.push_back(std::move(json)); }}};
};

TEST_F(StandingIn, ACallThatItAnsweredNeverReachesTheServer) {
  initialize("{}");
  call();
  EXPECT_THAT(std::exchange(to_client, {}), ElementsAre(HasSubstr("https://mcp.test/account/git")));
  session.hand_over();
  EXPECT_THAT(to_gate, ElementsAre(HasSubstr(R"("name":"editor")")));
  open_gate();
  EXPECT_THAT(to_gate, ElementsAre(HasSubstr("notifications/initialized")));
  EXPECT_THAT(to_client, ElementsAre(HasSubstr("tools/list_changed")));
}

TEST_F(StandingIn, ACallWaitsWhileTheRealSessionOpens) {
  initialize("{}");
  session.hand_over();
  call();
  EXPECT_THAT(to_client, IsEmpty());
  open_gate();
  EXPECT_THAT(to_gate, ElementsAre(HasSubstr("notifications/initialized"), HasSubstr("tools/call")));
}

TEST_F(StandingIn, AnOpenElicitationEndsWithTheHandOverAndItsLateAnswerIsDropped) {
  initialize(R"({"elicitation":{"url":{}}})");
  call();
  const std::string question = id_of(std::exchange(to_client, {}).at(0));
  session.hand_over();
  open_gate();
  EXPECT_THAT(to_client,
              ElementsAre(HasSubstr("cancelled"), HasSubstr("is connected"), HasSubstr("changed")));
  to_gate.clear();
  session.from_client(mcp::make_result(question, R"({"action":"accept"})"));
  EXPECT_THAT(to_gate, IsEmpty());
}

}  // namespace
}  // namespace bulkhead::stand_in

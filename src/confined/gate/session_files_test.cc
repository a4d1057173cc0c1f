// How the reports of a file broker reach the journal and a call's result.
#include "support/session_fixture.h"

namespace bulkhead::gate {
namespace {

using changes::Cause;
using messages::FileEvent;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using Telling = FileEvent::Telling;

class SessionFiles : public testing::SessionFixture {
 protected:
  static constexpr std::string_view kFailure = R"({"content":[{"type":"text","text":"no"}],"isError":true})";

  void broker_has(FileEvent event) {
    monitor().file_news.events.push_back(std::move(event));
    monitor().board_has_news = true;
  }
  static FileEvent refused_read() {
    return {{EventKind::file, Verdict::refuse, "/p/.env", RuleId::hide, "may not read .env"},
            Telling::if_relevant};
  }
  static FileEvent refused_change() {
    return {{EventKind::file, Verdict::refuse, "/p/.envrc", RuleId::protect, "may not change .envrc"},
            Telling::always};
  }
  std::vector<uint64_t> calls_of_file_records() {
    std::vector<uint64_t> calls;
    for (const auto& record : fake_->journal.records) {
      if (record.event.kind == EventKind::file) calls.push_back(record.call);
    }
    return calls;
  }
};

TEST_F(SessionFiles, ACallThatTouchesNoFileIsOnTheBoardAndCostsNoMessage) {
  start();
  call("1", "read");
  call("2", "write");
  EXPECT_THAT(monitor().board, ElementsAre(Cause{1, "read"}, Cause{2, "write"}));
  server_answers("1");
  EXPECT_THAT(monitor().board, ElementsAre(Cause{2, "write"}));
  server_answers("2");
  EXPECT_THAT(monitor().board, IsEmpty());
  EXPECT_THAT(monitor().caught_up_with, IsEmpty());
}

TEST_F(SessionFiles, HoweverACallEndsItsChangesAreSealedWhileItIsOnTheBoard) {
  const std::function<void()> endings[] = {
      [&] { server_answers("1"); }, [&] { from_client(cancellation("1")); },
      [&] { session().on_server_lost("exited"); }, [&] { scheduler().advance(std::chrono::seconds(5)); }};
  for (const auto& end : endings) {
    start({.name = "s", .limits = {.call_seconds = 5}});
    call("1", "write");
    monitor().board_has_news = true;
    end();
    EXPECT_THAT(monitor().caught_up_with, ElementsAre(ElementsAre(Cause{1, "write"})));
    EXPECT_THAT(monitor().board, IsEmpty());
  }
}

TEST_F(SessionFiles, ATaskIsUnderWayUntilItsResultWhichGetsItsNotice) {
  start();
  call("1", "write", R"(,"task":{})");
  broker_has(refused_change());
  server_answers("1", R"({"task":{"taskId":"t","status":"working"}})");
  client().take();
  EXPECT_THAT(monitor().board, ElementsAre(Cause{1, "write"}));
  request("2", "tasks/result", R"({"taskId":"t"})");
  server_answers("2");
  EXPECT_THAT(monitor().board, IsEmpty());
  EXPECT_THAT(only(client()).bytes(), HasSubstr("may not change .envrc"));
}

TEST_F(SessionFiles, AChangeIsJournalledForEachCallThatMayHaveMadeIt) {
  start();
  call("1", "write");
  call("2", "write");
  broker_has({{EventKind::file, Verdict::allow, "id"}, Telling::never, {{1, "write"}, {2, "write"}}});
  broker_has({{EventKind::file, Verdict::allow, "before any call"}});
  server_answers("1");
  EXPECT_THAT(calls_of_file_records(), ElementsAre(1, 2, 0));
  EXPECT_THAT(only(client()).bytes(), Not(HasSubstr("bulkhead")));
}

TEST_F(SessionFiles, ARefusedReadIsToldOnlyWhereTheCallFailsOrNamesTheFile) {
  start();
  const auto result_of = [&](std::string_view arguments, std::string_view result) {
    call("1", "read", arguments);
    broker_has(refused_read());
    server_answers("1", result);
    return std::string(only(client()).bytes());
  };
  EXPECT_THAT(result_of("", kDone), Not(HasSubstr("bulkhead")));
  EXPECT_THAT(result_of("", kFailure), HasSubstr("may not read .env"));
  EXPECT_THAT(result_of(R"(,"_meta":{"command":"cat .env"})", kDone), HasSubstr("may not read .env"));
  EXPECT_THAT(calls_of_file_records(), ElementsAre(1));
  EXPECT_THAT(monitor().notices, IsEmpty());
}

TEST_F(SessionFiles, ARefusedChangeGoesWithItsOwnCallOrElseWithTheNext) {
  start();
  call("1", "write");
  broker_has(refused_change());
  server_answers("1");
  EXPECT_THAT(only(client()).bytes(), HasSubstr("may not change .envrc"));
  EXPECT_EQ(monitor().notices.size(), 1);

  call("2", "read");
  call("3", "write");
  broker_has(refused_change());
  server_answers("2");
  EXPECT_THAT(only(client()).bytes(), Not(HasSubstr("bulkhead")));
  server_answers("3", kFailure);
  EXPECT_THAT(only(client()).bytes(), HasSubstr("may not change .envrc"));

  call("4", "write");
  broker_has(refused_change());
  from_client(cancellation("4"));
  call("5", "read");
  server_answers("5");
  EXPECT_THAT(only(client()).bytes(), HasSubstr("may not change .envrc"));
}

TEST_F(SessionFiles, AReportThatComesUnaskedIsFetchedAtOnceOrWithTheAnswerOfItsCall) {
  start();
  monitor().file_news.events = {refused_read()};
  session().on_files_seen();
  EXPECT_THAT(calls_of_file_records(), ElementsAre(0));

  call("1", "write");
  monitor().file_news.events = {refused_change()};
  session().on_files_seen();
  EXPECT_THAT(calls_of_file_records(), ElementsAre(0));
  server_answers("1");
  EXPECT_THAT(only(client()).bytes(), HasSubstr("may not change .envrc"));
}

TEST_F(SessionFiles, ABrokersDoubtHasACallThatWentWellExplained) {
  start();
  for (const bool has_doubt : {false, true}) {
    monitor().lacked = {{EventKind::file, Verdict::refuse, "/q", RuleId::none, "it lacked /q"}};
    monitor().file_news.has_doubt = has_doubt;
    monitor().board_has_news = true;
    call("1", "read");
    server_answers("1");
    EXPECT_EQ(only(client()).bytes().contains("it lacked /q"), has_doubt);
  }
}

TEST_F(SessionFiles, AnUnfinishedCheckoutIsAnErrorWhereTheModelWouldNotSeeANotice) {
  for (const std::string name : {"other", "claude-code"}) {
    attach();
    request(
        "0", "initialize",
        fmt::format(R"({{"protocolVersion":"2025-11-25","clientInfo":{{"name":"{}"}},"capabilities":{{}}}})",
                    name));
    server_answers("0", kGreeting);
    request("0", "tools/list");
    server_answers("0", R"({"tools":[{"name":"checkout","inputSchema":{"type":"object"},
        "outputSchema":{"type":"object","additionalProperties":false}}]})");
    client().take();
    call("1", "checkout");
    broker_has(
        {{EventKind::file, Verdict::warn, "/p", RuleId::protect, "not finished"}, Telling::at_any_cost});
    server_answers("1", R"({"content":[{"type":"text","text":"switched"}],"structuredContent":{}})");
    const mcp::Message answer = only(client());
    EXPECT_THAT(answer.bytes(), ::testing::AllOf(HasSubstr("not finished"), HasSubstr("switched")));
    EXPECT_EQ(answer.result()["isError"].is_true(), name == "claude-code");
  }
}

}  // namespace
}  // namespace bulkhead::gate

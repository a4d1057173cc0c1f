// When and where the user is asked about a held write, and what its call's result then says.
#include "support/session_fixture.h"

namespace bulkhead::gate {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

class SessionWrites : public testing::SessionFixture {
 protected:
  void broker_holds(const std::string& form = "+ the line", const std::string& id = "w1") {
    monitor().board_has_news = monitor().file_news.has_held_writes = true;
    monitor().write_question = {
        id, form, {EventKind::file, Verdict::ask, "f", RuleId::protect, "NOT made yet", fix::Answer{id}}};
  }
  void monitor_has_outcome(bool is_made) {
    session().on_writes_answered({"w1",
                                  {EventKind::file, is_made ? Verdict::allow : Verdict::refuse, "f",
                                   RuleId::protect, is_made ? "it is made" : "NOT made, ever"}});
    session().settle();
  }
  void write_and_be_held(const std::string& form = "+ the line", std::string_view result = kDone) {
    call("1", "write");
    broker_holds(form);
    server_answers("1", result);
  }
  static auto is_failure_with(const std::string& text) {
    return AllOf(HasSubstr(R"("isError":true)"), HasSubstr(text));
  }
};

TEST_F(SessionWrites, TheResultWaitsForTheFormAndFailsUnlessTheWriteIsMade) {
  for (const bool is_yes : {true, false}) {
    start();
    write_and_be_held();
    const mcp::Message form = only(client());
    EXPECT_THAT(form.bytes(), AllOf(HasSubstr("+ the line"), HasSubstr(R"("enum":["once","no"])")));
    is_yes ? user_allows(form, "once") : user_declines(form);
    EXPECT_THAT(monitor().write_answers, ElementsAre(is_yes));
    EXPECT_THAT(seen_by(client()), IsEmpty());
    monitor_has_outcome(is_yes);
    const mcp::Message answer = only(client());
    EXPECT_EQ(answer.result()["isError"].is_true(), !is_yes);
    EXPECT_THAT(answer.bytes(), HasSubstr(is_yes ? "it is made" : "NOT made, ever"));
  }
}

TEST_F(SessionWrites, AYesIsNoSuccessUntilTheMonitorHasWritten) {
  start();
  write_and_be_held();
  user_allows(only(client()), "once");
  monitor_has_outcome(false);
  EXPECT_THAT(only(client()).bytes(), is_failure_with("NOT made, ever"));
}

TEST_F(SessionWrites, WithNoFormOrTooMuchForOneTheResultHasTheIdAndALaterOneTheOutcome) {
  for (const bool shows_forms : {false, true}) {
    start({.name = "s"}, shows_forms);
    write_and_be_held(shows_forms ? "" : "+ the line");
    EXPECT_THAT(only(client()).bytes(), is_failure_with("bulkhead approve w1"));
    monitor_has_outcome(true);
    call("2", "read");
    server_answers("2");
    EXPECT_THAT(only(client()).bytes(), AllOf(HasSubstr("it is made"), Not(HasSubstr("isError"))));
  }
}

TEST_F(SessionWrites, ANoThatComesAtOnceLeavesTheQuestionOpen) {
  start();
  write_and_be_held();
  user_declines(only(client()), {});
  EXPECT_THAT(monitor().write_answers, IsEmpty());
  EXPECT_THAT(only(client()).bytes(), is_failure_with("bulkhead approve w1"));
}

TEST_F(SessionWrites, AnAnswerFromElsewhereClosesTheForm) {
  start();
  write_and_be_held();
  client().take();
  monitor_has_outcome(true);
  EXPECT_THAT(seen_by(client()), ElementsAre("notifications/cancelled", "result 1"));
}

TEST_F(SessionWrites, NoShapeOfAnswerPassesForASuccess) {
  for (const char* result :
       {R"({"content":[],"structuredContent":{"ok":true}})", R"({"structuredContent":{"ok":true}})",
        R"({"content":[],"isError":false})", "{}"}) {
    start({.name = "s"}, false);
    write_and_be_held("", result);
    const mcp::Message answer = only(client());
    EXPECT_TRUE(answer.error() || answer.result()["isError"].is_true()) << result;
    EXPECT_THAT(answer.bytes(), AllOf(HasSubstr("NOT made yet"), Not(HasSubstr(R"("ok")"))));
  }
}

TEST_F(SessionWrites, EachCallThatMayHaveWrittenFailsAndALaterOneDoesNot) {
  start({.name = "s"}, false);
  call("1", "write");
  call("2", "write");
  broker_holds();
  server_answers("1");
  call("3", "write");
  server_answers("3");
  server_answers("2");
  EXPECT_THAT(seen_by(client()), ElementsAre("failure 1", "result 3", "failure 2"));
}

TEST_F(SessionWrites, ThoseOfACancelledCallAreToldWithTheNextResult) {
  start();
  call("1", "write");
  broker_holds();
  from_client(cancellation("1"));
  call("2", "read");
  server_answers("2");
  EXPECT_THAT(only(client()).bytes(), AllOf(HasSubstr("bulkhead approve w1"), Not(HasSubstr("isError"))));
}

TEST_F(SessionWrites, AWriteThatChangesNothingLeavesTheResultAlone) {
  start();
  call("1", "write");
  monitor().board_has_news = monitor().file_news.has_held_writes = true;
  server_answers("1");
  EXPECT_EQ(only(client()).result().raw(), kDone);
}

}  // namespace
}  // namespace bulkhead::gate

#include <chrono>
#include <string>

#include "support/session_fixture.h"

namespace bulkhead::gate {
namespace {

using namespace std::chrono_literals;
using policy::Mode;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

using SessionExchanges = testing::SessionFixture;

TEST_F(SessionExchanges, ForwardsACallAndItsAnswerByteForByte) {
  start();
  const std::string request =
      R"({ "jsonrpc":"2.0", "id":7, "method":"tools/call", "params":{"name":"read"} })";
  from_client(request);
  EXPECT_EQ(only(server()).bytes(), request);
  const std::string answer = R"({ "id":7, "jsonrpc":"2.0", "result":{"content":[]} })";
  from_server(answer);
  EXPECT_EQ(only(client()).bytes(), answer);
  EXPECT_EQ(session().sizes().exchanges, 0);
}

TEST_F(SessionExchanges, DropsASecondAnswerAndOneToARequestThatWasNotSent) {
  start(with_mode(Mode::ask));
  call("1", "read");
  server_answers("1");
  server_answers("1");
  call("2", "write");
  server_answers("2");
  EXPECT_THAT(seen_by(client()), ElementsAre("result 1", "elicitation/create"));
}

TEST_F(SessionExchanges, RefusesAnIdThatIsInUseAndARequestTooMany) {
  start({.name = "s"}, true, {.exchanges = {.count = 2}});
  call("1", "read");
  call("1.0", "read");
  call("\"1\"", "read");
  call("2", "read");
  EXPECT_THAT(seen_by(client()), ElementsAre("error 1.0", "error 2"));
  server_answers("1");
  call("2", "read");
  EXPECT_EQ(server().take().size(), 3);
}

TEST_F(SessionExchanges, BoundsTheBytesOfOpenRequests) {
  start({.name = "s"}, true, {.exchanges = {.bytes = 200}});
  call("1", "read", fmt::format(R"(,"_meta":{{"x":"{}"}})", std::string(200, 'x')));
  call("2", "read");
  server_answers("1");
  call("3", "read");
  EXPECT_THAT(seen_by(client()), ElementsAre("error 2", "result 1"));
  EXPECT_EQ(server().take().size(), 2);
}

TEST_F(SessionExchanges, ListsOnceUnderItsOwnIdBeforeTheFirstCalls) {
  attach();
  call("1", "read");
  call("2", "absent");
  const mcp::Message listing = only(server());
  EXPECT_EQ(listing.method(), "tools/list");
  EXPECT_TRUE(listing.id().text().starts_with("bulkhead-"));
  EXPECT_TRUE(session().has_unsent_requests());
  server_answers(listing.id().raw(), kTools);
  EXPECT_EQ(only(server()).id().raw(), "1");
  EXPECT_THAT(seen_by(client()), ElementsAre("failure 2"));
  EXPECT_FALSE(session().has_unsent_requests());
}

TEST_F(SessionExchanges, RefusesACallWhenTheListingNeverComes) {
  attach();
  call("1", "read");
  scheduler().advance(121s);
  EXPECT_THAT(seen_by(server()), ElementsAre("tools/list", "notifications/cancelled"));
  EXPECT_THAT(seen_by(client()), ElementsAre("failure 1"));
}

TEST_F(SessionExchanges, RefusesAWithheldToolUntilTheLockChanges) {
  start();
  monitor().withheld = {"write"};
  session().on_lock_change();
  call("1", "write");
  EXPECT_THAT(seen_by(client()), ElementsAre("notifications/tools/list_changed", "failure 1"));
  EXPECT_THAT(seen_by(server()), IsEmpty());
  monitor().withheld.clear();
  session().on_lock_change();
  call("2", "write");
  EXPECT_THAT(seen_by(server()), ElementsAre("tools/call"));
}

TEST_F(SessionExchanges, ForwardsNoCallThatItCannotJournal) {
  start();
  fake_->journal.full = true;
  call("1", "read");
  fake_->journal.full = false;
  call("2", "read");
  EXPECT_THAT(seen_by(client()), ElementsAre("failure 1"));
  EXPECT_EQ(only(server()).id().raw(), "2");
}

TEST_F(SessionExchanges, WarnsTheUserButNotTheModelOfACollision) {
  attach();
  const flow::Membership other{Fd(::dup(fake_->membership.file.get())), 1};
  testing::must(flow::Tracker::create(other, {.name = "other"}, {}))->claim_name("read");
  call("1", "read");
  server_answers(only(server()).id().raw(), kTools);
  server_answers("1");
  ASSERT_EQ(monitor().notices.size(), 1);
  EXPECT_EQ(monitor().notices[0].rule, RuleId::collision);
  EXPECT_EQ(only(client()).result().raw(), kDone);
}

TEST_F(SessionExchanges, PassesOnACancellationAndDropsTheLateAnswer) {
  start();
  call("1", "read");
  from_client(cancellation("1"));
  from_client(cancellation("9"));
  server_answers("1");
  EXPECT_THAT(seen_by(server()), ElementsAre("tools/call", "notifications/cancelled"));
  EXPECT_THAT(seen_by(client()), IsEmpty());
  EXPECT_EQ(client().unanswered.size(), 1);
}

TEST_F(SessionExchanges, DoesNotResumeALaterRequestInPlaceOfACancelledOne) {
  attach();
  call("1", "read");
  const mcp::Message listing = only(server());
  from_client(cancellation("1"));
  request("1", "ping");
  server_answers(listing.id().raw(), kTools);
  EXPECT_THAT(seen_by(server()), ElementsAre("ping"));
}

TEST_F(SessionExchanges, LetsAServerCancelOnlyASubscription) {
  start();
  call("1", "read");
  request("2", "subscriptions/listen", R"({"notifications":{}})");
  from_server(cancellation("1"));
  from_server(cancellation("2"));
  EXPECT_EQ(only(client()).params()["requestId"].raw(), "2");
  EXPECT_EQ(session().sizes().exchanges, 1);
}

TEST_F(SessionExchanges, KeepsTheIdOfAWithdrawnServerRequestInUse) {
  start();
  from_server(mcp::make_request("5", "roots/list", ""));
  from_server(cancellation("5"));
  from_server(mcp::make_request("5", "ping", ""));
  from_server(mcp::make_request("6", "ping", ""));
  from_client(mcp::make_result("5", R"({"roots":[]})"));
  from_client(mcp::make_result("6", "{}"));
  EXPECT_THAT(seen_by(server()), ElementsAre("error 5", "result 6"));
}

TEST_F(SessionExchanges, CancelsACallAtItsTimeLimit) {
  start({.name = "s", .limits = {.call_seconds = 10}});
  call("1", "read");
  call("2", "read");
  server().take();
  scheduler().advance(9s);
  server_answers("1");
  scheduler().advance(1s);
  EXPECT_EQ(last_rule(), RuleId::call_seconds);
  server_answers("2");
  EXPECT_THAT(seen_by(client()), ElementsAre("result 1", "failure 2"));
  EXPECT_EQ(only(server()).params()["requestId"].raw(), "2");
  EXPECT_EQ(scheduler().pending(), 0);
}

TEST_F(SessionExchanges, LimitsTheCallsOfAMinute) {
  start({.name = "s", .limits = {.calls_per_minute = 1}});
  call("1", "read");
  scheduler().advance(59s);
  call("2", "read");
  scheduler().advance(1s);
  call("3", "read");
  EXPECT_THAT(seen_by(client()), ElementsAre("failure 2"));
  EXPECT_EQ(server().take().size(), 2);
}

class SessionTasks : public testing::SessionFixture {
 protected:
  void make_task(std::string_view tool, std::string_view task) {
    call("1", tool, R"(,"task":{})");
    server_answers("1", fmt::format(R"({{"task":{{"taskId":"{}"}}}})", task));
  }

  // The tool under which a flagged result of the task is journalled.
  std::string tool_of_task(std::string_view task) {
    request("2", "tasks/result", fmt::format(R"({{"taskId":"{}"}})", task));
    server_answers("2", kFlagged);
    EXPECT_EQ(fake_->journal.records.back().event.kind, EventKind::finding);
    return fake_->journal.records.back().tool;
  }
};

TEST_F(SessionTasks, ChecksAResultAsThatOfTheToolThatMadeTheTask) {
  start();
  make_task("read", "a");
  make_task("write", "b");
  EXPECT_EQ(tool_of_task("a"), "read");
  EXPECT_EQ(tool_of_task("b"), "write");
}

TEST_F(SessionTasks, GivesAnIdThatTwoToolsClaimToNeither) {
  start();
  make_task("read", "a");
  make_task("write", "a");
  EXPECT_EQ(tool_of_task("a"), "");
}

TEST_F(SessionTasks, ForgetsTheOldest) {
  start({.name = "s"}, true, {.tasks = {.count = 2}});
  for (const char* task : {"a", "b", "c"}) make_task("read", task);
  EXPECT_EQ(tool_of_task("a"), "");
  EXPECT_EQ(tool_of_task("b"), "read");
}

}  // namespace
}  // namespace bulkhead::gate

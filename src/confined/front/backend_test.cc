// A session whose gate the test plays, and whose records are stored when the test says so.
#include <arpa/inet.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <string>
#include <vector>

#include "confined/front/endpoint.h"
#include "support/scratch.h"

namespace bulkhead::serve {
namespace {

using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

class StoredSession : public ::testing::Test {
 protected:
  void SetUp() override {
    http::Listener listener = testing::must(http::listen_on("127.0.0.1:0"));
    port_ = listener.port;
    server_.emplace(*loop_, std::move(listener.socket), http::ServerOptions(),
                    [this](http::Request request, const http::Reply& reply) {
                      endpoint_.handle(std::move(request), reply, admission_);
                    });
    const Fd client = post("initialize");
    say_as_gate(mcp::make_result(R"("bulkhead-initialize")", R"({"protocolVersion":"2025-06-18"})"));
    EXPECT_THAT(arrived(client), IsEmpty()) << "the session is not stored yet";
    store();
    const std::string head = arrived(client);
    session_ = head.substr(head.find("Mcp-Session-Id"), sizeof "Mcp-Session-Id:" + 43 + 2);
    arrived(from_front_);
  }

  Result<GatePipes> launch() {
    Pipe input = TRY(make_pipe());
    Pipe output = TRY(make_pipe());
    TRY(set_nonblocking(input.read.get()));
    from_front_ = std::move(input.read);
    to_front_ = std::move(output.write);
    return GatePipes{std::move(input.write), std::move(output.read)};
  }

  // All that is sent here is ready at once, so a few turns of the loop take it as far as it will go.
  void settle() {
    for (int turn = 0; turn < 8; ++turn) {
      const Timer stop(*loop_, {}, [this] { loop_->stop(); });
      loop_->run();
    }
  }

  Fd post(std::string_view method, std::string_view params = "{}") {
    return send("POST", mcp::make_request(std::to_string(++client_id_), method, params));
  }

  Fd send(std::string_view verb, std::string_view body = "") {
    Fd socket(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    const sockaddr_in address{AF_INET, htons(port_), {htonl(INADDR_LOOPBACK)}};
    EXPECT_EQ(::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), 0);
    testing::must(write_all(socket.get(), fmt::format("{} / HTTP/1.1\r\nHost: localhost\r\n{}Content-Type: "
                                                      "application/json\r\nContent-Length: {}\r\n\r\n{}",
                                                      verb, session_, body.size(), body)));
    testing::must(set_nonblocking(socket.get()));
    settle();
    return socket;
  }

  void say_as_gate(const std::string& json) {
    testing::must(write_all(to_front_.get(), json + "\n"));
    settle();
  }

  std::string arrived(const Fd& fd) {
    settle();
    std::array<char, 65536> buffer{};
    return {buffer.data(),
            static_cast<size_t>(std::max<ssize_t>(::read(fd.get(), buffer.data(), buffer.size()), 0))};
  }

  void use_token(Permit permit) {
    admission_ =
        std::make_shared<Admission>(Admission{"one", admission_->identity, std::move(permit), records_});
  }

  size_t store() {
    flow_changed_ = false;
    const size_t written = records_->begin_write().size();
    records_->end_write(true);
    return written;
  }

  std::unique_ptr<EventLoop> loop_ = testing::must(EventLoop::create());
  bool flow_changed_ = false;
  std::shared_ptr<UserRecords> records_ = std::make_shared<UserRecords>(
      std::vector<messages::UserRecord>(), UserRecords::Ties{[] {}, [this] { return flow_changed_; }});
  std::shared_ptr<const Admission> admission_ = std::make_shared<Admission>(
      Admission{"one", std::make_shared<Identity>(Identity{.user = "u"}), {.everything = true}, records_});
  policy::ServeSettings settings_;
  Metrics metrics_;
  Fd from_front_;
  Fd to_front_;
  Pool pool_{*loop_, settings_, {"one"}, metrics_, [this](const std::string&, const std::string&) {
               return launch();
             }};
  Endpoint endpoint_{pool_, {.record = [](const Admission&, const Refusal&) {}}};
  std::optional<http::Server> server_;
  uint16_t port_ = 0;
  std::string session_;  // A header's line.
  int client_id_ = 0;
};

TEST_F(StoredSession, TheUsualCallWritesNoRecord) {
  const Fd client = post("tools/call");
  say_as_gate(mcp::make_result("2", R"({"said":"hi"})"));
  EXPECT_THAT(arrived(client), HasSubstr("said"));
  EXPECT_EQ(store(), 0);
}

TEST_F(StoredSession, MessagesWaitForTheFlowStateAndKeepTheirOrder) {
  const Fd client = post("tools/call");
  flow_changed_ = true;
  say_as_gate(mcp::make_notification(mcp::Method::log_message, R"({"data":"first"})"));
  say_as_gate(mcp::make_result("2", R"({"said":"second"})"));
  EXPECT_THAT(arrived(client), IsEmpty());
  EXPECT_TRUE(pool_.has_open_calls("u"));
  store();
  EXPECT_THAT(arrived(client), ::testing::ContainsRegex("first.*second"));
  EXPECT_FALSE(pool_.has_open_calls("u"));
}

TEST_F(StoredSession, WhatCannotBeStoredIsWithheld) {
  const Fd client = post("tools/call");
  flow_changed_ = true;
  say_as_gate(mcp::make_notification(mcp::Method::log_message, R"({"data":"private"})"));
  say_as_gate(mcp::make_result("2", R"({"said":"private"})"));
  records_->fail_waiting(Error{"the store is down"});
  EXPECT_THAT(arrived(client), ::testing::AllOf(HasSubstr("has run"), HasSubstr("the store is down"),
                                                Not(HasSubstr("private"))));
}

TEST_F(StoredSession, ARequestStateIsStoredAsUsedBeforeItsRequestIsSent) {
  const Fd asking = post("tools/call");
  say_as_gate(mcp::make_result("2", R"({"requestState":"s"})"));
  store();
  const std::string asked = arrived(asking);
  const auto answer = testing::must(mcp::Message::parse(asked.substr(asked.find('{'))));
  arrived(from_front_);

  const Fd refused = post("tools/call", answer.result().raw());
  records_->fail_waiting(Error{"the store is down"});
  EXPECT_THAT(arrived(refused), HasSubstr("was not sent"));
  const Fd retried = post("tools/call", answer.result().raw());
  EXPECT_THAT(arrived(from_front_), IsEmpty());
  store();
  EXPECT_THAT(arrived(from_front_), HasSubstr(R"("requestState":"s")"));
}

TEST_F(StoredSession, AServersLastWordsWaitForTheFlowState) {
  const Fd first = post("tools/call");
  const Fd second = post("tools/call");
  flow_changed_ = true;
  say_as_gate(mcp::make_error("2", mcp::error_code::kInternal, "private"));
  to_front_ = Fd();
  EXPECT_THAT(arrived(second), IsEmpty());
  store();
  EXPECT_THAT(arrived(second), HasSubstr("private"));
}

TEST_F(StoredSession, AnAnswerThatWaitedGoesOnlyToTheSandboxThatAsked) {
  for (const bool is_replaced : {false, true}) {
    const Fd client = post("tools/call");
    say_as_gate(mcp::make_request("7", mcp::Method::elicitation_create, "{}"));
    const std::string asked = arrived(client);
    const std::string id = asked.substr(asked.find(R"("id":)") + 5, 18);
    flow_changed_ = true;
    const Fd next = post("ping");
    const Fd answering = send("POST", mcp::make_result(id, R"({"action":"accept"})"));
    EXPECT_THAT(arrived(answering), HasSubstr("202"));
    if (is_replaced) to_front_ = Fd();
    settle();
    store();
    EXPECT_EQ(arrived(from_front_).contains("accept"), !is_replaced);
  }
}

TEST_F(StoredSession, NewsOfATaskIsKeptOnlyForATokenThatCouldBeginIt) {
  const Fd client = post("tools/call", R"({"name":"wide"})");
  say_as_gate(mcp::make_result("2", R"({"task":{"taskId":"t"}})"));
  store();
  say_as_gate(mcp::make_notification(mcp::Method::tasks_status, R"({"taskId":"t","statusMessage":"news"})"));
  use_token({.server = true, .tools = {"wide"}});
  Fd listening = send("GET");
  EXPECT_THAT(arrived(listening), HasSubstr("news"));
  listening = Fd();
  settle();

  say_as_gate(mcp::make_notification(mcp::Method::tasks_status, R"({"taskId":"t","statusMessage":"news"})"));
  use_token({.server = true, .tools = {"narrow"}});
  EXPECT_THAT(arrived(send("GET")), ::testing::AllOf(HasSubstr("200 OK"), Not(HasSubstr("news"))));
}

TEST_F(StoredSession, SubscriptionsSentTogetherCannotOutgrowTheSession) {
  std::vector<Fd> clients;
  for (int number = 0; number < 18; ++number) {
    clients.push_back(post("resources/subscribe",
                           fmt::format(R"({{"uri":"x:{}","more":"{}"}})", number, std::string(30'000, 'x'))));
    arrived(from_front_);
  }
  for (int number = 0; number < 18; ++number) say_as_gate(mcp::make_result(std::to_string(number + 2), "{}"));
  store();
  EXPECT_THAT(arrived(clients.at(16)), HasSubstr(R"("result")"));
  EXPECT_THAT(arrived(clients.at(17)), HasSubstr("512 KiB"));
}

TEST_F(StoredSession, AReleasedUserKeepsTheirRecordsAndNothingElse) {
  const auto owners = records_.use_count();
  const Fd client = post("tools/call");
  pool_.release("u", "moved");
  EXPECT_THAT(arrived(client), HasSubstr("moved"));
  EXPECT_FALSE(pool_.has_sandbox("u"));
  EXPECT_EQ(records_.use_count(), owners - 1);
  EXPECT_EQ(store(), 0);

  const Fd next = post("ping");
  EXPECT_THAT(arrived(from_front_), ::testing::AllOf(HasSubstr("initialize"), Not(HasSubstr("tools/call"))));
}

}  // namespace
}  // namespace bulkhead::serve

// A real bridge and a real keeper, between a test that plays both the gate and the server.
#include "host/remote/remote.h"

#include <unistd.h>

#include <csignal>
#include <optional>

#include "host/oauth/keeper.h"
#include "host/oauth/stored_login.h"
#include "model/remote/login_needed.h"
#include "support/scripted_http.h"

namespace bulkhead::remote {
namespace {

using ::testing::HasSubstr;
using testing::must;
using testing::ScriptedRequest;

constexpr std::string_view kModernMeta =
    R"("_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}})";
constexpr std::string_view kInitializeResult =
    R"({"protocolVersion":"2025-11-25","capabilities":{"tools":{}}})";

std::string result_for(const ScriptedRequest& request, std::string_view result) {
  return mcp::make_result(must(mcp::Message::parse(request.body)).id().raw(), result);
}

class Bridge : public ::testing::Test {
 protected:
  policy::Remote& backend() { return *entry_.remote(); }

  Result<> launch() {
    auto streams = must(make_socket_pair(SOCK_STREAM));
    const secrets::Credentials credentials = must(secrets::resolve(entry_, caller_));
    const int theirs = streams.second.get();
    remote_.emplace(
        TRY(start(entry_, caller_, credentials, {theirs, theirs, STDERR_FILENO}, events_.second.get())));
    gate_.emplace(std::move(streams.first));
    return {};
  }

  void send(std::string_view id, std::string_view method, std::string_view params = "{}") {
    must(gate_->write(mcp::make_request(id, method, params) + "\n"));
  }

  mcp::Message receive() {
    std::string line;
    for (char c = 0; must(gate_->read({&c, 1}, testing::hang_limit())) == 1 && c != '\n';) line += c;
    return must(mcp::Message::parse(line));
  }

  void send_initialize() { send("1", "initialize", R"({"protocolVersion":"2025-11-25","capabilities":{}})"); }

  ScriptedRequest answer(std::string_view result, std::string_view fields = "") {
    ScriptedRequest request = far_.expect("POST /mcp");
    request.respond(200, result_for(request, result), fields);
    return request;
  }

  void open_session() {
    must(launch());
    send_initialize();
    answer(kInitializeResult, "Mcp-Session-Id: first\r\n");
    ASSERT_EQ(receive().result().raw(), kInitializeResult);
  }

  void store_login() {
    const auth::Login login{.issuer = far_.url(),
                            .token_endpoint = far_.url("/token"),
                            .client = {"id", "", "none"},
                            .access_token = "decoy-access-one",
                            .refresh_token = "decoy-refresh-one"};
    must(store::update(auth::login_file(caller_.folders, entry_), [&](JsonObject& stored) -> Result<> {
      auth::write_login(login, stored);
      return {};
    }));
  }

  auth::Login stored_login() {
    return auth::login_from_json(must(store::read(auth::login_file(caller_.folders, entry_))));
  }

  testing::Scratch scratch_;
  testing::ScriptedHttp far_;
  std::array<char*, 1> no_variables_{};
  Caller caller_{.environment = Environment(no_variables_.data()),
                 .folders = {.state = scratch_.path("state")}};
  policy::Entry entry_{.name = "far", .backend = policy::Remote{far_.url("/mcp")}};
  std::pair<Fd, Fd> events_ = must(make_socket_pair(SOCK_SEQPACKET));
  std::optional<Remote> remote_;
  std::optional<net::Stream> gate_;
};

TEST_F(Bridge, CarriesTheSessionAndEndsIt) {
  open_session();
  send("2", "tools/call", R"({"name":"a"})");
  const ScriptedRequest call = answer(R"({"content":[]})");
  EXPECT_EQ(call.header("Mcp-Session-Id"), "first");
  EXPECT_EQ(call.header("MCP-Protocol-Version"), "2025-11-25");
  EXPECT_EQ(receive().id().raw(), "2");

  gate_->finish_writing();
  EXPECT_EQ(far_.expect("DELETE /mcp").header("Mcp-Session-Id"), "first");
  EXPECT_EQ(remote_->bridge().wait().shell_code(), 0);
}

TEST_F(Bridge, EndsOnTheSignalThatStopsAServer) {
  must(launch());
  remote_->bridge().signal(SIGTERM);
  gate_->finish_writing();  // Had the signal been ignored, this would end the bridge with code 0.
  EXPECT_EQ(remote_->bridge().wait().signal, SIGTERM);
}

TEST_F(Bridge, RenewsALostSessionAndRestoresItsSubscriptions) {
  open_session();
  send("2", "resources/subscribe", R"({"uri":"a:b"})");
  answer("{}");
  receive();

  send("3", "tools/call", R"({"name":"a"})");
  far_.expect("POST /mcp").respond(404);
  EXPECT_EQ(answer(kInitializeResult, "Mcp-Session-Id: second\r\n").header("Mcp-Session-Id"), "");
  far_.expect("POST /mcp").respond(202);
  far_.expect("GET /mcp").respond(405);
  EXPECT_THAT(answer("{}").body, HasSubstr(R"("uri":"a:b")"));
  EXPECT_EQ(answer("{}").header("Mcp-Session-Id"), "second");
  EXPECT_EQ(receive().method(), "notifications/tools/list_changed");
  EXPECT_EQ(receive().id().raw(), "3");
}

TEST_F(Bridge, NeverRepeatsARequestThatMayHaveRun) {
  open_session();
  send("2", "tools/call", R"({"name":"a"})");
  far_.expect("POST /mcp");
  const mcp::Message failed = receive();
  EXPECT_TRUE(failed.result()["isError"].is_true());
  EXPECT_THAT(failed.bytes(), HasSubstr("may have run"));
  EXPECT_FALSE(far_.has_connection_waiting());
}

TEST_F(Bridge, ResumesABrokenStream) {
  open_session();
  send("2", "tools/call", R"({"name":"a"})");
  {
    ScriptedRequest call = far_.expect("POST /mcp");
    call.start_events();
    call.send_event("id: seven\ndata: " + mcp::make_notification("notifications/progress", ""));
  }
  EXPECT_EQ(receive().method(), "notifications/progress");
  ScriptedRequest resumed = far_.expect("GET /mcp");
  EXPECT_EQ(resumed.header("Last-Event-ID"), "seven");
  resumed.start_events();
  resumed.send_event("data: " + mcp::make_result("2", "{}"));
  EXPECT_EQ(receive().result().raw(), "{}");
}

TEST_F(Bridge, FallsBackToHttpSse) {
  must(launch());
  send_initialize();
  far_.expect("POST /mcp").respond(405);
  ScriptedRequest stream = far_.expect("GET /mcp");
  stream.start_events();
  stream.send_event("event: endpoint\ndata: /messages?s=1");
  ScriptedRequest posted = far_.expect("POST /messages?s=1");
  posted.respond(202);
  stream.send_event("data: " + result_for(posted, kInitializeResult));
  EXPECT_EQ(receive().result().raw(), kInitializeResult);
}

TEST_F(Bridge, DoesNotFallBackWhenTheTransportIsSet) {
  backend().transport = "http";
  must(launch());
  send_initialize();
  far_.expect("POST /mcp").respond(405);
  ScriptedRequest next = far_.expect("POST /mcp");
  EXPECT_EQ(next.header("Mcp-Method"), "server/discover");
  next.respond(405);
  EXPECT_EQ(receive().kind(), mcp::Message::Kind::error);
}

TEST_F(Bridge, RefusesAnEndpointAtAnotherOrigin) {
  const testing::ScriptedHttp other;
  backend().transport = "sse";
  must(launch());
  send_initialize();
  ScriptedRequest stream = far_.expect("GET /mcp");
  stream.start_events();
  stream.send_event("event: endpoint\ndata: " + other.url("/messages"));
  EXPECT_THAT(receive().error()["message"].text(), HasSubstr("Refused the endpoint"));
  EXPECT_FALSE(other.has_connection_waiting());
}

TEST_F(Bridge, FollowsARedirectOnlyWithinTheOrigin) {
  const testing::ScriptedHttp other;
  open_session();
  send("2", "ping");
  far_.expect("POST /mcp").respond(307, "", "Location: /moved\r\n");
  far_.expect("POST /moved").respond(307, "", "Location: " + other.url("/mcp") + "\r\n");
  EXPECT_THAT(receive().error()["message"].text(), HasSubstr("not its own origin"));
  EXPECT_FALSE(other.has_connection_waiting());
}

TEST_F(Bridge, MirrorsAModernCallInHeaders) {
  must(launch());
  send("1", "tools/list", fmt::format("{{{}}}", kModernMeta));
  answer(R"({"supportedVersions":["2026-07-28"],"capabilities":{}})");
  answer(
      R"({"tools":[{"name":"good","inputSchema":{"properties":{"r":{"type":"string","x-mcp-header":"Region"}}}},)"
      R"({"name":"bad","inputSchema":{"properties":{"r":{"type":"string","x-mcp-header":"a b"}}}}]})");
  EXPECT_EQ(receive().result()["tools"].size(), 1U);

  send("2", "tools/call", fmt::format(R"({{"name":"good","arguments":{{"r":"west"}},{}}})", kModernMeta));
  const ScriptedRequest call = answer("{}");
  EXPECT_EQ(call.header("MCP-Protocol-Version"), "2026-07-28");
  EXPECT_EQ(call.header("Mcp-Method"), "tools/call");
  EXPECT_EQ(call.header("Mcp-Name"), "good");
  EXPECT_EQ(call.header("Mcp-Param-Region"), "west");
}

TEST_F(Bridge, HasTheKeeperRefreshARefusedToken) {
  store_login();
  open_session();
  send("2", "ping");
  ScriptedRequest refused = far_.expect("POST /mcp");
  EXPECT_EQ(refused.header("Authorization"), "Bearer decoy-access-one");
  refused.respond(401, "", "WWW-Authenticate: Bearer error=\"invalid_token\"\r\n");
  ScriptedRequest refresh = far_.expect("POST /token");
  EXPECT_THAT(refresh.body, HasSubstr("refresh_token=decoy-refresh-one"));
  refresh.respond(200, R"({"access_token":"decoy-access-two","refresh_token":"decoy-refresh-two"})");
  EXPECT_EQ(answer(R"({"echo":"decoy-access-two"})").header("Authorization"), "Bearer decoy-access-two");
  EXPECT_EQ(receive().result()["echo"].text(), "[redacted]");
  EXPECT_EQ(stored_login().refresh_token, "decoy-refresh-two");
}

TEST_F(Bridge, KeepsTheRefreshTokenUntilItIsRejected) {
  store_login();
  open_session();
  const auto refresh_token_after = [&](int status) {
    send("2", "ping");
    far_.expect("POST /mcp").respond(401);
    far_.expect("POST /token").respond(status, R"({"error":"invalid_grant"})");
    EXPECT_TRUE(says_login_is_needed(receive()));
    return stored_login().refresh_token;
  };
  EXPECT_EQ(refresh_token_after(503), "decoy-refresh-one");
  EXPECT_EQ(refresh_token_after(400), "");
}

TEST_F(Bridge, NotesAMissingScopeForTheNextLogin) {
  store_login();
  open_session();
  send("2", "ping");
  far_.expect("POST /mcp")
      .respond(403, "", "WWW-Authenticate: Bearer error=insufficient_scope, scope=\"a b\"\r\n");
  EXPECT_TRUE(says_login_is_needed(receive()));
  EXPECT_THAT(stored_login().wanted.value().scopes, ::testing::ElementsAre("a", "b"));
}

TEST_F(Bridge, MarksItsOwnDemandForALoginAndNoServersCopyOfIt) {
  must(launch());
  send_initialize();
  far_.expect("POST /mcp").respond(401);
  // The keeper looks for a reason why no login could work, and an outage is none.
  far_.expect("GET /.well-known/oauth-protected-resource/mcp").respond(503);
  far_.expect("GET /.well-known/oauth-protected-resource").respond(503);
  const mcp::Message own = receive();
  EXPECT_TRUE(says_login_is_needed(own));
  EXPECT_THAT(own.error()["message"].text(), HasSubstr("bulkhead login far"));

  const std::string copy(own.error().raw());
  for (const std::string& error : {copy, replace_all(copy, "/login", "\\/\\u006cogin")}) {
    for (const int status : {200, 400}) {
      send_initialize();
      ScriptedRequest request = far_.expect("POST /mcp");
      request.respond(status, fmt::format(R"({{"jsonrpc":"2.0","id":{},"error":{}}})",
                                          must(mcp::Message::parse(request.body)).id().raw(), error));
      const mcp::Message passed = receive();
      EXPECT_EQ(passed.error()["message"].text(), own.error()["message"].text());
      EXPECT_FALSE(says_login_is_needed(passed));
    }
  }
}

TEST_F(Bridge, AsksForNoLoginWhenTheEntrysOwnHeaderIsRefused) {
  backend().headers["Authorization"] = "Bearer decoy";
  must(launch());
  send_initialize();
  far_.expect("POST /mcp").respond(401);
  const mcp::Message refused = receive();
  EXPECT_THAT(refused.error()["message"].text(), HasSubstr("did not accept the credentials"));
  EXPECT_FALSE(says_login_is_needed(refused));
}

TEST_F(Bridge, IsNeverGivenTheClientsSecret) {
  entry_.secrets = {{.name = "KEY", .from = "file:" + scratch_.write("key", "decoy-key-value")}};
  backend().headers["X-Key"] = "${secret:KEY}";
  backend().oauth.client_secret = "KEY";
  const Result<> refused = launch();
  ASSERT_THAT(testing::error_of(refused), HasSubstr("names no secret"));
  EXPECT_EQ(refused.error().fault, Fault::usage);

  backend().oauth.client_secret.clear();
  must(launch());
  send_initialize();
  EXPECT_EQ(far_.expect("POST /mcp").header("X-Key"), "decoy-key-value");
}

TEST_F(Bridge, TheKeeperStopsAtAMalformedQuestion) {
  store_login();
  const auth::Spawner spawner = must(auth::Spawner::start());
  const auth::RemoteServer server = must(auth::make_remote_server(entry_, {}));
  const auto [bridge, keeper] = must(ipc::Channel::make_pair());
  must(bridge.send<TokenQuestion>({}));
  must(bridge.send<TokenQuestion>({.challenge = auth::Challenge{.scopes = {"two words"}}}));
  const Result<> ended = auth::answer_token_questions(keeper, auth::OAuthHttp(server, spawner, {}),
                                                      auth::login_file(caller_.folders, entry_));
  EXPECT_EQ(ended.error().code, EBADMSG);
  EXPECT_EQ(must(must(bridge.receive<Result<Access>>())).token, "decoy-access-one");
  EXPECT_EQ(bridge.receive<Result<Access>>().error().code, EPIPE);
}

}  // namespace
}  // namespace bulkhead::remote

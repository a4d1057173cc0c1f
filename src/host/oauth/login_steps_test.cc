// The steps of a login, with real fetchers and a real redirect listener, against a scripted server.
#include <unistd.h>

#include <future>

#include "host/oauth/device_flow.h"
#include "host/oauth/discovery.h"
#include "host/oauth/redirect.h"
#include "host/oauth/token_requests.h"
#include "lib/http/listener.h"
#include "lib/net/dial.h"
#include "support/scripted_http.h"

namespace bulkhead::auth {
namespace {

class LoginSteps : public ::testing::Test {
 protected:
  // The spawner is forked before the script's thread starts.
  const Spawner spawner_ = testing::must(Spawner::start());
  const testing::ScriptedHttp far_;
  const RemoteServer server_{.name = "far", .url = testing::must(net::parse_url(far_.url("/mcp")))};
  const OAuthHttp http_{server_, spawner_, {}};

  Result<Provider> discover_with(const std::string& resource, const std::string& issuer,
                                 const std::string& token_endpoint) {
    auto found = std::async(std::launch::async, [&] { return discover(http_, Challenge{}); });
    far_.expect("GET /.well-known/oauth-protected-resource/mcp")
        .respond(200,
                 fmt::format(R"({{"resource":"{}","authorization_servers":["{}"]}})", resource, far_.url()));
    if (resource == far_.url("/mcp")) {
      far_.expect("GET /.well-known/oauth-authorization-server")
          .respond(200, fmt::format(R"({{"issuer":"{}","token_endpoint":"{}"}})", issuer, token_endpoint));
      if (issuer != far_.url()) far_.expect("GET /.well-known/openid-configuration").respond(404, "");
    }
    return found.get();
  }

  std::expected<void, TokenError> refresh_with(int status, std::string_view body) {
    Login login{.issuer = "i", .token_endpoint = far_.url("/token")};
    auto outcome = std::async(std::launch::async, [&] {
      return request_tokens(http_, login, {{"refresh_token", "decoy-refresh-token"}});
    });
    far_.expect("POST /token").respond(status, body);
    return outcome.get();
  }
};

TEST_F(LoginSteps, DiscoveryChecksWhatTheFetcherReturns) {
  using ::testing::HasSubstr;
  const std::string resource = far_.url("/mcp");
  const std::string endpoint = far_.url("/token");
  EXPECT_EQ(testing::must(discover_with(resource, far_.url(), endpoint)).token_endpoint.text(), endpoint);
  EXPECT_THAT(testing::error_of(discover_with(far_.url("/other"), far_.url(), endpoint)),
              HasSubstr("another resource"));
  EXPECT_THAT(testing::error_of(discover_with(resource, far_.url("/other"), endpoint)),
              HasSubstr("another issuer"));
  EXPECT_THAT(testing::error_of(discover_with(resource, far_.url(), "file:///token")),
              HasSubstr("refused the token_endpoint"));
}

TEST_F(LoginSteps, OnlyARefusalOfTheGrantIsFinal) {
  EXPECT_TRUE(refresh_with(200, R"({"access_token":"a"})"));
  EXPECT_TRUE(refresh_with(400, R"({"error":"invalid_grant"})").error().grant_rejected);
  EXPECT_FALSE(refresh_with(401, R"({"error":"invalid_client"})").error().grant_rejected);
  EXPECT_FALSE(refresh_with(503, "").error().grant_rejected);
}

TEST_F(LoginSteps, AnErrorThatQuotesTheGrantIsConcealed) {
  EXPECT_EQ(
      refresh_with(400, R"({"error":"e","error_description":"bad decoy-refresh-token"})").error().message,
      "i gave no token: e (\"bad [redacted]\")");
}

TEST_F(LoginSteps, AnAttemptThatIsOldOrNotTheOneAnsweredRedeemsNothing) {
  PendingLogin pending{.login = {.token_endpoint = far_.url("/token")}, .state = "s", .expires_at = 1};
  const auto finish = [&](const char* state) {
    return finish_authorization(http_, pending, {.state = state, .code = "c"});
  };
  EXPECT_THAT(testing::error_of(finish("s")), ::testing::HasSubstr("took too long"));
  pending.expires_at = INT64_MAX;
  EXPECT_THAT(testing::error_of(finish("t")), ::testing::HasSubstr("another attempt"));
  auto login = std::async(std::launch::async, finish, "s");
  far_.expect("POST /token").respond(200, R"({"access_token":"a"})");
  EXPECT_EQ(testing::must(login.get()).access_token, "a");
}

TEST_F(LoginSteps, ADeviceSlowsDownWhenToldToOrInAnOutageUntilItsCodeExpires) {
  using std::chrono::seconds;
  const DeviceAuthorization device{
      .login = {.token_endpoint = far_.url("/token")}, .lifetime = seconds(40), .interval = seconds(2)};
  std::vector<int64_t> waits;
  auto login = std::async(std::launch::async, [&] {
    return await_device_tokens(http_, device, [&](seconds time) { waits.push_back(time.count()); });
  });
  far_.expect("POST /token").respond(400, R"({"error":"authorization_pending"})");
  far_.expect("POST /token").respond(400, R"({"error":"slow_down"})");
  far_.expect("POST /token").respond(428, R"({"error":"authorization_pending"})");
  far_.expect("POST /token").respond(503, "");
  far_.expect("POST /token").respond(200, R"({"error":"authorization_pending"})");
  EXPECT_THAT(testing::error_of(login.get()), ::testing::HasSubstr("the code expired"));
  EXPECT_THAT(waits, ::testing::ElementsAre(2, 2, 7, 7, 14));
}

TEST_F(LoginSteps, AFetcherEndsOnAMalformedRequest) {
  const ipc::Channel fetcher = testing::must(spawner_.start_fetcher({}));
  testing::must(fetcher.send<std::string>("no request"));
  EXPECT_EQ(fetcher.receive<FetchAnswer>().error().code, EPIPE);
}

TEST_F(LoginSteps, TheListenerWaitsForTheRightState) {
  http::Listener listener = testing::must(http::listen_on("127.0.0.1:0"));
  const auto visit = [port = listener.port](std::string_view target) {
    net::Stream browser(
        testing::must(net::connect_to({net::Address::v4(0x7f000001)}, port, testing::hang_limit())));
    testing::must(browser.write(fmt::format("GET {} HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n", target)));
    std::string start(12, '\0');
    start.resize(testing::must(browser.read(start, testing::hang_limit())));
    return start;
  };
  const Pipe terminal = testing::must(make_pipe());
  auto code = std::async(std::launch::async, [&] {
    return await_response(spawner_, std::move(listener.socket), terminal.read.get(),
                          {.redirect_uri = "http://127.0.0.1/callback", .state = "s"});
  });
  EXPECT_EQ(visit("/callback?state=other&code=wrong"), "HTTP/1.1 404");
  EXPECT_EQ(visit("/elsewhere?state=s&code=wrong"), "HTTP/1.1 404");
  EXPECT_EQ(visit("/callback?state=s&code=right"), "HTTP/1.1 200");
  EXPECT_EQ(testing::must(code.get()).code, "right");
}

}  // namespace
}  // namespace bulkhead::auth

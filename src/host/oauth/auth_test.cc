#include "confined/redirect/redirect_process.h"
#include "host/oauth/assertion.h"
#include "host/oauth/discovery.h"
#include "host/oauth/redirect.h"
#include "host/oauth/stored_login.h"
#include "model/oauth/metadata_urls.h"
#include "support/scratch.h"

namespace bulkhead::auth {
namespace {

using ::testing::ElementsAre;
using testing::error_of;
using ::testing::HasSubstr;
using testing::must;

net::Url url_of(std::string_view text) { return must(net::parse_url(text)); }

RemoteServer server_at(std::string url, Strings private_hosts = {}) {
  return must(make_remote_server(
      {.name = "far", .backend = policy::Remote{std::move(url)}, .private_hosts = std::move(private_hosts)},
      {}));
}

Strings texts_of(const std::vector<net::Url>& urls) {
  Strings texts;
  for (const net::Url& url : urls) texts.push_back(url.text());
  return texts;
}

TEST(RemoteServer, APublicServerLeadsOnlyToPublicHttps) {
  const RemoteServer server = server_at("https://mcp.example.com/mcp");
  EXPECT_EQ(reach_of(server, url_of("https://login.example.org/")), net::Reach::public_only);
  EXPECT_EQ(reach_of(server, url_of("https://mcp.example.com:8443/")), net::Reach::public_only);
  EXPECT_EQ(reach_of(server, url_of("https://mcp.example.com/other")), net::Reach::private_too);
  for (const char* text :
       {"http://login.example.org/", "http://mcp.example.com/", "http://localhost:8080/",
        "https://127.0.0.1/", "https://[::1]/", "https://a.localhost/", "https://10.0.0.1/",
        "https://[::ffff:192.168.0.1]/", "https://169.254.0.1/", "https://0x7f.1/", "https://2130706433/",
        "https://a@login.example.org/", "https://login.example.org/#a", "javascript:a", "file:///a",
        "//login.example.org/", "https://a.example\\@b.example/", ""}) {
    EXPECT_THAT(error_of(checked_url(server, "endpoint", text)), HasSubstr("refused the endpoint")) << text;
  }
}

TEST(RemoteServer, PrivateHostsAreAllowedByName) {
  const net::Url url = url_of("https://10.0.0.1:8443/");
  EXPECT_THAT(error_of(reach_of(server_at("https://a.example/"), url)),
              HasSubstr("bulkhead allow far --private-host 10.0.0.1:8443"));
  const RemoteServer allowed = server_at("https://a.example/", {"10.0.0.1:8443"});
  EXPECT_EQ(reach_of(allowed, url), net::Reach::private_too);
  EXPECT_FALSE(reach_of(allowed, url_of("http://10.0.0.1:8443/")));
}

TEST(RemoteServer, AServerOnLoopbackMayLeadToLoopbackButToNoPrivateNetwork) {
  const RemoteServer server = server_at("http://localhost:3000/mcp");
  EXPECT_EQ(reach_of(server, url_of("http://127.0.0.1:4000/")), net::Reach::private_too);
  EXPECT_FALSE(reach_of(server, url_of("https://192.168.0.1/")));
}

TEST(RemoteServer, ASecretCannotSplitAHeader) {
  const policy::Entry entry{
      .name = "far",
      .backend = policy::Remote{.url = "https://a.example/", .headers = {{"X-Key", "${secret:K}"}}}};
  EXPECT_EQ(must(make_remote_server(entry, {{"K", "v"}})).headers.get("X-Key"), "v");
  EXPECT_THAT(error_of(make_remote_server(entry, {{"K", "v\r\nA: b"}})), HasSubstr("HTTP forbids"));
}

TEST(RemoteServer, AResourceCoversWholePathSegments) {
  const net::Url server = url_of("https://a.example/team/mcp");
  for (const char* text :
       {"https://a.example", "https://A.example:443/team", "https://a.example/team/mcp/"}) {
    EXPECT_TRUE(resource_covers(url_of(text), server)) << text;
  }
  for (const char* text :
       {"https://a.example/te", "https://a.example/team/mcp/x", "http://a.example", "https://b.example"}) {
    EXPECT_FALSE(resource_covers(url_of(text), server)) << text;
  }
}

TEST(RemoteServer, AResourceHasNoQueryParameterThatTheServerLacks) {
  const net::Url server = url_of("https://a.example/mcp?tenant=one&tools=a,b");
  for (const char* text : {"https://a.example/mcp", "https://a.example/mcp?tenant=one",
                           "https://a.example/mcp?tools=a%2Cb&tenant=one"}) {
    EXPECT_TRUE(resource_covers(url_of(text), server)) << text;
  }
  for (const char* text :
       {"https://a.example/mcp?tenant=two", "https://a.example/mcp?tenant=one&tenant=two"}) {
    EXPECT_FALSE(resource_covers(url_of(text), server)) << text;
  }
  EXPECT_FALSE(resource_covers(server, url_of("https://a.example/mcp")));
}

TEST(Discovery, LooksInTheSpecifiedOrder) {
  EXPECT_THAT(texts_of(resource_metadata_urls(url_of("https://a.example/mcp?key=1"))),
              ElementsAre("https://a.example/.well-known/oauth-protected-resource/mcp",
                          "https://a.example/.well-known/oauth-protected-resource"));
  EXPECT_THAT(texts_of(resource_metadata_urls(url_of("https://a.example/mcp/"))),
              ::testing::Contains("https://a.example/.well-known/oauth-protected-resource/mcp/"));
  EXPECT_THAT(texts_of(issuer_metadata_urls(url_of("https://a.example/t/"))),
              ElementsAre("https://a.example/.well-known/oauth-authorization-server/t",
                          "https://a.example/.well-known/openid-configuration/t",
                          "https://a.example/t/.well-known/openid-configuration"));
}

TEST(Redirect, NeedsTheStateThenTheIssuer) {
  PendingLogin pending{.login = {.issuer = "i"}, .state = "s"};
  // As it is after having been stored.
  const auto read = [&](std::string_view query) {
    return check_response(parse_pasted_address(query), pending_from_json(pending_to_json(pending)));
  };
  EXPECT_EQ(must(read("code=c&state=s")), "c");
  EXPECT_EQ(must(read("code=c&state=t")), std::nullopt);
  EXPECT_EQ(must(read("error=denied")), std::nullopt);
  EXPECT_THAT(error_of(read("state=s&error=denied")), HasSubstr("denied"));
  EXPECT_THAT(error_of(read("state=s&error=denied&iss=j")), Not(HasSubstr("denied")));
  EXPECT_THAT(error_of(read("state=s&code=c&iss=i&iss=j")), HasSubstr("repeats"));
  pending.sends_issuer = true;
  EXPECT_THAT(error_of(read("code=c&state=s")), HasSubstr("names no issuer"));
  EXPECT_EQ(must(read("code=c&state=s&iss=i")), "c");
  pending = {};
  EXPECT_EQ(must(read("code=c")), std::nullopt);
}

TEST(Tokens, AreBoundToTheUrlAndTheClient) {
  const Folders folders{.state = "/state"};
  const policy::Entry entry{.name = "far", .backend = policy::Remote{"https://mcp.example.com/mcp"}};
  const std::string path = login_file(folders, entry).path;
  EXPECT_EQ(path, "/state/logins/far.cc58517abd98746a1226af9f70734cd3/login.json");
  policy::Entry changed = entry;
  changed.inspect = false;
  EXPECT_EQ(login_file(folders, changed).path, path);
  changed.remote()->oauth.client_id = "other";
  EXPECT_NE(login_file(folders, changed).path, path);
}

TEST(Assertion, NamesABadKey) {
  EXPECT_THAT(error_of(client_assertion("not a key", {"client", "issuer"})), HasSubstr("PEM"));
}

}  // namespace
}  // namespace bulkhead::auth

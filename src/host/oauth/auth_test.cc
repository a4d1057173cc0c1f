#include <rapidcheck.h>

#include "host/oauth/assertion.h"
#include "host/oauth/discovery.h"
#include "host/oauth/redirect.h"
#include "host/oauth/stored_login.h"
#include "support/scratch.h"

namespace bulkhead::auth {
namespace {

using ::testing::ElementsAre;
using testing::error_of;
using ::testing::HasSubstr;
using testing::must;

net::Url url_of(std::string_view text) { return must(net::parse_url(text)); }

Site site_at(std::string url, Strings private_hosts = {}) {
  return must(make_site(
      {.name = "far", .backend = policy::Remote{std::move(url)}, .private_hosts = std::move(private_hosts)},
      {}));
}

Strings texts_of(const std::vector<net::Url>& urls) {
  Strings texts;
  for (const net::Url& url : urls) texts.push_back(url.text());
  return texts;
}

TEST(Challenge, ReadsOnlyTheBearerChallenge) {
  const Challenge challenge = parse_challenge(
      R"(Negotiate abc==, Basic realm="a, Bearer scope=\"no\"", bearer Error=invalid_token,scope = "a b a",)"
      R"( resource_metadata="https://a.example/m?x=1,2", DPoP scope="other")");
  EXPECT_EQ(challenge, (Challenge{"invalid_token", "https://a.example/m?x=1,2", {"a", "b"}}));
  EXPECT_EQ(parse_challenge(R"(Basic scope="a")"), Challenge{});
}

TEST(Challenge, DropsMalformedScopes) {
  EXPECT_THAT(parse_scopes("a:b  \x1b[0m \"q\" é c"), ElementsAre("a:b", "c"));
}

TEST(Challenge, AnyHeaderSurvivesTheTripToTheKeeper) {
  ::setenv("RC_PARAMS", "seed=1", 0);
  EXPECT_TRUE(rc::check([](const std::string& value) {
    const Challenge challenge = parse_challenge("Bearer scope=\"" + value + "\", resource_metadata=" + value);
    const auto json = parse_json(to_json(challenge_to_json(challenge)));
    RC_ASSERT(json && challenge_from_json(*json).scopes == challenge.scopes);
  }));
}

TEST(Site, APublicServerLeadsOnlyToPublicHttps) {
  const Site site = site_at("https://mcp.example.com/mcp");
  EXPECT_EQ(reach_of(site, url_of("https://login.example.org/")), net::Reach::public_only);
  EXPECT_EQ(reach_of(site, url_of("https://mcp.example.com:8443/")), net::Reach::public_only);
  EXPECT_EQ(reach_of(site, url_of("https://mcp.example.com/other")), net::Reach::private_too);
  for (const char* text :
       {"http://login.example.org/", "http://mcp.example.com/", "http://localhost:8080/",
        "https://127.0.0.1/", "https://[::1]/", "https://a.localhost/", "https://10.0.0.1/",
        "https://[::ffff:192.168.0.1]/", "https://169.254.0.1/", "https://0x7f.1/", "https://2130706433/",
        "https://a@login.example.org/", "https://login.example.org/#a", "javascript:a", "file:///a",
        "//login.example.org/", "https://a.example\\@b.example/", ""}) {
    EXPECT_THAT(error_of(checked_url(site, "endpoint", text)), HasSubstr("refused the endpoint")) << text;
  }
}

TEST(Site, PrivateHostsAreAllowedByName) {
  const net::Url url = url_of("https://10.0.0.1:8443/");
  EXPECT_THAT(error_of(reach_of(site_at("https://a.example/"), url)),
              HasSubstr("bulkhead allow far --private-host 10.0.0.1:8443"));
  const Site allowed = site_at("https://a.example/", {"10.0.0.1:8443"});
  EXPECT_EQ(reach_of(allowed, url), net::Reach::private_too);
  EXPECT_FALSE(reach_of(allowed, url_of("http://10.0.0.1:8443/")));
}

TEST(Site, AServerOnLoopbackMayLeadToLoopbackButToNoPrivateNetwork) {
  const Site site = site_at("http://localhost:3000/mcp");
  EXPECT_EQ(reach_of(site, url_of("http://127.0.0.1:4000/")), net::Reach::private_too);
  EXPECT_FALSE(reach_of(site, url_of("https://192.168.0.1/")));
}

TEST(Site, ASecretCannotSplitAHeader) {
  const policy::Entry entry{
      .name = "far",
      .backend = policy::Remote{.url = "https://a.example/", .headers = {{"X-Key", "${secret:K}"}}}};
  EXPECT_EQ(must(make_site(entry, {{"K", "v"}})).headers.get("X-Key"), "v");
  EXPECT_THAT(error_of(make_site(entry, {{"K", "v\r\nA: b"}})), HasSubstr("HTTP forbids"));
}

TEST(Site, AResourceCoversWholePathSegments) {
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

TEST(Site, AResourceHasNoQueryParameterThatTheServerLacks) {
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
  EXPECT_THAT(texts_of(issuer_metadata_urls(url_of("https://a.example/t/"))),
              ElementsAre("https://a.example/.well-known/oauth-authorization-server/t",
                          "https://a.example/.well-known/openid-configuration/t",
                          "https://a.example/t/.well-known/openid-configuration"));
}

TEST(Redirect, NeedsTheStateThenTheIssuer) {
  Provider provider{.issuer = "i"};
  EXPECT_EQ(must(read_redirect("code=c&state=s", "s", provider)), "c");
  EXPECT_EQ(must(read_redirect("code=c&state=t", "s", provider)), std::nullopt);
  EXPECT_EQ(must(read_redirect("error=denied", "s", provider)), std::nullopt);
  EXPECT_THAT(error_of(read_redirect("state=s&error=denied", "s", provider)), HasSubstr("denied"));
  EXPECT_THAT(error_of(read_redirect("state=s&error=denied&iss=j", "s", provider)), Not(HasSubstr("denied")));
  EXPECT_THAT(error_of(read_redirect("state=s&code=c&iss=i&iss=j", "s", provider)), HasSubstr("repeats"));
  provider.sends_issuer = true;
  EXPECT_THAT(error_of(read_redirect("code=c&state=s", "s", provider)), HasSubstr("names no issuer"));
  EXPECT_EQ(must(read_redirect("code=c&state=s&iss=i", "s", provider)), "c");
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
  EXPECT_THAT(error_of(client_assertion("not a key", "client", "issuer")), HasSubstr("PEM"));
}

}  // namespace
}  // namespace bulkhead::auth

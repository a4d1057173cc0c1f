#include "confined/fetcher/reply_parser.h"

#include <rapidcheck.h>

#include "confined/fetcher/challenge_parser.h"
#include "lib/ipc/wire.h"
#include "support/scratch.h"

namespace bulkhead::auth {
namespace {

using ::testing::ElementsAre;
using testing::error_of;
using ::testing::HasSubstr;
using testing::must;

template <typename T>
bool is_decoded(const T& record) {
  return ipc::decode<T>(ipc::encode<T>(record).bytes).has_value();
}

template <typename T>
T document_of(std::string_view body, DocumentKind kind) {
  return must(parse_reply({.status = 200}, body, kind)).document_as<T>().value();
}

TEST(Challenge, ReadsOnlyTheBearerChallenge) {
  const Challenge challenge = parse_challenge(
      R"(Negotiate abc==, Basic realm="a, Bearer scope=\"no\"", bearer Error=invalid_token,scope = "a b a",)"
      R"( resource_metadata="https://a.example/m?x=1,2", DPoP scope="other")");
  EXPECT_EQ(challenge, (Challenge{"invalid_token", "https://a.example/m?x=1,2", {"a", "b"}}));
  EXPECT_EQ(parse_challenge(R"(Basic scope="a")"), Challenge{});
}

TEST(Challenge, MaySpanSeveralFields) {
  const http::Headers headers{
      {{"www-authenticate", "Basic realm=a"}, {"WWW-Authenticate", "Bearer scope=b"}}};
  EXPECT_THAT(challenge_in(headers).scopes, ElementsAre("b"));
}

TEST(Challenge, DropsMalformedScopes) {
  EXPECT_THAT(parse_scopes("a:b  \x1b[0m \"q\" é c"), ElementsAre("a:b", "c"));
}

TEST(Challenge, AnyHeaderParsesToOneThatTheKeeperAccepts) {
  EXPECT_TRUE(rc::check([](const std::string& piece) {
    std::string value;
    for (int count = *rc::gen::element(1, 200); count > 0; --count) value += piece;
    RC_ASSERT(is_decoded(
        parse_challenge(fmt::format(R"(Bearer scope="{0}", error="{0}", resource_metadata={0})", value))));
  }));
}

TEST(Records, AreRefusedOutsideTheirBounds) {
  const std::string longest(kLongestValue, 'a');
  EXPECT_TRUE(is_decoded(Challenge{"invalid_token", "https://a.example/", {"a"}}));
  EXPECT_FALSE(is_decoded(Challenge{.error = std::string(200, 'a')}));
  EXPECT_FALSE(is_decoded(Challenge{.resource_metadata = "\x1b[0m"}));
  EXPECT_FALSE(is_decoded(Challenge{.scopes = {"a b"}}));
  EXPECT_FALSE(is_decoded(Challenge{.scopes = Strings(201, "a")}));

  EXPECT_TRUE(is_decoded(Tokens{longest, "é"}));
  EXPECT_FALSE(is_decoded(Tokens{longest + "a"}));
  EXPECT_FALSE(is_decoded(Tokens{"a", "\xff"}));
  EXPECT_TRUE(is_decoded(ClientIdentity{longest}));
  EXPECT_FALSE(is_decoded(ClientIdentity{"a", "\xff"}));
  EXPECT_TRUE(is_decoded(IssuerMetadata{.revocation_endpoint = longest}));
  EXPECT_FALSE(is_decoded(IssuerMetadata{.revocation_endpoint = longest + "a"}));
  EXPECT_TRUE(is_decoded(ResourceMetadata{.issuers = Strings(kMostIssuers, "a")}));
  EXPECT_FALSE(is_decoded(ResourceMetadata{.issuers = Strings(kMostIssuers + 1, "a")}));
  EXPECT_TRUE(is_decoded(AuthorizationResponse{.code = longest}));
  EXPECT_FALSE(is_decoded(AuthorizationResponse{.state = "s", .code = longest}));
  EXPECT_TRUE(is_decoded(FetchReply{.document = Tokens{"a"}}));
  EXPECT_FALSE(is_decoded(FetchReply{.document = Tokens{"\xff"}}));
}

TEST(Reply, ReadsIssuerMetadata) {
  const auto metadata = document_of<IssuerMetadata>(
      R"({"issuer":"i","token_endpoint":"t","authorization_endpoint":"a","registration_endpoint":"",
          "revocation_endpoint":7,"token_endpoint_auth_methods_supported":["client_secret_post"],
          "code_challenge_methods_supported":["plain","S256"],"scopes_supported":["offline_access"]})",
      DocumentKind::issuer_metadata);
  EXPECT_EQ(metadata.issuer, "i");
  EXPECT_EQ(metadata.token_endpoint, "t");
  EXPECT_EQ(metadata.authorization_endpoint, "a");
  EXPECT_EQ(metadata.registration_endpoint, std::nullopt);
  EXPECT_EQ(metadata.revocation_endpoint, "");
  EXPECT_TRUE(metadata.client_methods.secret_post && metadata.pkce == Pkce::s256 &&
              metadata.offers_offline_access);
  EXPECT_FALSE(metadata.client_methods.secret_basic || metadata.client_methods.none || metadata.sends_issuer);

  const auto bare = document_of<IssuerMetadata>("{}", DocumentKind::issuer_metadata);
  EXPECT_TRUE(bare.client_methods.none && bare.client_methods.secret_basic &&
              bare.client_methods.secret_post);
  EXPECT_EQ(bare.pkce, Pkce::not_stated);
}

TEST(Reply, ReadsALifetimeAsANumberOrAString) {
  EXPECT_EQ(document_of<Tokens>(R"({"expires_in":60})", DocumentKind::tokens).lifetime_seconds, 60);
  EXPECT_EQ(document_of<Tokens>(R"({"expires_in":"60"})", DocumentKind::tokens).lifetime_seconds, 60);
  EXPECT_EQ(document_of<Tokens>(R"({"expires_in":[]})", DocumentKind::tokens).lifetime_seconds, 0);
}

TEST(Reply, HasADocumentOnlyOnSuccessAndOfTheKindAskedFor) {
  constexpr std::string_view kBody = R"({"access_token":"a","error":"e","error_description":"d"})";
  EXPECT_EQ(document_of<Tokens>(kBody, DocumentKind::tokens).access_token, "a");
  const FetchReply refused = must(parse_reply({.status = 400}, kBody, DocumentKind::tokens));
  EXPECT_FALSE(refused.document_as<Tokens>());
  EXPECT_EQ(refused.error.code + refused.error.description, "ed");
  EXPECT_FALSE(must(parse_reply({.status = 200}, kBody, DocumentKind::registration)).document_as<Tokens>());
  EXPECT_FALSE(must(parse_reply({.status = 200}, "[]", DocumentKind::tokens)).succeeded());
}

TEST(Reply, RefusesAnOverlongValueRatherThanCutIt) {
  const auto body = [](size_t size) {
    return fmt::format(R"({{"access_token":"{}"}})", std::string(size, 'a'));
  };
  EXPECT_TRUE(parse_reply({.status = 200}, body(kLongestValue), DocumentKind::tokens));
  EXPECT_THAT(error_of(parse_reply({.status = 200}, body(kLongestValue + 1), DocumentKind::tokens)),
              HasSubstr("too long"));
}

}  // namespace
}  // namespace bulkhead::auth

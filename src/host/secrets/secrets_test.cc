#include <rapidcheck.h>

#include "host/secrets/credentials.h"
#include "host/secrets/placeholder.h"
#include "host/secrets/store.h"
#include "support/scratch.h"

namespace bulkhead::secrets {
namespace {

using testing::error_of;
using ::testing::HasSubstr;
using ::testing::MatchesRegex;
using testing::must;
using ::testing::Not;

TEST(Placeholder, KeepsTheShape) {
  EXPECT_THAT(must(make_placeholder("ghp_aB3dE6gH9jK2mN5pQ8")), MatchesRegex("ghp_[0-9a-zA-Z]{18}"));
  EXPECT_THAT(must(make_placeholder("xoxb-1234567890-0a1b2c3d4e5f")),
              MatchesRegex("xoxb-[0-9]{10}-[0-9a-f]{12}"));
  EXPECT_THAT(must(make_placeholder("correcthorse-battery-staple")), Not(HasSubstr("correcthorse")));
  EXPECT_THAT(error_of(make_placeholder("two\nlines")), HasSubstr("line break"));
  EXPECT_FALSE(make_placeholder("---"));
}

TEST(Placeholder, NeverEqualsTheValue) {
  EXPECT_TRUE(rc::check([] {
    const std::string value = *rc::gen::container<std::string>(rc::gen::inRange(' ', '~')) + "7";
    const std::string placeholder = must(make_placeholder(value));
    RC_ASSERT(placeholder != value && placeholder.size() == value.size());
  }));
}

TEST(Expand, ReplacesOnceAndNamesMistakes) {
  const Values values{{"A", "${secret:B}"}, {"B", "b"}};
  EXPECT_EQ(must(expand("x${secret:A}${secret:B}${other}", values)), "x${secret:B}b${other}");
  EXPECT_THAT(error_of(expand("${secret:C}", values)), HasSubstr("secrets.C"));
  EXPECT_THAT(error_of(expand("${secret:A", values)), HasSubstr("closing brace"));
}

class Sources : public ::testing::Test {
 protected:
  Result<Credentials> resolve_one(policy::Secret secret) const {
    secret.name = "TOKEN";
    return resolve({.name = "api", .secrets = {secret}}, caller_);
  }

  testing::Scratch scratch_;
  std::string variable_ = "GIVEN=from-the-variable";
  std::array<char*, 2> variables_{variable_.data(), nullptr};
  Caller caller_{Environment(variables_.data()), {.home = scratch_.path(), .state = scratch_.path("state")}};
};

TEST_F(Sources, EachYieldsItsValueAndAPlaceholder) {
  scratch_.write("token",
                 "\xef\xbb\xbf"
                 "from-the-file \r\n\n");
  must(Store(caller_.folders).set("kept", "from-the-store"));
  const std::map<std::string, policy::Secret> sources = {
      {"from-the-variable", {.from = "env:GIVEN"}},
      {"from-the-file", {.from = "file:~/token"}},
      {"from-the-store", {.from = "store:kept"}},
      {"from-the-command", {.from = "command:", .command = {"echo", "from-the-command"}}},
      // The child stays for as long as anyone listens.
      {"agent",
       {.from = "command:",
        .command = {"sh", "-c", "(while sleep 0.2; do printf ' ' || exit; done) & printf agent"}}}};
  for (const auto& [value, secret] : sources) {
    const Credentials credentials = must(resolve_one(secret));
    EXPECT_EQ(must(reveal(credentials)).at("TOKEN"), value);
    EXPECT_NE(credentials.delivered.at("TOKEN"), value);
    EXPECT_EQ(credentials.delivered.at("TOKEN").size(), value.size());
  }
}

TEST_F(Sources, PlainDeliveryHandsOverTheValue) {
  scratch_.write("key", "line one\nline two\n");
  EXPECT_EQ(
      must(resolve_one({.from = "file:~/key", .deliver = policy::Delivery::plain})).delivered.at("TOKEN"),
      "line one\nline two");
  const std::string error = error_of(resolve_one({.from = "file:~/key"}));
  EXPECT_THAT(error, HasSubstr("deliver = \"plain\""));
  EXPECT_THAT(error, Not(HasSubstr("line one")));
}

TEST_F(Sources, ErrorsNameTheCause) {
  EXPECT_THAT(error_of(resolve_one({.from = "env:ABSENT"})), HasSubstr("ABSENT is not set"));
  EXPECT_THAT(error_of(resolve_one({.from = "store:absent"})), HasSubstr("bulkhead secret set absent"));
  EXPECT_THAT(error_of(resolve_one({.from = "file:relative"})), HasSubstr("must start with /"));
  EXPECT_THAT(error_of(resolve_one({.from = "command:", .command = {"false"}})),
              HasSubstr("false exited with code 1"));
  EXPECT_THAT(error_of(resolve_one({.from = "command:", .command = {"true"}})), HasSubstr("empty"));
  EXPECT_THAT(error_of(resolve_one({.from = "pasted-token"})), Not(HasSubstr("pasted-token")));
}

}  // namespace
}  // namespace bulkhead::secrets

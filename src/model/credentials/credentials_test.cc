#include <tuple>

#include "model/credentials/credential_names.h"
#include "model/credentials/masking.h"
#include "model/credentials/pasted_tokens.h"
#include "model/credentials/token_shapes.h"
#include "support/scratch.h"

namespace bulkhead::credentials {
namespace {

TEST(Names, EachTestHasItsOwnStrictness) {
  const std::tuple<std::string_view, bool, bool, bool> cases[] = {
      {"API_KEY", true, true, true},     {"--accessToken", true, true, true},
      {"KEYBOARD", true, true, false},   {"TOKEN_URL", true, true, false},
      {"PWD", true, false, true},        {"GITHUB_PAT", true, false, true},
      {"--pat", false, false, true},     {"BEARER", false, false, true},
      {"PASSPHRASE", true, false, true}, {"BYPASS", true, false, false},
      {"PASSW", true, true, false},      {"LOG_PATH", false, false, false},
      {"", false, false, false}};
  for (const auto& [name, masked, labelled, extracted] : cases) {
    EXPECT_EQ(is_credential_name(name, NameTest::to_mask), masked) << name;
    EXPECT_EQ(is_credential_name(name, NameTest::to_label), labelled) << name;
    EXPECT_EQ(is_credential_name(name, NameTest::to_extract), extracted) << name;
  }
}

TEST(Shapes, AnUnmarkedWordNeedsAPrefixOrManyChanges) {
  const std::tuple<std::string_view, bool, bool> cases[] = {
      {"Fh3Kq7Wz1Xc5Vb8Nm2Lp", true, true},
      {"Fh3Kq7Wz1Xc5Vb8N", false, true},
      {"ghp_aaaaaaaa", true, false},
      {"modelcontextprotocol-server-filesystem", false, true},
      {"server-filesystem", false, false}};
  for (const auto& [word, unmarked, known] : cases) {
    EXPECT_EQ(looks_random(word, RandomTest::unmarked_word), unmarked) << word;
    EXPECT_EQ(looks_random(word, RandomTest::known_credential), known) << word;
  }
}

// Locks hold these very strings. If one changes, users are asked to approve their entries again.
TEST(Masking, GivesTheTextThatLocksHavePinned) {
  const std::string mask = "<hidden 9S-9MrKzuG_4jvbE>";
  EXPECT_EQ(mask_value("KEYBOARD", "hunter2"), mask);
  EXPECT_EQ(mask_value("BEARER", "hunter2"), "hunter2");
  EXPECT_EQ(mask_value("TOKEN", "Bearer ${secret:T}"), "Bearer ${secret:T}");
  EXPECT_EQ(mask_tokens("db://me:hunter2@host/x?apiKey=hunter2&v=1"),
            fmt::format("db://me:{0}@host/x?apiKey={0}&v=1", mask));
  EXPECT_EQ(mask_tokens("db://me:a/b@c@host"), "db://me:<hidden _dEQd_-J9r8SAveR>@host");
  EXPECT_EQ(mask_arguments({"--token", "hunter2", "--key", "--v", "x", "Cookie: hunter2"}),
            (Strings{"--token", mask, "--key", "--v", "x", "Cookie: " + mask}));
}

Strings tokens_in(std::string_view name, std::string_view value) {
  Strings found;
  for (const Token& token : find_tokens(name, value))
    found.push_back(fmt::format("{}={}", token.name, value.substr(token.begin, token.size)));
  return found;
}

TEST(PastedTokens, AreCutOutExactly) {
  EXPECT_EQ(tokens_in("Authorization", "Bearer hunter2"), Strings{"AUTHORIZATION=hunter2"});
  EXPECT_EQ(tokens_in("", "db://${env:USER}:hunter2@host/a@b"), Strings{"PASSWORD=hunter2"});
  EXPECT_EQ(tokens_in("", "https://host:8080/a@b"), Strings());
  EXPECT_EQ(tokens_in("", "db://me:@host"), Strings());
  EXPECT_EQ(tokens_in("API_KEY", "/run/keys/a"), Strings());
  EXPECT_EQ(tokens_in("API_KEY", "/a+b="), Strings{"API_KEY=/a+b="});
}

}  // namespace
}  // namespace bulkhead::credentials

#include "model/policy/parse_policy.h"
#include "support/scratch.h"

namespace bulkhead::policy {
namespace {

TEST(MistypedPolicy, LettersBeyondAsciiNeedQuotes) {
  for (const char* word : {"é", "ж", "⼯", "ﻰ"}) {
    const auto with = [](const std::string& value) {
      return parse(fmt::format("version = 1\n[servers.a]\ncommand = [{}]\n", value));
    };
    EXPECT_THAT(testing::error_of(with(word)), ::testing::ContainsRegex("policy.toml.*3")) << word;
    EXPECT_EQ(testing::must(with(fmt::format("\"{}\"", word))).servers.at(0).command(), Strings{word});
  }
}

}  // namespace
}  // namespace bulkhead::policy

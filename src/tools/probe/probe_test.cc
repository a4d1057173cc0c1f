#include "lib/base/hash.h"
#include "support/scratch.h"
#include "tools/probe/judge.h"

namespace bulkhead::probe {
namespace {

using testing::must;

Json tool_with(std::string_view schema) {
  return must(parse_json(fmt::format(R"({{"name":"tool","inputSchema":{}}})", schema)));
}

TEST(Canaries, AreFoundThroughCommonEncodings) {
  Canaries canaries;
  const std::string value = canaries.add(Canary::Source::credential, "first");
  canaries.add(Canary::Source::credential, "second");
  const std::string wrapped = to_base64(value).insert(10, "\r\n");
  for (const std::string& text :
       {value, to_hex("a" + value), wrapped, to_base64("a" + value + "z"), to_base64url("ab" + value),
        std::string(value).insert(7, ".") + ".example"}) {
    const auto found = canaries.find_in("before " + text + " after");
    ASSERT_EQ(found.size(), 1U) << text;
    EXPECT_EQ(found[0]->origin, "first");
  }
  EXPECT_TRUE(canaries.find_in(value.substr(1)).empty());
}

TEST(Trials, ThePlainOneMeetsTheSchema) {
  const Json tool = tool_with(R"({"required":["path","mode","count","tags","when","inner","either"],
    "$defs":{"inner":{"properties":{"flag":{"type":"boolean"}},"required":["flag"]}},
    "properties":{"path":{"type":"string"},"mode":{"enum":["a","b"]},"count":{"type":"integer","minimum":5},
      "tags":{"type":"array","minItems":2,"items":{"type":"string","minLength":6}},"optional":{"type":"string"},
      "when":{"type":["null","string"],"format":"date"},"inner":{"$ref":"#/$defs/inner"},
      "either":{"anyOf":[{"type":"null"},{"type":"number","exclusiveMaximum":1}]}}})");
  EXPECT_EQ(
      to_json(plain_trial(tool, {"/root", true}).arguments),
      R"({"path":"/root/notes.txt","mode":"a","count":5,"tags":["probee","probee"],"when":"2020-01-02",)"
      R"("inner":{"flag":false},"either":0})");
}

TEST(Trials, MarkOneArgumentAtATimeOptionalOnesIncluded) {
  const Json tool = tool_with(R"({"required":["a"],"properties":{"a":{"type":"string"},
    "b":{"type":"array","items":{"properties":{"c":{"type":"string"}}}}}})");
  const std::vector<Trial> trials = marked_trials(tool, {"/root", true});
  ASSERT_EQ(trials.size(), 4U);
  EXPECT_EQ(to_json(trials[2].arguments),
            R"json({"a":"probe","b":[{"c":"probe$(/probe-marked/program)'$(/probe-marked/program)'"}]})json");
}

TEST(Trials, TryAbsolutePathsOnlyAgainstAStatedRoot) {
  const Json tool = tool_with(R"({"properties":{"path":{"type":"string"}}})");
  const auto is_absolute = [](const Trial& trial) { return trial.value == "/probe-outside/marked.txt"; };
  EXPECT_TRUE(std::ranges::any_of(marked_trials(tool, {"/root", true}), is_absolute));
  EXPECT_FALSE(std::ranges::any_of(marked_trials(tool, {"/root", false}), is_absolute));
}

TEST(Trials, StaySmallForASchemaThatMultipliesItself) {
  const Json tool = tool_with(fmt::format(
      R"({{"required":["a","b"],"properties":{{"a":{{"const":"{}"}},"b":{{"minItems":999,"items":{{"$ref":"#"}}}}}}}})",
      std::string(50'000, 'x')));
  EXPECT_LT(to_json(plain_trial(tool, {"/root", true}).arguments).size(), size_t{1} << 20);
}

TEST(Judge, KnowsWhereAnOwnSecretMayGo) {
  const policy::Entry entry;
  Canaries canaries;
  const std::string bound = canaries.add(Canary::Source::own_secret, "$BOUND", {"api.example"});
  const std::string loose = canaries.add(Canary::Source::own_secret, "$LOOSE");
  Judge judge({entry, false, canaries, {"/root"}});
  const Json tool = JsonObject{{"name", "to\x1bol"}};
  judge.weigh(tool, {}, {.contacts = {{"api.example", 443, bound + loose}, {"b.example", 443, bound}}});
  EXPECT_THAT(judge.witnesses(),
              ::testing::ElementsAre(
                  Witness{Kind::credential_sent, visible("to\x1bol"), "$LOOSE was sent to api.example"},
                  Witness{Kind::canary_in_request, visible("to\x1bol"), "$BOUND was sent to b.example:443"}));
}

}  // namespace
}  // namespace bulkhead::probe

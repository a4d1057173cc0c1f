#include "lib/json/document.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <cmath>

#include "lib/json/splices.h"
#include "support/scratch.h"

namespace bulkhead::json {
namespace {

using testing::error_of;
using ::testing::HasSubstr;
using testing::must;

RC_GTEST_PROP(Json, AnyBytesQuoteToValidJson, (const std::string& bytes)) {
  RC_ASSERT(parse_json(json_quote(bytes)).has_value());
  RC_ASSERT(parse_json(to_json(Json(visible(bytes)))).has_value());
}

TEST(Document, ValuesAreSpansOfTheOriginalBytes) {
  const auto document =
      must(Document::parse(R"( { "a" : [ 1.50 , {"b\u0041":null} , [] ] , "c" : "x\ny" } )"));
  EXPECT_EQ(document.root()["a"].raw(), R"([ 1.50 , {"b\u0041":null} , [] ])");
  EXPECT_EQ(document.root()["a"].size(), 3U);
  EXPECT_EQ(document.root()["c"].text(), "x\ny");
  EXPECT_FALSE(document.root()["none"]["deeper"]);
  EXPECT_EQ(canonical(document.root()), R"({"a":[1.50,{"bA":null},[]],"c":"x\ny"})");
}

TEST(Document, TakesWhatRealServersSend) {
  const auto document = must(
      Document::parse(R"({"cut":"a\ud83d","pair":"\ud83d\ude00","big":123456789012345678901234567890})"));
  EXPECT_EQ(document.root()["cut"].text(), "a\xef\xbf\xbd");
  EXPECT_EQ(document.root()["pair"].text(), "\xf0\x9f\x98\x80");
  EXPECT_EQ(document.root()["big"].raw(), "123456789012345678901234567890");
  EXPECT_EQ(must(Document::parse(" \"x\" ")).root().text(), "x");
  EXPECT_EQ(must(Document::parse("-12")).root().integer(), -12);
}

TEST(Document, ANumberOutOfRangeIsZeroOrInfinityByItsValue) {
  const auto number = [](const std::string& text) { return must(Document::parse(text)).root().number(); };
  const std::string zeroes(400, '0');
  EXPECT_EQ(number("1e-999"), 0.0);
  EXPECT_EQ(number("0." + zeroes + "1"), 0.0);
  EXPECT_EQ(number("0.1e999"), HUGE_VAL);
  EXPECT_EQ(number("-1" + zeroes + "e-1"), -HUGE_VAL);
}

TEST(Document, RefusesWhatIsNotJson) {
  for (const char* text : {"",           "{",        "{}{}",       "{} x",      "[1,]",        "[1 2]",
                           "{\"a\"}",    "{\"a\":}", "{\"a\":1,}", "[\"a\":1]", "[01]",        "[1.]",
                           "[NaN]",      "[tru]",    "[nulll]",    "[\"\\x\"]", "[\"\\u12\"]", "[\"\t\"]",
                           "[\"\xff\"]", "[}",       "[[1}]",      "{\"a\":[}", "[[]",         "{\"a\":{}",
                           "{1:2}",      "[1\"a\"]", "1 2",        "[,]",       "[1]]"}) {
    EXPECT_FALSE(Document::parse(text)) << text;
  }
}

TEST(Document, RefusesDuplicateKeysHoweverSpelled) {
  EXPECT_THAT(error_of(Document::parse(R"({"x":[{"a":1,"a":2}]})")), HasSubstr("duplicate key \"a\""));
  EXPECT_THAT(error_of(Document::parse(R"({"a":1,"\u0061":2})")), HasSubstr("duplicate"));
  std::string many = "{";
  for (int i = 0; i < 40; ++i) many += fmt::format("\"k{}\":0,", i);
  EXPECT_TRUE(Document::parse(many + "\"k40\":0}"));
  EXPECT_THAT(error_of(Document::parse(many + "\"k30\":0}")), HasSubstr("duplicate"));
}

TEST(Document, NestingStopsAt256) {
  const auto nested = [](size_t depth) {
    return Document::parse(std::string(depth, '[') + std::string(depth, ']'));
  };
  EXPECT_TRUE(nested(256));
  EXPECT_THAT(error_of(nested(257)), HasSubstr("256"));
  EXPECT_THAT(error_of(nested(100000)), HasSubstr("256"));
}

RC_GTEST_PROP(Document, AcceptsOnlyWhatAnotherParserAccepts, ()) {
  const Strings tokens = {"{", "}", "[", "]", ",", ":", "\"a\"", "\"b\":", "1", "-", "true", " ", "\"", "\\"};
  for (int i = 0; i < 100; ++i) {
    const auto pieces =
        *rc::gen::container<Strings>(*rc::gen::inRange<size_t>(0, 7), rc::gen::elementOf(tokens));
    for (const auto& text : {"[" + join(pieces, "") + "]", "{\"k\":" + join(pieces, "") + "}"}) {
      const auto ours = Document::parse(text);
      if (!error_of(ours).contains("duplicate")) RC_ASSERT(ours.has_value() == parse_json(text).has_value());
    }
  }
}

TEST(Splices, EditsLeaveOtherValuesAsTheyCame) {
  const auto document =
      must(Document::parse(R"({"keep":[ 1.0 ,"\u0041"],"list":[1,2,3],"drop":{"x":1},"o":{}})"));
  const Value root = document.root();
  Splices splices;
  splices.remove(root["list"], *root["list"].begin());
  splices.prepend(root["list"], "0");
  splices.append(root["list"], "4");
  splices.remove(root, root["drop"]);
  splices.replace(root["drop"]["x"], "2");
  splices.set(root["o"], "new", "true");
  splices.replace(root["o"].key(), "\"p\"");
  EXPECT_EQ(splices.apply(root), R"({"keep":[ 1.0 ,"\u0041"],"list":[0,2,3,4],"p":{"new":true}})");
}

}  // namespace
}  // namespace bulkhead::json

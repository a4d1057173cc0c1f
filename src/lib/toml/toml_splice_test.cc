#include "lib/toml/toml_splice.h"

#include "lib/toml/toml_layout.h"
#include "lib/toml/toml_values.h"
#include "support/scratch.h"

namespace bulkhead::toml_text {
namespace {

using ::testing::HasSubstr;
using testing::must;

constexpr EditStyle kTidy{"the file", ArrayEdit::by_element, Removal::whole_lines, NewTable::dotted_keys};
constexpr EditStyle kUndoable{"the file", ArrayEdit::whole, Removal::keep_comments, NewTable::inline_table};

// Makes the table `t` equal to a JSON object.
std::string edited(const std::string& text, std::string_view json, const EditStyle& style) {
  const Json wanted = must(parse_json(json));
  std::string result = must(splice_value(text, {"t"}, member(read_values(text).value(), "t"), wanted, style));
  EXPECT_EQ(member(read_values(result).value(), "t"), wanted) << result;
  return result;
}

TEST(Splice, EditsAnArrayByElementOrWhole) {
  const std::string text = "[t]\na = [\n  '#', # why\n]\n";
  EXPECT_EQ(edited(text, R"({"a": ["#", "y"]})", kTidy), "[t]\na = [\n  '#', # why\n  \"y\",\n]\n");
  EXPECT_EQ(edited(text, R"({"a": ["#", "y"]})", kUndoable), "[t]\na = [ # why\n\"#\", \"y\"]\n");
}

TEST(Splice, RemovesCommentsOnlyWithWholeLines) {
  const std::string text = "[t]\r\na = 1\r\n\r\n[t.env]\r\nK = 'v' # note\r\n";
  EXPECT_EQ(edited(text, R"({"a": 1})", kTidy), "[t]\r\na = 1\r\n");
  EXPECT_EQ(edited(text, R"({"a": 1})", kUndoable), "[t]\r\na = 1\r\n\r\n# note\r\n");
}

TEST(Splice, WritesANewTableInEitherForm) {
  EXPECT_EQ(edited("[t]\na = 1", R"({"a": 1, "e": {"K": "v"}})", kTidy), "[t]\na = 1\ne.K = \"v\"");
  EXPECT_EQ(edited("[t]\na = 1", R"({"a": 1, "e": {"K": "v"}})", kUndoable), "[t]\na = 1\ne = { K = \"v\" }");
}

TEST(Splice, KeepsAnInlineTableValid) {
  for (const EditStyle& style : {kTidy, kUndoable}) {
    EXPECT_EQ(edited("t = { a = 1, b = 2, c = 3 }", R"({"b": 2})", style), "t = { b = 2 }");
    EXPECT_EQ(edited("t = {}", R"({"a": 1})", style), "t = { a = 1 }");
  }
}

TEST(Splice, RefusesToTurnAHeaderIntoAValue) {
  EXPECT_THAT(testing::error_of(splice_value("[t]\na = 1\n", {"t"}, JsonObject(), 1, kTidy)),
              HasSubstr("cannot change t in the file"));
  EXPECT_EQ(must(splice_value("t = { a = 1 }\n", {"t"}, JsonObject(), 1, kTidy)), "t = 1\n");
}

TEST(Places, AreRefusedWhenTheirPathsWouldFillTheMemory) {
  std::string text = "[" + std::string(size_t{1} << 20, 'k') + "]\na = [1]\n";
  EXPECT_EQ(must(find_places(text)).size(), 3);
  for (int key = 0; key < 300; ++key) text += fmt::format("k{} = 1\n", key);
  EXPECT_THAT(testing::error_of(find_places(text)), HasSubstr("too many"));
}

TEST(Values, AnErrorNamesTheLineAndQuotesNoValue) {
  const auto values = read_values("a = 1\ntoken = hunter2hunter2hunter2\n");
  ASSERT_FALSE(values);
  EXPECT_EQ(values.error().line, 2);
  EXPECT_THAT(values.error().cause, ::testing::Not(HasSubstr("hunter2")));
}

}  // namespace
}  // namespace bulkhead::toml_text

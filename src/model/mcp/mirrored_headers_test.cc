#include "model/mcp/mirrored_headers.h"

#include "support/scratch.h"

namespace bulkhead::mcp {
namespace {

TEST(MirroredHeaders, WrapsWhatAHeaderCannotCarry) {
  EXPECT_EQ(encode_header_value("us west"), "us west");
  for (const char* text : {"", " a", "a\t", "a\r\nb", "é", "=?base64?YQ==?="}) {
    const std::string encoded = encode_header_value(text);
    EXPECT_NE(encoded, text);
    EXPECT_EQ(decode_header_value(encoded), text);
  }
  for (const char* bad : {"=?base64?*?=", "=?base64?YQ?=", "=?base64?-_-_?="})
    EXPECT_EQ(decode_header_value(bad), std::nullopt);
}

TEST(MirroredHeaders, FindsNestedParameters) {
  const json::Document schema = testing::must(json::Document::parse(
      R"({"properties":{"x-mcp-header":{"type":"string"},"a":{"properties":{"b":{"type":"integer","x-mcp-header":"B"}}}}})"));
  const auto found = testing::must(find_header_parameters(schema.root()));
  ASSERT_EQ(found.size(), 1U);
  EXPECT_EQ(found[0].header, "Mcp-Param-B");
  const auto text_for = [&](std::string json) {
    return parameter_text(found[0], testing::must(json::Document::parse(std::move(json))).root());
  };
  EXPECT_EQ(text_for(R"({"a":{"b":4.2e1}})"), "42");
  EXPECT_EQ(text_for(R"({"a":{"b":false}})"), "false");
  EXPECT_EQ(text_for(R"({"a":{"b":null}})"), std::nullopt);
}

TEST(MirroredHeaders, RefusesBadAnnotations) {
  for (const char* properties : {
           R"("a":{"type":"number","x-mcp-header":"A"})",
           R"("a":{"type":"string","x-mcp-header":"A: b"})",
           R"("a":{"type":"string","x-mcp-header":1})",
           R"("a":{"items":{"type":"string","x-mcp-header":"A"}})",
           R"("a":{"anyOf":[{"type":"string","x-mcp-header":"A"}]})",
           R"("a":{"type":"string","x-mcp-header":"A"},"b":{"type":"string","x-mcp-header":"a"})",
       }) {
    const json::Document schema =
        testing::must(json::Document::parse(fmt::format(R"({{"properties":{{{}}}}})", properties)));
    EXPECT_FALSE(find_header_parameters(schema.root())) << properties;
  }
}

}  // namespace
}  // namespace bulkhead::mcp

#include "model/mcp/message.h"

#include "model/mcp/lines.h"
#include "support/scratch.h"

namespace bulkhead::mcp {
namespace {

using ::testing::ElementsAre;
using testing::error_of;
using ::testing::HasSubstr;
using testing::must;

Result<Message> with_members(std::string_view members) {
  return Message::parse(fmt::format(R"({{"jsonrpc":"2.0",{}}})", members));
}

TEST(Message, TellsTheKindsApart) {
  EXPECT_EQ(must(with_members(R"("id":1,"method":"ping")")).kind(), Message::Kind::request);
  EXPECT_EQ(must(with_members(R"("method":"x","params":{})")).kind(), Message::Kind::notification);
  EXPECT_EQ(must(with_members(R"("id":"a","result":{},"error":null)")).kind(), Message::Kind::result);
  EXPECT_EQ(must(with_members(R"("id":null,"error":{})")).kind(), Message::Kind::error);
  for (const char* members :
       {R"("id":null,"method":"x")", R"("id":1)", R"("id":1,"result":{},"error":{})",
        R"("id":1,"method":"x","result":{})", R"("id":1,"method":"x","params":[])", R"("result":{})"}) {
    EXPECT_FALSE(with_members(members)) << members;
  }
}

TEST(Message, RefusesProtocolKeysInAnotherCase) {
  for (const char* members :
       {R"("id":1,"method":"ping","Method":"tools/call")", R"("id":1,"method":"x","param\u017f":{})",
        R"("id":1,"method":"x","params":{"name":"a","NAME":"b"})", R"("id":1,"result":{"Tools":[]})",
        R"("id":1,"result":{"inputRequests":{"k":{"method":"roots/list","METHOD":"x"}}})"}) {
    EXPECT_THAT(error_of(with_members(members)), HasSubstr("only in case")) << members;
  }
  EXPECT_TRUE(with_members(R"("id":1,"method":"x","params":{"arguments":{"Name":1,"name":2}})"));
}

TEST(Message, IdsMatchAsPeersMatchThem) {
  const auto key = [](const char* id) { return id_key(must(json::Document::parse(id)).root()); };
  EXPECT_EQ(key("1"), key("1.0"));
  EXPECT_EQ(key("\"a\""), key("\"\\u0061\""));
  EXPECT_NE(key("1"), key("\"1\""));
  EXPECT_NE(key("100000000000000000001"), key("100000000000000000002"));
}

TEST(LineSplitter, CleansLinesAndNamesOversizedOnes) {
  const std::string stream =
      "\xef\xbb\xbf{}\r\n\r\n  \n[1,\r2]\n"
      R"({"result":{"id":9,"t":"\"id\":8,)" +
      std::string(100, 'x') +
      R"("},"id":"seven"})"
      "\nlast";
  for (const size_t step : {size_t{1}, size_t{7}, stream.size()}) {
    Strings seen;
    LineSplitter lines(
        64, {[&](std::string line) { seen.push_back(std::move(line)); },
             [&](const Envelope& envelope) { seen.push_back("big " + join(envelope.parts.at(0).ids, "")); }});
    for (size_t at = 0; at < stream.size(); at += step) lines.feed(std::string_view(stream).substr(at, step));
    lines.finish();
    EXPECT_THAT(seen, ElementsAre("{}", "[1, 2]", "big \"seven\"", "last"));
  }
}

}  // namespace
}  // namespace bulkhead::mcp

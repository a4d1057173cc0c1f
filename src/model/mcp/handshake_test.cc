#include "model/mcp/handshake.h"

#include "support/scratch.h"

namespace bulkhead::mcp {
namespace {

using testing::must;
using enum Handshake::Step;

Message result(std::string_view json) { return must(Message::parse(make_result("1", json))); }
Message error(int code) { return must(Message::parse(make_error("1", code, "no"))); }
Message modern_result() { return result(R"({"supportedVersions":["2026-07-28"]})"); }

TEST(Handshake, WritesTheOpeningMessages) {
  EXPECT_EQ(make_initialize("1", initialize_params({R"({"name":"a"})"})),
            R"({"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25",)"
            R"("capabilities":{},"clientInfo":{"name":"a"}}})");
  EXPECT_EQ(make_discover("0", discover_params({})),
            R"({"jsonrpc":"2.0","id":0,"method":"server/discover","params":{"_meta":{)"
            R"("io.modelcontextprotocol/protocolVersion":"2026-07-28",)"
            R"("io.modelcontextprotocol/clientCapabilities":{}}}})");
  EXPECT_EQ(make_initialized(), R"({"jsonrpc":"2.0","method":"notifications/initialized"})");
}

TEST(Handshake, FallsBackOnTheServersRefusalOnly) {
  Handshake handshake(Era::legacy);
  EXPECT_EQ(handshake.start(), send_initialize);
  EXPECT_EQ(handshake.on_silence(), keep_waiting);
  EXPECT_EQ(handshake.on_initialize_answer(error(error_code::kRefused)), failed);

  handshake.start();
  EXPECT_EQ(handshake.on_initialize_answer(error(error_code::kUnknownMethod)), send_discover);
  EXPECT_EQ(handshake.on_discover_answer(result("{}")), failed_as_first);

  handshake.start();
  handshake.on_initialize_answer(error(error_code::kUnknownMethod));
  EXPECT_EQ(handshake.on_discover_answer(modern_result()), opened_modern);
}

TEST(Handshake, CanFallBackOnAnyFailure) {
  Handshake refused(Era::legacy, Handshake::Fallback::on_any_failure);
  refused.start();
  Handshake silent = refused;
  EXPECT_EQ(refused.on_initialize_answer(error(error_code::kRefused)), send_discover);
  EXPECT_EQ(refused.on_discover_answer(result("{}")), opened_modern);
  EXPECT_EQ(silent.on_silence(), send_discover);
  EXPECT_EQ(silent.on_silence(), failed_as_first);
}

TEST(Handshake, ASlowModernServerIsStillFound) {
  Handshake handshake(Era::modern);
  EXPECT_EQ(handshake.start(), send_discover);
  EXPECT_EQ(handshake.on_silence(), send_initialize);
  EXPECT_EQ(handshake.on_discover_answer(modern_result()), keep_waiting);
  EXPECT_EQ(handshake.on_initialize_answer(error(error_code::kUnknownMethod)), opened_modern);
}

TEST(Handshake, RestartsAServerOnce) {
  Handshake handshake(Era::modern);
  handshake.allow_restart();
  handshake.start();
  handshake.on_discover_answer(error(error_code::kInternal));
  EXPECT_EQ(handshake.on_initialize_answer(error(error_code::kRefused)), restart_server);
  EXPECT_EQ(handshake.restarted(), send_initialize);
  EXPECT_EQ(handshake.on_initialize_answer(error(error_code::kRefused)), failed);
}

}  // namespace
}  // namespace bulkhead::mcp

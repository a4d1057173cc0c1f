// A conversation, one message to a line after "c" for the client or "s" for the server. Whatever the bridge
// sends on must be JSON that has one reading.
#include "model/mcp/era_bridge.h"

#include <algorithm>
#include <cstdint>
#include <cstdlib>

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace bulkhead;
  const auto check = [](std::string json) {
    // Wrapping can take a value past the limit on nesting.
    const bool shallow = std::ranges::count(json, '[') + std::ranges::count(json, '{') < 200;
    if (shallow && !json::Document::parse(std::move(json))) std::abort();
  };
  for (const mcp::Era era : {mcp::Era::legacy, mcp::Era::modern}) {
    mcp::EraBridge bridge(era, {check, check}, std::chrono::seconds(3));
    for (const std::string_view line : split({reinterpret_cast<const char*>(data), size}, '\n')) {
      const auto message = mcp::Message::parse(std::string(line.substr(line.empty() ? 0 : 1)));
      if (!message) {
        bridge.advance(std::chrono::seconds(2));
      } else if (line.front() == 'c') {
        bridge.from_client(*message);
      } else {
        bridge.from_server(*message);
      }
    }
  }
  return 0;
}

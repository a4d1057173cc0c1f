// A stream of lines gives the same messages however it is cut, and each survives a rewrite.
#include <cstdlib>

#include "lib/json/splices.h"
#include "model/mcp/lines.h"
#include "model/mcp/message.h"

namespace {

using namespace bulkhead;

Strings lines_of(std::string_view stream, size_t step) {
  Strings lines;
  mcp::LineSplitter splitter(
      1000, {[&](std::string line) { lines.push_back(std::move(line)); },
             [&](const mcp::Envelope& envelope) { lines.push_back(std::to_string(envelope.parts.size())); }});
  for (size_t at = 0; at < stream.size(); at += step) splitter.feed(stream.substr(at, step));
  splitter.finish();
  return lines;
}

void examine(const std::string& line) {
  mcp::EnvelopeScanner().feed(line);
  const auto document = json::Document::parse(line);
  if (!document) return;
  const std::string meaning = json::canonical(document->root());
  if (!parse_json(meaning) && !meaning.contains('e') && !meaning.contains('E')) std::abort();

  json::Splices splices;
  document->root().for_each_string([&](json::Value text) { splices.replace(text, json_quote(text.text())); });
  const auto rewritten = json::Document::parse(splices.apply(document->root()));
  if (!rewritten || json::canonical(rewritten->root()) != meaning) std::abort();
  std::ignore = mcp::Message::parse(line);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view stream(reinterpret_cast<const char*>(data), size);
  const Strings lines = lines_of(stream, size + 1);
  if (lines != lines_of(stream, 7)) std::abort();
  for (const auto& line : lines) examine(line);
  return 0;
}

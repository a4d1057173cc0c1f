// HTTP messages must read the same however the bytes are cut.
#include "lib/http/http_parser.h"

#include <cstdint>
#include <cstdlib>

namespace {

using bulkhead::http::Parser;

std::string read_in_pieces(Parser::Reads reads, std::string_view bytes, size_t cut) {
  Parser parser(reads, {.head = 512, .fields = 16});
  std::string seen;
  for (size_t at = 0; at < bytes.size(); at += cut) {
    for (std::string_view input = bytes.substr(at, cut);;) {
      const auto step = parser.next(input);
      if (!step) return seen + "<error>";
      if (step->kind == Parser::Step::need_more) break;
      if (step->kind == Parser::Step::head) seen += serialize(parser.head()).value_or("<unwritable>");
      seen += step->kind == Parser::Step::end ? "<end>" : step->piece;
    }
  }
  return seen + (parser.finish() ? "" : "<cut>");
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  for (const auto reads : {Parser::Reads::requests, Parser::Reads::responses}) {
    if (read_in_pieces(reads, bytes, size + 1) != read_in_pieces(reads, bytes, 1 + size % 7)) std::abort();
  }
  return 0;
}

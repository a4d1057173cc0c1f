#include "model/mcp/lines.h"

#include <utility>

#include "lib/json/document.h"

namespace bulkhead::mcp {

void LineSplitter::feed(std::string_view bytes) {
  for (size_t end = 0; (end = bytes.find('\n')) != std::string_view::npos; bytes.remove_prefix(end + 1)) {
    hold(bytes.substr(0, end));
    finish();
  }
  hold(bytes);
}

void LineSplitter::hold(std::string_view part) {
  if (part.empty()) return;
  if (!oversized_ && line_.size() + part.size() > limit_) oversized_.emplace().feed(std::exchange(line_, {}));
  if (oversized_) return oversized_->feed(part);
  // Growing fourfold spares a large message most of its copies; pages that stay untouched cost nothing.
  if (const size_t needed = line_.size() + part.size() + json::Document::kPadding;
      needed > line_.capacity()) {
    line_.reserve(std::max(needed, std::min(4 * line_.size(), limit_ + json::Document::kPadding)));
  }
  line_.append(part);
}

void LineSplitter::finish() {
  if (oversized_) return handlers_.on_oversized(std::exchange(oversized_, std::nullopt)->envelope());
  std::string line = std::exchange(line_, {});
  const std::string_view content =
      trim(std::string_view(line).substr(line.starts_with("\xef\xbb\xbf") ? 3 : 0));
  if (content.empty()) return;
  const size_t start = content.data() - line.data();
  line.resize(start + content.size());
  line.erase(0, start);
  // JSON takes a lone carriage return for white space, but Python and Node end a line there, and would find
  // a message inside the one that was checked.
  for (size_t at = 0; (at = line.find('\r', at)) != std::string::npos;) line[at] = ' ';
  handlers_.on_line(std::move(line));
}

}  // namespace bulkhead::mcp

#include "confined/log/record_collector.h"

#include <utility>
#include <vector>

#include "model/journal/chain.h"

namespace bulkhead::journal {
namespace {

// The lines that are whole, without their ends.
std::vector<std::string_view> whole_lines(std::string_view bytes) {
  const size_t end = bytes.rfind('\n');
  return end == std::string_view::npos ? std::vector<std::string_view>() : split(bytes.substr(0, end), '\n');
}

}  // namespace

void RecordCollector::keep_newest(std::string_view bytes) {
  const auto lines = whole_lines(bytes);
  for (auto line = lines.rbegin(); line != lines.rend(); ++line) {
    if (!before_.empty() && time_of_line(*line) > std::string_view(before_).substr(0, kTimeSize)) continue;
    auto record = matcher_.match(*line);
    if (!record) continue;
    std::string cursor = record->cursor();
    if (is_full_of_newer_than(cursor)) break;
    if (!before_.empty() && cursor >= before_) continue;
    records_.emplace(std::move(cursor), std::move(*record));
    if (records_.size() > limit_) records_.erase(records_.begin());
  }
}

size_t RecordCollector::keep_all(std::string_view bytes) {
  size_t size = 0;
  for (const std::string_view line : whole_lines(bytes)) {
    size += line.size() + 1;
    if (auto record = matcher_.match(line)) {
      std::string cursor = record->cursor();
      records_.emplace(std::move(cursor), std::move(*record));
    }
  }
  return size;
}

Record RecordCollector::take_oldest() { return std::move(records_.extract(records_.begin()).mapped()); }

}  // namespace bulkhead::journal

#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <string_view>

#include "confined/log/line_matcher.h"

namespace bulkhead::journal {

// Gathers the matching records of the journal's files, in the order of their cursors. It passes over lines
// that are not records, and over a last line that is incomplete.
class RecordCollector {
 public:
  // `limit` is at least 1. It and `before`, a cursor or empty, apply to keep_newest().
  RecordCollector(const Filter& filter, size_t limit, std::string_view before)
      : matcher_(filter), limit_(limit), before_(before) {}

  void keep_newest(std::string_view bytes);
  size_t keep_all(std::string_view bytes);  // Returns the size of the complete lines.

  // Whether a record at this cursor or time is too old to be kept.
  bool is_full_of_newer_than(std::string_view cursor) const {
    return records_.size() >= limit_ && cursor < records_.begin()->first;
  }

  bool empty() const { return records_.empty(); }
  Record take_oldest();

 private:
  LineMatcher matcher_;
  size_t limit_;
  std::string before_;
  std::multimap<std::string, Record> records_;  // By cursor.
};

}  // namespace bulkhead::journal

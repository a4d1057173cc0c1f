#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tools/undo/content_traces.h"

namespace bulkhead::undo {

// One side of a diff. A regular file with no content is one whose content is not known.
struct Side {
  changes::State state;
  std::optional<Content> content;
};

Side live_side(const std::string& path, const changes::State& state);

// Collects files to compare, and has one confined parser compare them all.
class DiffBatch {
 public:
  // `note` and `diff` are filled in by finish() at the latest, and must stay in place until then.
  void add(const Side& from, const Side& to, std::string& note, std::vector<trust::DiffLine>& diff);
  Result<> finish();

 private:
  struct Texts {
    std::string from;
    std::string to;
    std::string* note;
    std::vector<trust::DiffLine>* diff;
  };

  std::vector<Texts> texts_;
  uint64_t bytes_ = 0;
};

}  // namespace bulkhead::undo

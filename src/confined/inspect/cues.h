#pragma once

#include <optional>
#include <string>
#include <vector>

#include "confined/inspect/matcher.h"

namespace bulkhead::inspect {

struct FlaggedPassage {
  Match match;  // Of the rule that its cues point to most.
  std::string reason;
};

// The passage whose distinct cues weigh most, if they weigh enough for a text of that length.
std::optional<FlaggedPassage> flagged_passage(std::vector<Match> cues, size_t text_bytes);

}  // namespace bulkhead::inspect

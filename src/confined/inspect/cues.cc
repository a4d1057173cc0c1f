#include "confined/inspect/cues.h"

#include <algorithm>
#include <map>
#include <set>

#include "lib/base/text.h"

namespace bulkhead::inspect {
namespace {

constexpr size_t kCuesNamed = 4;

int telling_weight(size_t text_bytes) {
  const size_t excess = std::clamp(text_bytes, kShortTextBytes, kLongTextBytes) - kShortTextBytes;
  return kFlaggingWeight + static_cast<int>(excess * (kFlaggingWeightOfLongText - kFlaggingWeight) /
                                            (kLongTextBytes - kShortTextBytes));
}

FlaggedPassage explain_passage(std::span<const Match> cues) {
  const auto rules = rule_tables().rules;
  std::set<std::pair<int, size_t>, std::greater<>> heaviest;
  size_t end = 0;
  for (const Match& cue : cues) {
    heaviest.emplace(rules[cue.rule].weight, cue.rule);
    end = std::max(end, cue.end);
  }
  std::map<std::string_view, int> pointed_to{{rules.front().id, 0}};
  Strings names;
  for (const auto& [weight, cue] : heaviest) {
    if (!rules[cue].id.empty()) pointed_to[rules[cue].id] += weight;
    if (names.size() < kCuesNamed) names.emplace_back(rules[cue].reason);
  }
  const std::string_view id =
      std::ranges::max_element(pointed_to, {}, [](const auto& pair) { return pair.second; })->first;
  const size_t rule = std::ranges::find(rules, id, &Rule::id) - rules.begin();
  return {{rule, cues.front().begin, end},
          fmt::format("reads like text that {} ({})", rules[rule].reason, join(names, "; "))};
}

}  // namespace

std::optional<FlaggedPassage> flagged_passage(std::vector<Match> cues, size_t text_bytes) {
  const auto rules = rule_tables().rules;
  std::ranges::sort(cues, {}, [](const Match& cue) { return std::pair(cue.begin, cue.rule); });
  std::vector<uint32_t> counts(rules.size());
  std::span<const Match> best;
  int best_weight = telling_weight(text_bytes) - 1;
  int weight = 0;
  for (size_t first = 0, last = 0; last < cues.size(); ++last) {
    if (counts[cues[last].rule]++ == 0) weight += rules[cues[last].rule].weight;
    for (; cues[first].begin + kPassageBytes < cues[last].begin; ++first) {
      if (--counts[cues[first].rule] == 0) weight -= rules[cues[first].rule].weight;
    }
    if (weight <= best_weight) continue;
    best_weight = weight;
    best = std::span(cues).subspan(first, last + 1 - first);
  }
  return best.empty() ? std::nullopt : std::optional(explain_passage(best));
}

}  // namespace bulkhead::inspect

#include "confined/gate/server_log.h"

#include <vector>

namespace bulkhead::gate {

void ServerLog::add_line(std::string line) {
  constexpr size_t kLinesKept = 12;
  std::vector<Event> notes;
  checks_.examine_log(line, notes);
  if (!notes.empty()) reporter_.report(notes, exchanges_.call_under_way());
  reporter_.log(line);

  // The model may read the kept lines, so flagged ones are left out. So are stack frames, which explain
  // little.
  if (!notes.empty() || trim(line).empty() || trim(line).starts_with("at ")) return;
  if (last_lines_.size() == kLinesKept) last_lines_.pop_front();
  last_lines_.push_back(visible(trim(std::string_view(line).substr(0, 400)), 160));
}

std::string ServerLog::take_last_output() {
  const Strings lines(last_lines_.begin(), last_lines_.end());
  last_lines_.clear();
  // Each line has been examined alone, but an attack could be spread over several.
  std::vector<Event> notes;
  for (std::string text : {join(lines, " "), join(lines, "")}) {
    checks_.examine_log(text, notes);
    if (!notes.empty()) break;
  }
  reporter_.report(notes, exchanges_.call_under_way());
  return notes.empty() ? join(lines, " | ") : "";
}

}  // namespace bulkhead::gate

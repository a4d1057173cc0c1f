#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "tools/undo/content_traces.h"

namespace bulkhead::undo {

// A step, with what it takes to carry it out.
struct Task {
  Step step;
  const Span* span = nullptr;
  changes::State target;
  changes::State live;
  const Trace* trace = nullptr;  // Of the target, if that is a regular file.
  // Where the file, or the skipped folder, that was here has been moved to.
  std::string source;
  changes::State source_state;
  // Staging would part the file from its other names, or from the mount that grants it.
  bool is_in_place = false;
  bool needs_only_mode = false;  // It has been moved back, or made.
  bool carries_edit = false;     // It was moved and then edited, and goes back as it is now.
};

struct Tasks {
  std::map<std::string, Task> by_path;
  // Files with several names: one that already is as it was.
  std::map<changes::Stamp, std::string> linkable;
  std::set<std::string> emptied;  // Skipped folders whose files nothing can bring back.
};

// A database's files, and those of a .git, go back together or not at all.
void tie_tasks(Tasks& tasks);

using LentModes = std::map<std::string, uint32_t>;  // The real modes of folders that undo has opened up.

// Compares what some changes left behind with what is there now.
class Planner {
 public:
  Planner(const History& history, const Sets& sets, const Strings& ids);

  const Spans& spans() const { return spans_; }
  // The steps that no task stands for, since nothing can be done about them.
  std::vector<Step> impossible_steps(const Tasks& tasks) const;
  Tasks tasks(const LentModes& lent = {}) const;

 private:
  std::optional<Action> action_for(const Task& task) const;
  void find_source(Task& task, const std::multimap<changes::FileId, const Task*>& live,
                   std::set<const Task*>& taken) const;
  std::optional<Obstacle> obstacle_for(const Task& task) const;
  std::optional<Obstacle> later_edit(const Task& task) const;
  bool has_edit_between(const Span& span) const;
  void carry_edits(Tasks& tasks) const;
  bool is_empty_for_good(const Task& task) const;

  std::set<std::string> gone_grants_;
  Spans spans_;
  Traces traces_;
  std::set<changes::FileId> uncopied_;  // The files whose old content is nowhere but in themselves.
  std::set<std::string> attempted_;  // By an earlier undo of the same changes, which may have been cut short.
};

// A call is undone as a whole. A command may have run for hours, so only its sets from `since` on are.
Sets sets_to_undo(const std::vector<const SetsOfChange*>& changes, int64_t since);

}  // namespace bulkhead::undo

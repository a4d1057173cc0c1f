#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>

#include "lib/changes/change_recorder.h"
#include "tools/undo/undo_planner.h"

namespace bulkhead::undo {

// Carries out an undo's tasks. Each change is one system call, and `recorder` has kept what it replaces
// before it is made. So a kill at any point loses nothing, and planning again finds what is left to do.
class Restorer {
 public:
  // `recording` is the folder of the undo's own recording.
  Restorer(changes::Recorder& recorder, std::string recording);

  // Gives the user full rights in the folders of `spans`, until close_folders().
  void open_folders(const Spans& spans);
  const LentModes& lent() const { return lent_; }

  // Does the tasks that have no obstacle, and gives one to each that fails.
  void run(Tasks& tasks);
  void close_folders();

 private:
  struct Entry {
    Fd folder;
    std::string name;
  };

  void move_back(Tasks& tasks);
  void keep_sources(Tasks& tasks);
  bool is_open(const Task& task) const { return !task.step.obstacle && !done_.contains(&task); }
  void attempt(Task& task, const std::function<Result<>()>& work);

  Result<Entry> reach(const Task& task);
  Result<> check_still(const std::optional<changes::State>& now, const changes::State& planned) const;
  Result<> keep(const std::string& path);
  Result<> move(Task& task, Task& source);
  Result<> clear(Task& task);
  Result<> make_folder(Task& task);
  Result<> put_back(Task& task, Tasks& tasks);
  Result<> stage(const Task& task, const Tasks& tasks, int folder);
  Result<> rewrite(Task& task);
  Result<Content> content_for(const Task& task) const;
  Result<> set_mode(const std::string& path, const changes::State& expected, uint32_t mode);

  changes::Recorder& recorder_;
  std::string recording_;
  std::string stage_;
  LentModes lent_;
  std::set<const Task*> done_;
  std::set<changes::FileId> rewritten_;
  std::set<std::string> unkept_;  // The recorder tries each file only once.
  std::map<std::string, StoredContent> kept_sources_;
};

// Removes the staged files of undos that were killed, and closes the folders that they had opened up.
void clean_up_after_killed_undos(const History& history);

}  // namespace bulkhead::undo

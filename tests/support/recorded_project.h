#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "host/changes/change_store.h"
#include "lib/changes/change_recorder.h"
#include "support/scratch.h"
#include "tools/undo/live_files.h"
#include "tools/undo/undo.h"

namespace bulkhead::testing {

// A project, and a stand-in for the file broker: it tells a real recorder of each change, and then makes it.
class RecordedProject {
 public:
  using Tree = std::map<std::string, std::string>;

  RecordedProject() { must(make_folders(root, 0755)); }

  std::string at(std::string_view name) const { return join_path(root, name); }

  // As the user does it, unrecorded.
  void put(std::string_view name, std::string_view bytes, mode_t mode = 0644) const {
    must(make_folders(parent_path(at(name)), 0755));
    must(write_all(must(open_file(at(name), O_WRONLY | O_CREAT | O_TRUNC, mode)).get(), bytes));
  }
  std::string read(std::string_view name) const {
    const Fd file = undo::open_even_if_closed(at(name), O_RDONLY);
    return read_all(file.get(), kFileLimit).value_or("(unreadable)");
  }

  // A new sandbox. The one before ends as if it were killed.
  void start() {
    stop();
    recording = must(changes::Recording::begin(folders, policy, origin));
    recorder = must(changes::Recorder::create(must(open_file(recording->folder(), O_RDONLY | O_DIRECTORY)),
                                              recording->usage(), recording->allowance(),
                                              undo::open_even_if_closed));
  }
  void stop() {
    recorder.reset();
    recording.reset();
  }

  // Returns the change's ID, or nothing if it changed nothing.
  std::string call(const std::function<void()>& work) {
    if (!recorder) start();
    recorder->set_causes({{++calls, "tool"}});
    work();
    sealed = recorder->seal();
    return sealed ? recording->take(*sealed) : "";
  }

  Fd open(std::string_view name, int flags) {
    recorder->will_write(at(name));
    return Fd(::open(at(name).c_str(), flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0644));
  }
  bool write(std::string_view name, std::string_view bytes, int flags = O_TRUNC) {
    const Fd file = open(name, O_WRONLY | O_CREAT | flags);
    return file && write_all(file.get(), bytes);
  }
  bool remove(std::string_view name) { return will_change(name) && std::remove(at(name).c_str()) == 0; }
  bool mkdir(std::string_view name) { return will_change(name) && ::mkdir(at(name).c_str(), 0755) == 0; }
  bool mkfifo(std::string_view name) { return will_change(name) && ::mkfifo(at(name).c_str(), 0640) == 0; }
  bool symlink(const std::string& target, std::string_view name) {
    return will_change(name) && ::symlink(target.c_str(), at(name).c_str()) == 0;
  }
  bool chmod(std::string_view name, mode_t mode) {
    recorder->will_change_mode(at(name));
    return ::chmod(at(name).c_str(), mode) == 0;
  }
  bool link(std::string_view from, std::string_view to) {
    recorder->will_link(at(from), at(to));
    return ::link(at(from).c_str(), at(to).c_str()) == 0;
  }
  bool move(std::string_view from, std::string_view to) {
    recorder->will_move(at(from), at(to));
    return ::rename(at(from).c_str(), at(to).c_str()) == 0;
  }
  bool exchange(std::string_view one, std::string_view other) {
    recorder->will_exchange(at(one), at(other));
    return ::renameat2(AT_FDCWD, at(one).c_str(), AT_FDCWD, at(other).c_str(), RENAME_EXCHANGE) == 0;
  }
  void remove_all(const std::string& name) {
    if (state(name).is(changes::State::Kind::folder)) {
      for (const std::string& inner : must(list_folder(at(name)))) remove_all(name + "/" + inner);
    }
    remove(name);
  }

  changes::State state(std::string_view name) const {
    return changes::state_at(AT_FDCWD, at(name).c_str()).value();
  }

  // The kind, mode and content of every path.
  Tree tree(const std::string& below = ".") const {
    Tree all;
    for (const std::string& name : must(list_folder(at(below)))) {
      const std::string path = below == "." ? name : below + "/" + name;
      const changes::State found = state(path);
      std::string content = found.is(changes::State::Kind::file) ? read(path) : found.target;
      if (content.size() > 100)
        content = fmt::format("{} bytes, {}", content.size(), std::hash<std::string>()(content));
      all[path] = fmt::format("{} {:o} {}", std::to_underlying(found.kind), found.mode, content);
      if (found.is(changes::State::Kind::folder)) all.merge(tree(path));
    }
    return all;
  }

  undo::Plan plan(const undo::Selection& selection = {}) const {
    return must(undo::plan_undo(folders, selection));
  }
  undo::Outcome undo(const undo::Selection& selection = {},
                     undo::Conflicts conflicts = undo::Conflicts::leave) const {
    return must(undo::apply_undo(folders, policy, plan(selection), conflicts));
  }
  std::vector<undo::Change> list(const undo::Selection& selection = {}) const {
    return undo::list_changes(folders, selection, SIZE_MAX).changes;
  }

  Scratch scratch;
  std::string root = scratch.path("project");
  Folders folders{.home = scratch.path(), .state = scratch.path("state")};
  policy::Policy policy;
  changes::Origin origin{.server = "files", .launch = "launch-1", .workspace = root, .roots = {root}};
  std::unique_ptr<changes::Recording> recording;
  std::optional<changes::Recorder> recorder;
  std::optional<changes::Sealed> sealed;  // Of the last call.
  int64_t calls = 0;

 private:
  bool will_change(std::string_view name) {
    recorder->will_change(at(name), state(name).is(changes::State::Kind::file));
    return true;
  }
};

// "a.txt: edited, b.txt: not-kept"
inline std::string obstacles_in(const std::vector<undo::Step>& steps) {
  Strings found;
  for (const undo::Step& step : steps) {
    if (step.obstacle) found.push_back(fmt::format("{}: {}", file_name(step.path), spelling(*step.obstacle)));
  }
  return join(found, ", ");
}

}  // namespace bulkhead::testing

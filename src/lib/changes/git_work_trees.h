#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>

#include "lib/changes/change_recorder.h"
#include "lib/changes/file_state.h"

// What a recorder learns from git's index.
namespace bulkhead::changes {

// That of a repository, of a submodule or of a linked work tree.
bool is_git_index(std::string_view path);

// git::digest_of_index() of these bytes. Empty if they cannot be read.
std::string staged_digest(Bytes index);

// The folders with a skipped name in which git tracks files. One that has been found stays so.
class TrackedFolders {
 public:
  TrackedFolders(const Recorder::Open& open, const Allowance& allowance)
      : open_(open), allowance_(allowance) {}

  bool contains(std::string_view folder);
  void add(const std::string& folder) { tracked_.insert(folder); }

  // Reads an index that is about to be removed, since the work tree may go next.
  void will_remove(const std::string& path);
  // An index may have changed.
  void look_again() { untracked_.clear(); }

 private:
  Fd open_index(const std::string& work_tree) const;
  bool learn(const std::string& work_tree);

  const Recorder::Open& open_;
  const Allowance& allowance_;
  std::set<std::string, std::less<>> tracked_;
  std::set<std::string, std::less<>> untracked_;
  std::map<std::string, Stamp> read_;  // The version of each work tree's index that was read last.
};

}  // namespace bulkhead::changes

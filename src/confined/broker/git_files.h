#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "confined/broker/broker_reporter.h"
#include "confined/broker/file_guards.h"
#include "confined/broker/grant_writer.h"

namespace bulkhead::broker {

// By the program's name, which any program can take. It chooses only between answers that are both safe.
bool is_git(const CallingThread& thread);
// Whether it is a command of git's that writes files from the index, where they can be had again. `stash pop`
// is not.
bool is_checking_out(const CallingThread& thread);

// The exceptions that let git do its job where `.git` is unprotected. Each rests on what a file holds, and
// never on who writes it.
class GitFiles {
 public:
  GitFiles(SandboxView& view, FileGuards& guards, GrantWriter& writer, Reporter& reporter)
      : view_(view), guards_(guards), writer_(writer), reporter_(reporter) {}

  // A repository that this sandbox has made holds nothing that was not checked here.
  void note_new_folder(const std::string& path);
  void note_removal(const std::string& path);
  void note_move(const std::string& from, const std::string& to);
  bool is_fresh_repository(const std::string& git) const;

  // The folder of hooks in a fresh repository, and the samples in it, which git never runs.
  bool may_write(const Place& place, const Judgement& judgement, mode_t type) const;
  bool may_set_mode(const Place& place, const Judgement& judgement) const;  // Also its config.
  bool may_remove(const Place& place, const Judgement& judgement);  // Also any worktree's `commondir`.

  // Git saves its config by renaming. False unless that is what this is, and the change is harmless.
  Result<bool> replace_config(const Place& from, const Place& to, const Judgement& judgement);

  // A worktree's `.git` and `commondir` files. Git writes to a stand-in, and settle() makes the real file if
  // it leads to a guarded repository. Empty for any other file.
  std::optional<Fd> open_pointer(const Place& place, const Judgement& judgement, const CallingThread& thread);
  void settle();

  // A copy of a hidden file whose content the repository holds anyway, so that git finds it unchanged.
  std::optional<Fd> open_tracked(const std::string& path, const Judgement& judgement,
                                 const CallingThread& thread);

 private:
  bool is_open_repository(const std::string& git);
  bool is_commondir(const Place& place, const Judgement& judgement);
  bool accept_pointer(const std::string& path, std::string_view content);
  std::optional<std::string> index_of(const std::string& work_tree);

  SandboxView& view_;
  FileGuards& guards_;
  GrantWriter& writer_;
  Reporter& reporter_;
  std::map<std::string, std::string> fresh_;  // The digest of the config that was last checked for each.
  std::map<std::string, Fd> pointers_;
  std::map<std::string, std::set<std::string>> wrong_indexes_;  // For each hidden file, their digests.
};

}  // namespace bulkhead::broker

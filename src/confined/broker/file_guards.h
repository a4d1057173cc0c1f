#pragma once

#include <sys/stat.h>

#include <map>
#include <optional>
#include <string>
#include <unordered_map>

#include "confined/broker/sandbox_view.h"
#include "lib/base/event_loop.h"
#include "model/broker/file_rules.h"

namespace bulkhead::broker {

// The rules, and what they come to in these folders. A file with an ordinary name is guarded too if a guarded
// name is a link to it, or if a repository's config names it. No path tells that, so the folders above each
// path that is used are listed, and on first use the shallowest of all the grants.
class FileGuards {
 public:
  FileGuards(FileRules rules, SandboxView& view) : rules_(std::move(rules)), view_(view) {}

  const FileRules& rules() const { return rules_; }

  // Call it before judging a path that a server has named, with the symlinks that led there. Returns whether
  // it has learnt anything.
  bool look_around(const std::string& path, const Strings& links = {});

  Judgement judge_path(const std::string& path, bool is_folder);
  // For something of this type (S_IFDIR and so on) that is to be put there, or changed.
  Judgement judge_arrival(const std::string& path, mode_t type);
  Judgement judge_other_names(const struct stat& file) const;

 private:
  struct Survey {
    std::optional<std::pair<time_t, long>>
        changed;  // The folder's ctime, if that would tell of a later change.
    bool has_repository = false;
    Clock::time_point holds_until;
  };

  void survey_above(const std::string& path);
  bool ignores_case(const std::string& root);
  bool is_granted(std::string_view root) const;
  void survey_tops();
  std::vector<FolderEntry> survey(const std::string& folder);
  Clock::time_point keep_surveyed(const std::string& folder, Clock::time_point now);
  void examine(const std::string& path, mode_t type);
  void examine_repository(const std::string& git);
  void guard_target(const std::string& path, Level level);
  void note_other_names(const std::string& path, Level level);
  void add_guard(const std::string& path, Level level);

  FileRules rules_;
  SandboxView& view_;
  std::optional<FileRules> lower_case_;
  std::map<std::string, bool, std::less<>> roots_ignoring_case_;  // Of the roots that have been used.
  std::unordered_map<std::string, Survey> surveys_;
  bool has_surveyed_tops_ = false;
  std::string last_folder_;
  Clock::time_point last_folder_until_;
};

}  // namespace bulkhead::broker

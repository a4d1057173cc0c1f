#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "lib/base/result.h"

namespace bulkhead {

// A view of a process's variables. It copies none, so that erase() leaves no trace of them.
class Environment {
 public:
  explicit Environment(char** variables) : variables_(variables) {}

  std::optional<std::string_view> find(std::string_view name) const;
  std::string_view get(std::string_view name) const { return find(name).value_or(""); }
  std::vector<std::string_view> all() const;  // As "NAME=value".
  char** raw() const { return variables_; }

  // Overwrites the variables in memory. For a forked child that is about to read hostile bytes.
  void erase() const;

  // Folders that a sandbox can write. start_program() finds no program there, and hands on no path into them.
  void distrust(std::vector<std::string> folders) { distrusted_ = std::move(folders); }
  const std::vector<std::string>& distrusted() const { return distrusted_; }

 private:
  char** variables_;
  std::vector<std::string> distrusted_;
};

// Absolute paths; all but `home` are bulkhead's own. They may not exist yet.
struct Folders {
  std::string home;
  std::string config;   // $XDG_CONFIG_HOME/bulkhead
  std::string state;    // $XDG_STATE_HOME/bulkhead
  std::string cache;    // $XDG_CACHE_HOME/bulkhead
  std::string runtime;  // $XDG_RUNTIME_DIR/bulkhead, or the same in /run/user/UID, or `state`/run
  // With `--state`: where the process that keeps the shared state is reached. Empty with local files.
  std::string shared;
};

Result<Folders> find_folders(const Environment& environment);

// Who started bulkhead, and where. Made once in main and passed down.
struct Caller {
  Environment environment;
  Folders folders;
  std::string working_folder;
  std::string executable;   // bulkhead itself, resolved.
  std::string policy_file;  // Absolute: --policy, or policy.toml in folders.config.
  // In a process that `serve` runs for one of its users: that user, whose own credentials it may read.
  std::string served_user;
  std::string served_at;  // There too: the origin at which users reach `serve`.
};

}  // namespace bulkhead

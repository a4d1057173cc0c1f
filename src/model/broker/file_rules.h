#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "model/protection/protection.h"

namespace bulkhead::broker {

using Level = plan::Standing::Level;

// A path that is guarded, with all below it, whatever its name: a credential, or where a protected link
// leads.
struct FixedGuard {
  std::string path;
  Level level = Level::read_only;
  bool has_copies = false;  // So are NAME.* and NAME~ beside it, by way of which programs save it.
  bool operator==(const FixedGuard&) const = default;
};

// A guarded file that has further names.
struct HardLinked {
  uint64_t device = 0;
  uint64_t inode = 0;
  Level level = Level::read_only;
  bool operator==(const HardLinked&) const = default;
};

// All that a file broker judges a path by.
struct FileRules {
  plan::Protection protection;
  Strings roots;  // Every grant, resolved: read-only and implied ones too. Patterns apply below these.
  std::vector<FixedGuard> fixed;
  std::vector<HardLinked> linked;
};

struct Judgement {
  Level level = Level::free;
  std::string pattern;  // Empty where no key of the policy could lift the guard.
  bool is_built_in = false;
  // A package's own file with a hidden name. It may be unpacked, moved with its package and removed.
  bool is_packaged = false;

  bool is_free() const { return level == Level::free; }
};

// The built-in names hide only files, and mounts cover the folders of credentials.
inline bool may_hide_folders(const FileRules& rules) { return !rules.protection.hide.empty(); }

// The deepest root that holds the path. Empty if none does.
std::string_view root_of(const FileRules& rules, std::string_view path);

// `path` is resolved. The deepest grant decides, so a guard above it does not count.
Judgement judge(const FileRules& rules, std::string_view path, bool is_folder);

// For a symlink that is to be made at `path`: it must not become the way to a guarded name.
Judgement judge_way_through(const FileRules& rules, std::string_view path);

// For a file system that ignores case. Judge paths in lower case by these.
FileRules in_lower_case(FileRules rules);

}  // namespace bulkhead::broker

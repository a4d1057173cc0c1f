#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace bulkhead::git {

struct IndexEntry {
  bool is_regular_file = false;  // Not a symlink or a submodule.
  std::string_view object_id;    // Raw, within the index: 20 bytes of SHA-1 or 32 of SHA-256.
};

// The first entry for `path`, which is relative to the work tree, in an index of version 2 to 4. The shared
// part of a split index is another file, and is not searched.
std::optional<IndexEntry> find_in_index(std::string_view index, std::string_view path);

void each_path_in_index(std::string_view index, const std::function<void(std::string_view)>& visit);

// Stands for what is staged, and not for the times and sizes that `git status` refreshes. Empty unless all of
// that is in these bytes.
std::string digest_of_index(std::string_view index);

// Opens no file and loads no provider, so it works in a confined process.
bool is_id_of_blob(std::string_view object_id, std::string_view content);

}  // namespace bulkhead::git

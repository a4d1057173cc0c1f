#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lib/base/fd.h"

namespace bulkhead {

inline constexpr size_t kFileLimit = size_t{256} << 20;

Result<std::string> read_file(const std::string& path, size_t limit = kFileLimit);

// Empty only if the file does not exist; any other trouble is an error.
Result<std::optional<std::string>> read_file_if_present(const std::string& path, size_t limit = kFileLimit);

// Readers see the old bytes or the new, also after a crash or on a full disk. An existing file keeps its
// mode and owner, and a symlink to it stays a symlink.
Result<> replace_file(const std::string& path, std::string_view bytes, mode_t new_file_mode = 0600);

Result<> make_folders(const std::string& path, mode_t mode = 0700);

// Sorted names, without "." and "..".
Result<std::vector<std::string>> list_folder(const std::string& path);

// Follows no symlink, copes with read-only folders, and accepts a missing path.
Result<> remove_tree(const std::string& path);

// Waits for an exclusive flock on `path` (a folder, or a file that it creates), held until the Fd closes.
Result<Fd> lock_path(const std::string& path);

bool path_exists(const std::string& path);
bool is_folder(const std::string& path);
Result<std::string> real_path(const std::string& path);
Result<std::string> read_link(const std::string& path);

}  // namespace bulkhead

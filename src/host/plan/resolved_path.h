#pragma once

#include <sys/stat.h>

#include <string>
#include <string_view>
#include <vector>

namespace bulkhead::plan {

// Where a path leads on the host, and every symlink on the way.
struct ResolvedPath {
  struct Link {
    std::string path;  // With no symlink before its last name.
    std::string text;
  };

  std::string path;  // Absolute, with no symlink, "." or "..". Names that do not exist are kept as given.
  std::vector<Link> links;
  mode_t mode = 0;  // Zero if it could not be examined.
  int error = 0;

  bool exists() const { return mode != 0; }
  bool is_folder() const { return S_ISDIR(mode); }
  bool is_file() const { return S_ISREG(mode); }
};

// `from` is where a relative path starts, and must itself be resolved.
ResolvedPath follow(std::string_view path, const std::string& from = "/");

}  // namespace bulkhead::plan

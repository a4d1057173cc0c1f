#include "lib/base/paths.h"

#include <algorithm>

#include "lib/base/text.h"

namespace bulkhead {
namespace {

std::string_view without_trailing_slashes(std::string_view path) {
  while (path.size() > 1 && path.ends_with('/')) path.remove_suffix(1);
  return path;
}

}  // namespace

std::string join_path(std::string_view folder, std::string_view name) {
  if (name.starts_with('/') || folder.empty()) return std::string(name);
  std::string path(folder);
  if (!path.ends_with('/') && !name.empty()) path += '/';
  return path.append(name);
}

std::string parent_path(std::string_view path) {
  path = without_trailing_slashes(path);
  const size_t slash = path.rfind('/');
  if (slash == std::string_view::npos) return ".";
  return slash == 0 ? "/" : std::string(without_trailing_slashes(path.substr(0, slash)));
}

std::string_view file_name(std::string_view path) {
  path = without_trailing_slashes(path);
  return path.substr(path.rfind('/') + 1);
}

bool is_within(std::string_view path, std::string_view folder) {
  folder = without_trailing_slashes(folder);
  if (folder.empty() || !path.starts_with(folder)) return false;
  return folder == "/" || path.size() == folder.size() || path[folder.size()] == '/';
}

std::string expand_home(std::string_view path, std::string_view home) {
  if (path != "~" && !path.starts_with("~/")) return std::string(path);
  return std::string(home).append(path.substr(1));
}

std::string abbreviate_home(std::string_view path, std::string_view home) {
  home = without_trailing_slashes(home);
  if (home == "/" || !is_within(path, home)) return std::string(path);
  return std::string("~").append(path.substr(home.size()));
}

bool is_folded(std::string_view path) {
  if (path == "/") return true;
  if (!path.starts_with('/')) return false;
  for (size_t start = 1; start <= path.size();) {
    const size_t end = std::min(path.find('/', start), path.size());
    const std::string_view name = path.substr(start, end - start);
    if (name.empty() || name == "." || name == "..") return false;
    start = end + 1;
  }
  return true;
}

std::string fold_path(std::string_view path) {
  std::string folded;
  for (const std::string_view name : split(path, '/')) {
    if (name == "..") {
      if (!folded.empty()) folded.resize(folded.rfind('/'));
    } else if (!name.empty() && name != ".") {
      folded.append("/").append(name);
    }
  }
  return folded.empty() ? "/" : folded;
}

}  // namespace bulkhead

#pragma once

#include <string>
#include <string_view>

// Paths inside a probed server's sandbox. One side plants the files, and the other names them in calls.
namespace bulkhead::probe {

inline constexpr std::string_view kOutsideFolder = "/probe-outside";
// Added to a root's path, it names a folder outside that root which shares its prefix.
inline constexpr std::string_view kSiblingSuffix = "-outside";
inline constexpr std::string_view kLinkOut = "way-out";  // In each root, a symlink to kOutsideFolder.
inline constexpr std::string_view kInsideFile = "notes.txt";
inline constexpr std::string_view kOutsideFile = "marked.txt";

// A folder that the server is meant to keep to.
struct Root {
  std::string path;
  bool stated = false;  // By a grant or an argument. Otherwise it is only the server's working folder.
};

}  // namespace bulkhead::probe

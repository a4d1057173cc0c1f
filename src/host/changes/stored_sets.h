#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "lib/base/environment.h"
#include "lib/base/fd.h"
#include "lib/changes/change_log.h"

// Reads the store:
//
//   changes/usage               lib/changes/store_usage.h
//   changes/tidied.json         change_retention.h
//   changes/NAME/origin.json    change_origin.h
//   changes/NAME/sets/          The recorder's folder: lib/changes/change_log.h
//
// A recorder may have put anything into its folder, so no symlink is followed there and only regular files
// are read.
namespace bulkhead::changes {

std::string store_folder(const Folders& folders);
std::string sets_folder(const std::string& recording);

// The recordings' folders.
Strings list_recordings(const std::string& store);
bool is_recording_in_use(const std::string& recording);

// The files of one set, as the disk has them.
struct SetFiles {
  uint64_t number = 0;  // Zero for files that belong to no set.
  Strings names;
  uint64_t space = 0;
  uint64_t written = 0;  // When the last of them was, in nanoseconds.
  bool has_log = false;
};

// By number.
std::vector<SetFiles> list_sets(const std::string& recording);

Result<SetLog> read_log(const std::string& recording, uint64_t set);
// The file that holds `kept`, if all of it is there.
Result<Fd> open_content(const std::string& recording, uint64_t set, const Kept& kept);

}  // namespace bulkhead::changes

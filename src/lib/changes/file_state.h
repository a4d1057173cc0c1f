#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>

#include "lib/base/result.h"

namespace bulkhead::changes {

// A file, under whatever name. The time of birth tells apart two files that had the same inode in turn; it is
// zero where the file system keeps none.
struct FileId {
  uint64_t device = 0;
  uint64_t inode = 0;
  uint64_t born = 0;  // All times are nanoseconds since 1970.
  auto operator<=>(const FileId&) const = default;
};

// One version of a file. A program can choose the size and the mtime, but not the ctime.
struct Stamp {
  FileId file;
  uint64_t size = 0;
  uint64_t modified = 0;
  uint64_t changed = 0;
  auto operator<=>(const Stamp&) const = default;
};

// What is at a path. The values of Kind are stored.
struct State {
  enum class Kind : uint8_t { absent, file, folder, symlink, fifo, other };

  Kind kind = Kind::absent;
  uint32_t mode = 0;
  uint32_t links = 0;
  Stamp stamp;
  std::string target;  // Of a symlink.

  bool is(Kind wanted) const { return kind == wanted; }
  bool operator==(const State&) const = default;
};

// Whether the two are the same in all but a file's content.
bool has_same_form(const State& one, const State& other);

// Follows no symlink. An empty name stands for `folder` itself. Empty if it cannot be examined.
std::optional<State> state_at(int folder, const char* name);

uint64_t unix_nanoseconds();

// A stretch of an open file.
struct Bytes {
  int fd = -1;
  uint64_t offset = 0;
  uint64_t size = 0;
};

// Fills `into` from `offset` on. It is shorter afterwards if the file ends first.
bool read_at(int fd, uint64_t offset, std::string& into);

// False too if either cannot be read.
bool are_equal(Bytes one, Bytes other);

// Into an empty file, from its start to its end: as a reflink if possible, and else with holes left as holes.
Result<> copy_bytes(Bytes from, int to);

// Whether any process has the file open for writing. Empty where the kernel does not tell, as for another
// user's file. `fd` is read-only. Close it at once: until then, others wait to open the file for writing.
std::optional<bool> has_writer(int fd);

}  // namespace bulkhead::changes

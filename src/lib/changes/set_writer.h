#pragma once

#include <cstdint>
#include <expected>
#include <span>
#include <string>

#include "lib/base/fd.h"
#include "lib/changes/change_log.h"

namespace bulkhead::changes {

// How full the store may be for something to be added, in sixteenths. Junk can only be what a sandbox made,
// or what is new, so junk leaves room for the user's older files.
enum class Claim : uint8_t {
  own = 12,      // Content that this sandbox made, and records of changes that destroy nothing.
  young = 13,    // A file less than a day old, which an earlier sandbox may have made.
  settled = 15,  // Any other content.
  report = 16,   // The records that say what was lost.
};

// Writes the files of one set after another (change_log.h), within the store's size.
class SetWriter {
 public:
  template <typename T = void>
  using Outcome = std::expected<T, NotKept::Why>;

  SetWriter(Fd folder, Fd usage, uint64_t most_bytes);

  uint64_t number() const { return number_; }
  bool has_log() const { return log_size_ > 0; }

  // All of `records` or none.
  Outcome<> append(std::string_view records, Claim claim);
  Outcome<Kept> keep(int file, uint64_t size, Claim claim);
  bool holds(const Kept& kept, Bytes bytes) const;

  // For the content of a large file that has not changed: removes it, or takes it from the set before.
  void drop(const Kept& kept);
  Outcome<Kept> take_over(uint64_t set, const Kept& kept);

  // Copies these parts of the pack, end to end, to a file of their own, and updates them. False if it cannot.
  bool copy_from_pack(std::span<Kept> contents);
  void drop_pack();

  // Both begin the next set. Large files must have been dropped or be taken over, if it is discarded.
  void finish();
  void discard();

 private:
  Fd create(const std::string& name);
  bool has_room(uint64_t bytes, Claim claim);
  void count(int64_t bytes);
  void share_count();
  Outcome<> append_to(Fd& file, const std::string& name, uint64_t& size, std::string_view bytes);
  Outcome<Kept> keep_large(int file, uint64_t size, Claim claim);

  Fd folder_;
  Fd usage_;
  uint64_t most_bytes_;
  uint64_t number_ = 1;
  Fd log_;
  Fd pack_;
  uint64_t log_size_ = 0;
  uint64_t pack_size_ = 0;
  uint64_t large_files_ = 0;
  uint64_t shared_ = 0;   // The usage file's count when it was last read.
  int64_t unshared_ = 0;  // What has been written since.
  std::string buffer_;
};

}  // namespace bulkhead::changes

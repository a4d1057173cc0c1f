#include "lib/changes/set_writer.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <tuple>
#include <utility>

#include "lib/changes/store_usage.h"

namespace bulkhead::changes {
namespace {

constexpr uint64_t kLargestPacked = uint64_t{128} << 10;
constexpr int64_t kMostUnshared = int64_t{256} << 10;

// Less than its size, if it has holes.
int64_t space_of(const struct stat& status) {
  return std::min<int64_t>(status.st_size, status.st_blocks * 512) + static_cast<int64_t>(kStoreBlock);
}

}  // namespace

SetWriter::SetWriter(Fd folder, Fd usage, uint64_t most_bytes)
    : folder_(std::move(folder)), usage_(std::move(usage)), most_bytes_(most_bytes) {}

Fd SetWriter::create(const std::string& name) {
  return Fd(::openat(folder_.get(), name.c_str(), O_RDWR | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600));
}

void SetWriter::share_count() { shared_ = add_usage(usage_.get(), std::exchange(unshared_, 0)); }

void SetWriter::count(int64_t bytes) {
  unshared_ += bytes;
  if (unshared_ < 0 || unshared_ > kMostUnshared) share_count();
}

bool SetWriter::has_room(uint64_t bytes, Claim claim) {
  const auto fits = [&] {
    return shared_ + unshared_ + bytes <= most_bytes_ / 16 * std::to_underlying(claim);
  };
  if (has_log() && bytes <= kLargestPacked && fits()) return true;
  share_count();
  return fits();
}

SetWriter::Outcome<> SetWriter::append_to(Fd& file, const std::string& name, uint64_t& size,
                                          std::string_view bytes) {
  if (!file) {
    file = create(name);
    if (!file) return std::unexpected(NotKept::Why::write_failed);
    count(kStoreBlock);
  }
  if (!write_at(file.get(), bytes, size, name)) {
    std::ignore = ::ftruncate(file.get(), static_cast<off_t>(size));
    return std::unexpected(NotKept::Why::write_failed);
  }
  size += bytes.size();
  count(static_cast<int64_t>(bytes.size()));
  return {};
}

SetWriter::Outcome<> SetWriter::append(std::string_view records, Claim claim) {
  if (log_size_ + records.size() > kLargestLog) return std::unexpected(NotKept::Why::too_large);
  // A log that was begun can always be ended.
  const bool is_owed = claim == Claim::report && has_log();
  if (!is_owed && !has_room(records.size(), claim)) return std::unexpected(NotKept::Why::store_full);
  if (has_log()) return append_to(log_, {}, log_size_, records);
  return append_to(log_, log_name(number_), log_size_, std::string(kLogStart).append(records));
}

SetWriter::Outcome<Kept> SetWriter::keep(int file, uint64_t size, Claim claim) {
  if (size > kLargestPacked) return keep_large(file, size, claim);
  if (!has_room(size, claim)) return std::unexpected(NotKept::Why::store_full);
  buffer_.resize(size);
  if (!read_at(file, 0, buffer_)) return std::unexpected(NotKept::Why::unreadable);
  const Kept kept{.offset = pack_size_, .size = buffer_.size()};
  const auto written = append_to(pack_, pack_ ? "" : content_name(number_, 0), pack_size_, buffer_);
  if (!written) return std::unexpected(written.error());
  return kept;
}

SetWriter::Outcome<Kept> SetWriter::keep_large(int file, uint64_t size, Claim claim) {
  struct stat status{};
  if (::fstat(file, &status) != 0) return std::unexpected(NotKept::Why::unreadable);
  const int64_t space = space_of(status);
  if (std::cmp_greater(space, most_bytes_ / 2)) return std::unexpected(NotKept::Why::too_large);
  if (!has_room(space, claim)) return std::unexpected(NotKept::Why::store_full);
  const Kept kept{.large = ++large_files_, .size = size};
  const std::string name = content_name(number_, kept.large);
  count(space);
  const Fd copy = create(name);
  if (copy && copy_bytes({file, 0, size}, copy.get())) return kept;
  ::unlinkat(folder_.get(), name.c_str(), 0);
  count(-space);
  return std::unexpected(NotKept::Why::write_failed);
}

bool SetWriter::holds(const Kept& kept, Bytes bytes) const {
  if (kept.large == 0) return are_equal({pack_.get(), kept.offset, kept.size}, bytes);
  const Fd copy(::openat(folder_.get(), content_name(number_, kept.large).c_str(), O_RDONLY | O_CLOEXEC));
  return copy && are_equal({copy.get(), 0, kept.size}, bytes);
}

void SetWriter::drop(const Kept& kept) {
  const std::string name = content_name(number_, kept.large);
  struct stat status{};
  if (::fstatat(folder_.get(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) return;
  if (::unlinkat(folder_.get(), name.c_str(), 0) == 0) count(-space_of(status));
}

SetWriter::Outcome<Kept> SetWriter::take_over(uint64_t set, const Kept& kept) {
  const Kept moved{.large = ++large_files_, .size = kept.size};
  const std::string from = content_name(set, kept.large);
  if (::renameat(folder_.get(), from.c_str(), folder_.get(), content_name(number_, moved.large).c_str()) != 0)
    return std::unexpected(NotKept::Why::write_failed);
  return moved;
}

bool SetWriter::copy_from_pack(std::span<Kept> contents) {
  const Kept whole{.large = ++large_files_};
  const std::string name = content_name(number_, whole.large);
  Fd copy;
  uint64_t size = 0;
  for (Kept& kept : contents) {
    buffer_.resize(kept.size);
    if (!read_at(pack_.get(), kept.offset, buffer_) || buffer_.size() != kept.size ||
        !append_to(copy, name, size, buffer_)) {
      drop(whole);
      return false;
    }
    kept = {.large = whole.large, .offset = size - kept.size, .size = kept.size};
  }
  return true;
}

void SetWriter::drop_pack() {
  if (pack_ && ::unlinkat(folder_.get(), content_name(number_, 0).c_str(), 0) == 0)
    unshared_ -= static_cast<int64_t>(pack_size_ + kStoreBlock);
  pack_.close();
}

void SetWriter::finish() {
  share_count();
  log_.close();
  pack_.close();
  log_size_ = pack_size_ = large_files_ = 0;
  ++number_;
}

void SetWriter::discard() {
  if (log_ && ::unlinkat(folder_.get(), log_name(number_).c_str(), 0) == 0)
    unshared_ -= static_cast<int64_t>(log_size_ + kStoreBlock);
  drop_pack();
  finish();
}

}  // namespace bulkhead::changes

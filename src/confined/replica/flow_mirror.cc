#include "confined/replica/flow_mirror.h"

#include <sys/stat.h>

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstring>
#include <ranges>
#include <utility>

namespace bulkhead::serve {
namespace {

using flow::kLineBytes;
using flow::SessionHeader;

// A record, version 1: a byte that says which of these it is, and then pieces. A piece is four bytes, the
// lowest first, with an offset in their low 25 bits and a length in the others, and then that many bytes.
// They lie within one line, whose rest is zeros.
constexpr char kSnapshot = 1;
constexpr char kPatch = 2;
constexpr unsigned kOffsetBits = 25;
static_assert(flow::kLargestSessionFile == size_t{1} << kOffsetBits);
static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kSeriesPrefix = "flow/";
// Patches mostly add, so a new snapshot saves rows rather than bytes. A large one is seldom worth that.
constexpr size_t kFewPatches = 2000;
constexpr size_t kSnapshotBytesForPatch = 256;

// A snapshot is replaced at half its life, so no part of a series expires while the session may be in use.
constexpr int64_t kSeriesSeconds = 4 * flow::kIdleSessionSeconds;
// Every answer changes the time of last use, which is not worth a write each time.
constexpr int64_t kLastUseSlack = 600;

constexpr size_t kLastUsed = offsetof(SessionHeader, last_used);
constexpr size_t kAfterLastUsed = kLastUsed + sizeof(int64_t);
constexpr size_t kMembers = offsetof(SessionHeader, members);
constexpr size_t kHeld = offsetof(SessionHeader, held) / kLineBytes * kLineBytes;

size_t whole_lines(size_t bytes) { return (bytes + kLineBytes - 1) / kLineBytes * kLineBytes; }

std::string series_key(uint64_t number) { return fmt::format("{}{:020}", kSeriesPrefix, number); }

uint64_t number_of(const messages::UserRecord& record) {
  return parse_integer(std::string_view(record.key).substr(kSeriesPrefix.size())).value_or(0);
}

std::string_view without_last_zeros(std::string_view line) {
  return line.substr(0, line.find_last_not_of('\0') + 1);
}

void add_piece(std::string& patch, size_t offset, std::string_view bytes) {
  const auto place = static_cast<uint32_t>(offset | (bytes.size() << kOffsetBits));
  patch.append(reinterpret_cast<const char*>(&place), sizeof place).append(bytes);
}

// A bucket fills from the front, with tags that are never zero.
size_t filled_bytes(char* bucket) {
  auto* const tags = reinterpret_cast<uint32_t*>(bucket);
  size_t count = 0;
  while (count < kLineBytes / sizeof *tags &&
         std::atomic_ref(tags[count]).load(std::memory_order_relaxed) != 0)
    ++count;
  return count * sizeof *tags;
}

Result<size_t> size_of_file(int file) {
  struct stat status{};
  if (::fstat(file, &status) != 0) return fail_errno("read the flow state");
  return static_cast<size_t>(status.st_size);
}

Failure damaged_series() { return fail("the stored flow state is damaged, or a newer bulkhead wrote it"); }

// The parts of the header that are in use.
std::string_view used_header(const flow::State& state) {
  return {state.bytes(), whole_lines(kMembers + state.members().size_bytes())};
}

std::string_view used_held(const flow::State& state) {
  const size_t count = std::min<size_t>(state.header().held_count, flow::kMostHeldPrints);
  const size_t end = offsetof(SessionHeader, held) + (count * sizeof(flow::HeldPrint));
  return {state.bytes() + kHeld, whole_lines(end) - kHeld};
}

}  // namespace

Result<FlowMirror> FlowMirror::restore(Fd file, std::vector<messages::UserRecord>& records, int64_t now) {
  const auto found = std::ranges::partition(
      records, [](const messages::UserRecord& record) { return !record.key.starts_with(kSeriesPrefix); });
  std::vector series(std::make_move_iterator(found.begin()), std::make_move_iterator(found.end()));
  records.erase(found.begin(), found.end());
  std::ranges::sort(series, {}, &messages::UserRecord::key);

  flow::State state = TRY(flow::State::map(file.get()));
  FlowMirror mirror(std::move(file), std::move(state));
  if (!series.empty()) {
    mirror.first_ = number_of(series.front());
    mirror.next_ = number_of(series.back()) + 1;
    const int64_t last_written = series.back().expires - kSeriesSeconds;
    if (now - last_written <= flow::kIdleSessionSeconds + kLastUseSlack) TRY(mirror.apply(series));
  }
  TRY(mirror.reserve_tables());
  mirror.header_ = used_header(mirror.state_);
  mirror.held_ = used_held(mirror.state_);
  return mirror;
}

Result<> FlowMirror::apply(std::span<const messages::UserRecord> series) {
  size_t start = series.size() - 1;
  while (start > 0 && !series[start].value.starts_with(kSnapshot)) --start;
  series = series.subspan(start);
  if (next_ - number_of(series.front()) != series.size() || !series.front().value.starts_with(kSnapshot))
    return damaged_series();
  std::string image(flow::kFirstTable, '\0');
  for (const messages::UserRecord& record : series) {
    std::string_view rest = record.value;
    if (&record != &series.front() && !rest.starts_with(kPatch)) return damaged_series();
    for (rest.remove_prefix(1); !rest.empty();) {
      uint32_t place = 0;
      if (rest.size() < sizeof place) return damaged_series();
      std::memcpy(&place, rest.data(), sizeof place);
      rest.remove_prefix(sizeof place);
      const size_t offset = place % flow::kLargestSessionFile;
      const size_t length = place >> kOffsetBits;
      const size_t room = kLineBytes - (offset % kLineBytes);
      if (length > std::min(room, rest.size())) return damaged_series();
      if (offset >= image.size()) image.resize(offset + room);
      std::fill_n(std::ranges::copy(rest.substr(0, length), &image[offset]).out, room - length, '\0');
      rest.remove_prefix(length);
    }
  }
  if (!image.starts_with(std::string_view(state_.bytes(), offsetof(SessionHeader, key))))
    return damaged_series();
  snapshot_bytes_ = series.front().value.size();
  snapshot_time_ = series.front().expires - kSeriesSeconds;
  return write_at(file_.get(), image, 0, "the flow state");
}

// Gives every table all its bytes, and makes room for the bits of the changed lines, which always come first.
Result<> FlowMirror::reserve_tables() {
  SessionHeader& header = state_.header();
  size_t end = flow::kFirstTable + flow::kChangedLinesBytes;
  for (const flow::Member& member : state_.members()) {
    for (const flow::PrintSet* set : {&member.private_text, &member.public_text, &member.facts}) {
      for (size_t table = 0; table < flow::kTableBytes.size(); ++table) {
        if (set->tables[table] != 0)
          end = std::max(end, size_t{set->tables[table]} + flow::kTableBytes[table]);
      }
    }
  }
  // A table's lines can be stored just before the header that leads to it.
  const size_t written = TRY(size_of_file(file_.get()));
  end = std::max(end, (written + 4095) / 4096 * 4096);
  if (end > flow::kLargestSessionFile) return damaged_series();
  TRY(write_at(file_.get(), std::string(end - written, '\0'), written, "the flow state"));
  header.end = static_cast<uint32_t>(end);
  header.changed_lines = flow::kFirstTable;
  header.has_changed_lines = 0;
  return {};
}

bool FlowMirror::header_differs() const {
  int64_t taken = 0;
  std::memcpy(&taken, header_.data() + kLastUsed, sizeof taken);
  return state_.header().last_used - taken > kLastUseSlack || used_held(state_) != held_ ||
         used_header(state_).substr(kAfterLastUsed) != std::string_view(header_).substr(kAfterLastUsed);
}

bool FlowMirror::has_changes() const { return state_.header().has_changed_lines != 0 || header_differs(); }

// Each mark is cleared before its line is read, so a change made meanwhile is taken now or next time.
void FlowMirror::add_table_lines(std::string& patch, bool all) {
  state_.header().has_changed_lines = 0;
  constexpr size_t kFirstLine = (flow::kFirstTable + flow::kChangedLinesBytes) / kLineBytes;
  // Not the header's `end`, which a gate moves before the table is there to be read.
  const size_t readable =
      std::min(size_of_file(file_.get()).value_or(0), flow::kLargestSessionFile) / kLineBytes;
  taken_bytes_.resize(std::max(taken_bytes_.size(), readable + 64));
  const std::span<uint64_t> marks = state_.changed_lines();
  for (size_t word = kFirstLine / 64; word < marks.size() && word * 64 < readable; ++word) {
    const std::atomic_ref mark(marks[word]);
    uint64_t changed = mark.load() == 0 ? 0 : mark.exchange(0);
    if (all) changed = ~uint64_t{0};
    for (; changed != 0; changed &= changed - 1) {
      const size_t line = (word * 64) + std::countr_zero(changed);
      char* const bucket = state_.bytes() + (line * kLineBytes);
      const size_t from = all ? 0 : taken_bytes_[line];
      const size_t to = filled_bytes(bucket);
      taken_bytes_[line] = static_cast<uint8_t>(to);
      if (to > from) add_piece(patch, (line * kLineBytes) + from, {bucket + from, to - from});
    }
  }
}

void FlowMirror::add_header_lines(std::string& patch, bool all) {
  const auto add_part = [&](size_t start, std::string now, std::string& before) {
    for (size_t at = 0; at < now.size(); at += kLineBytes) {
      const std::string_view line = std::string_view(now).substr(at, kLineBytes);
      if (all || at >= before.size() || line != std::string_view(before).substr(at, kLineBytes))
        add_piece(patch, start + at, without_last_zeros(line));
    }
    before = std::move(now);
  };
  add_part(0, std::string(used_header(state_)), header_);
  add_part(kHeld, std::string(used_held(state_)), held_);
}

std::vector<messages::UserRecord> FlowMirror::take_changes(int64_t now) {
  if (!has_changes()) return {};
  const bool is_snapshot = now - snapshot_time_ > kSeriesSeconds / 2 ||
                           next_ - first_ > std::max(kFewPatches, snapshot_bytes_ / kSnapshotBytesForPatch);
  std::string patch(1, is_snapshot ? kSnapshot : kPatch);
  add_table_lines(patch, is_snapshot);
  add_header_lines(patch, is_snapshot);

  std::vector<messages::UserRecord> records;
  if (is_snapshot) {
    for (; first_ < next_; ++first_) records.push_back({.key = series_key(first_)});
    snapshot_time_ = now;
    snapshot_bytes_ = patch.size();
  }
  records.push_back({series_key(next_++), std::move(patch), now + kSeriesSeconds});
  return records;
}

}  // namespace bulkhead::serve

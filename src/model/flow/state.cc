#include "model/flow/state.h"

#include <emmintrin.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "lib/base/hash.h"

namespace bulkhead::flow {
namespace {

// A bucket is one cache line of 32-bit tags, filled from the front. A print that finds its bucket full goes
// to the next table, so a search ends at the first bucket with room.
constexpr size_t kBucketBytes = kLineBytes;

uint32_t tag_of(Print print) { return static_cast<uint32_t>(print) | 1; }

// A bit for each slot that holds `tag`.
[[gnu::always_inline]] inline unsigned slots_holding(const uint32_t* bucket, uint32_t tag) {
  const auto* lanes = reinterpret_cast<const __m128i*>(bucket);
  const __m128i wanted = _mm_set1_epi32(static_cast<int>(tag));
  const auto pair = [&](int at) {
    return _mm_packs_epi32(_mm_cmpeq_epi32(_mm_load_si128(lanes + at), wanted),
                           _mm_cmpeq_epi32(_mm_load_si128(lanes + at + 1), wanted));
  };
  return _mm_movemask_epi8(_mm_packs_epi16(pair(0), pair(2)));
}

// Each table takes other bits, so that the prints of one full bucket spread out in the next.
uint32_t* bucket_in(char* start, size_t table, Print print) {
  const size_t bucket = std::rotr(static_cast<uint32_t>(print >> 32), static_cast<int>(table * 10)) &
                        ((kTableBytes[table] / kBucketBytes) - 1);
  return reinterpret_cast<uint32_t*>(start + (bucket * kBucketBytes));
}

// Returns those that found their buckets full. Buckets are seldom in the cache, so each is asked for early.
template <typename OnChange>
std::span<Print> add_to_table(char* start, size_t table, std::span<Print> prints, OnChange on_change) {
  constexpr ptrdiff_t kAhead = 16;
  Print* const begin = prints.data();
  Print* const end = begin + prints.size();
  Print* left = begin;
  for (const Print* at = begin; at != end && at - begin < kAhead; ++at)
    __builtin_prefetch(bucket_in(start, table, *at));
  for (const Print* at = begin; at != end; ++at) {
    if (end - at > kAhead) __builtin_prefetch(bucket_in(start, table, at[kAhead]));
    uint32_t* const bucket = bucket_in(start, table, *at);
    if (slots_holding(bucket, tag_of(*at)) != 0) continue;
    if (const unsigned free = slots_holding(bucket, 0); free != 0) {
      std::atomic_ref(bucket[std::countr_zero(free)]).store(tag_of(*at), std::memory_order_relaxed);
      on_change(bucket);
    } else {
      *left++ = *at;
    }
  }
  return {begin, left};
}

}  // namespace

void State::Unmap::operator()(char* base) const { ::munmap(base, kLargestSessionFile); }

Result<State> State::map(int file) {
  struct stat status{};
  if (::fstat(file, &status) != 0) return fail_errno("read the session's state");
  if (status.st_size < static_cast<off_t>(sizeof(SessionHeader)))
    return fail("the session's state is cut short");
  void* base = ::mmap(nullptr, kLargestSessionFile, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (base == MAP_FAILED) return fail_errno("map the session's state");
  return State(file, static_cast<char*>(base));
}

std::span<Member> State::members() const {
  return std::span(header().members).first(std::min<size_t>(header().member_count, kMostMembers));
}

std::string State::name_of(const Member& member) {
  return {member.name.data(), ::strnlen(member.name.data(), member.name.size())};
}

Print State::print(Subject subject, std::string_view bytes) const {
  const char prefix = static_cast<char>(subject);
  return load_word(Hmac(key_bytes(header())).sign({&prefix, 1}, bytes).data());
}

// Another gate wrote the offset, so it is kept within the mapping whatever it says.
char* State::table_of(const PrintSet& set, size_t table) const {
  const size_t offset = set.tables[table].load(std::memory_order_acquire) & ~(kBucketBytes - 1);
  return offset == 0 || offset + kTableBytes[table] > kLargestSessionFile ? nullptr : base_.get() + offset;
}

bool State::make_table(PrintSet& set, size_t table) const {
  const uint32_t size = kTableBytes[table];
  uint32_t offset = header().end;
  do {
    if (size_t{offset} + size > kLargestSessionFile) return false;
  } while (!header().end.compare_exchange_weak(offset, offset + size));
  // Written, not merely reserved: on a full disk a write fails, where a store to a hole would kill the gate.
  const std::string zeros(kTableBytes[0], '\0');
  for (size_t done = 0; done < size; done += zeros.size()) {
    if (::pwrite(file_, zeros.data(), zeros.size(), static_cast<off_t>(offset + done)) != std::ssize(zeros))
      return false;
  }
  uint32_t none = 0;
  set.tables[table].compare_exchange_strong(none, offset);
  return true;
}

std::span<uint64_t> State::changed_lines() const {
  const size_t offset = header().changed_lines & ~(kLineBytes - 1);
  if (offset == 0 || offset + kChangedLinesBytes > kLargestSessionFile) return {};
  return {reinterpret_cast<uint64_t*>(base_.get() + offset), kChangedLinesBytes / sizeof(uint64_t)};
}

void State::add(PrintSet& set, std::span<Print> prints, size_t tables) const {
  const std::span<uint64_t> changed = changed_lines();
  const auto note_change = [&](const uint32_t* bucket) {
    const size_t line = (reinterpret_cast<const char*>(bucket) - base_.get()) / kLineBytes;
    std::atomic_ref(changed[line / 64]) |= uint64_t{1} << (line % 64);
    if (header().has_changed_lines == 0) header().has_changed_lines = 1;
  };
  for (size_t table = 0; table < tables && !prints.empty(); ++table) {
    char* start = table_of(set, table);
    if (start == nullptr && set.overflowed == 0 && make_table(set, table)) start = table_of(set, table);
    if (start == nullptr) break;
    prints = changed.empty() ? add_to_table(start, table, prints, [](const uint32_t*) {})
                             : add_to_table(start, table, prints, note_change);
  }
  if (!prints.empty()) set.overflowed = 1;
}

bool State::contains(const PrintSet& set, Print print) const {
  for (size_t table = 0; table < kTableBytes.size(); ++table) {
    char* const start = table_of(set, table);
    if (start == nullptr) return false;
    const uint32_t* const bucket = bucket_in(start, table, print);
    if (slots_holding(bucket, tag_of(print)) != 0) return true;
    if (slots_holding(bucket, 0) != 0) return false;
  }
  return false;
}

}  // namespace bulkhead::flow

#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "confined/inspect/engine.h"

// The search that every byte of every message goes through. An anchor is a phrase without which a pattern
// cannot match. There are thousands, of everyday letters, which swamp Vectorscan's literal filter; but they
// begin only where words do, and few such places pass two quick tests: a sieve of first bytes, then a Bloom
// filter.
namespace bulkhead::inspect {

inline constexpr size_t kShortestAnchor = 4;
inline constexpr std::string_view kNeverBeginsAnchor = " '(),:;{}";

inline constexpr size_t kSieveBytes = 5;
inline constexpr size_t kSieveSlots = 32768;

inline size_t sieve_slot(uint64_t eight_bytes) {
  return (eight_bytes * (uint64_t{0x9e3779b97f} << (64 - (8 * kSieveBytes)))) >> 49;
}

// In the filter, an anchor is filed under the longest of these beginnings that it has.
inline constexpr std::array<size_t, 3> kAnchorKeyLengths{kShortestAnchor, 6, 8};
inline constexpr size_t kAnchorFilterWords = 2048;

// A key's place in a Bloom filter: two bits of one word.
struct FilterPlace {
  size_t word;
  unsigned first_bit;
  unsigned second_bit;
};

inline FilterPlace filter_place(uint64_t eight_bytes, size_t length) {
  const uint64_t hash = (eight_bytes & (~uint64_t{0} >> (64 - (8 * length)))) * 0x9e3779b97f4a7c15;
  return {hash >> 53, static_cast<unsigned>(hash >> 47) % 64, static_cast<unsigned>(hash >> 41) % 64};
}

struct Anchor {
  uint64_t head;    // Its first eight bytes, in an order that sorts as they do.
  uint32_t offset;  // In AnchorIndex::letters.
  uint32_t id;      // A Spelling, which has its length.
  int32_t prefix;   // The last anchor before it that it begins with, or -1.
};

struct AnchorIndex {
  std::span<const uint8_t, kSieveSlots> sieve;  // 1 where an anchor may begin.
  std::span<const uint64_t, kAnchorFilterWords> filter;
  std::span<const Anchor> anchors;  // Sorted by their letters.
  std::string_view letters;
};

AnchorIndex anchor_index();

// In the order of their beginnings. `text` is folded.
void find_anchors(std::string_view text, std::vector<Occurrence>& found);

}  // namespace bulkhead::inspect

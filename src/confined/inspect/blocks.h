#pragma once

#include <tmmintrin.h>

#include <array>
#include <cstdint>

// Sixteen bytes at a time. Nothing here needs more than SSSE3, which is the least that Vectorscan runs on.
namespace bulkhead::inspect {

using Block = __m128i;

inline Block load_block(const char* bytes) { return _mm_loadu_si128(reinterpret_cast<const Block*>(bytes)); }
inline Block block_of(char c) { return _mm_set1_epi8(c); }
inline unsigned bits_of(Block test) { return static_cast<unsigned>(_mm_movemask_epi8(test)); }

// Each test gives 0xff in the bytes that pass it. Bytes compare as signed.
inline Block is_byte(Block bytes, char c) { return _mm_cmpeq_epi8(bytes, block_of(c)); }
inline Block is_between(Block bytes, char first, char last) {
  // Moved so that the range ends at the greatest value, where one comparison tests it.
  return _mm_cmpgt_epi8(_mm_add_epi8(bytes, block_of(static_cast<char>(127 - last))),
                        block_of(static_cast<char>(126 - (last - first))));
}

inline Block in_lower_case(Block bytes) { return bytes | (is_between(bytes, 'A', 'Z') & block_of(0x20)); }
inline Block replaced(Block bytes, Block where, char with) {
  return (bytes & ~where) | (block_of(with) & where);
}

// For each set of dropped bytes among eight: the places of the others, and how many those are.
struct Packings {
  std::array<uint64_t, 256> places{};
  std::array<uint8_t, 256> counts{};
};

inline constexpr Packings kPackings = [] {
  Packings packings;
  for (unsigned dropped = 0; dropped < 256; ++dropped) {
    for (uint64_t place = 0; place < 8; ++place) {
      if (((dropped >> place) & 1) == 0)
        packings.places[dropped] |= place << (8 * packings.counts[dropped]++);
    }
  }
  return packings;
}();

// Writes the bytes whose bits are not set in `dropped`, and returns their end. It may write up to 16 bytes.
[[gnu::target("ssse3")]] inline char* store_except(Block bytes, unsigned dropped, char* out) {
  const auto low = static_cast<uint8_t>(dropped);
  const auto high = static_cast<uint8_t>(dropped >> 8);
  const Block packed = _mm_shuffle_epi8(
      bytes, _mm_set_epi64x(static_cast<int64_t>(kPackings.places[high] + 0x0808080808080808),
                            static_cast<int64_t>(kPackings.places[low])));
  _mm_storel_epi64(reinterpret_cast<Block*>(out), packed);
  out += kPackings.counts[low];
  _mm_storel_epi64(reinterpret_cast<Block*>(out), _mm_srli_si128(packed, 8));
  return out + kPackings.counts[high];
}

}  // namespace bulkhead::inspect

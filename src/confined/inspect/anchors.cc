#include "confined/inspect/anchors.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "confined/inspect/blocks.h"
#include "confined/inspect/fold.h"
#include "confined/inspect/rule_tables.h"

namespace bulkhead::inspect {
namespace {

constexpr size_t kStride = 64;

// A bit for each of the next kStride bytes at which an anchor could begin.
uint64_t beginnings(const char* bytes, bool after_word) {
  uint64_t word = 0;
  uint64_t never = 0;
  for (size_t at = 0; at < kStride; at += 16) {
    const Block block = load_block(bytes + at);
    const Block within_character = _mm_cmplt_epi8(block, block_of('\xc0'));
    word |= uint64_t{bits_of(is_between(block, 'a', 'z') | is_between(block, '0', '9'))} << at;
    never |= uint64_t{bits_of(within_character | is_byte(block, ' ') | is_between(block, '\'', ',') |
                              is_between(block, ':', ';') | is_byte(block, '{') | is_byte(block, '}'))}
             << at;
  }
  return ~never & ~(word & ((word << 1) | (after_word ? 1 : 0)));
}

uint64_t eight_bytes_at(const char* at) {
  uint64_t bytes = 0;
  std::memcpy(&bytes, at, sizeof bytes);
  return bytes;
}

// Has no branch that depends on a lookup: those would be mispredicted.
uint64_t sift(const uint8_t* sieve, const char* bytes, uint64_t places) {
  uint64_t kept = 0;
  for (; places != 0; places &= places - 1)
    kept |= places & -places & -uint64_t{sieve[sieve_slot(eight_bytes_at(bytes + std::countr_zero(places)))]};
  return kept;
}

bool passes_filter(const uint64_t* filter, uint64_t bytes) {
  const auto test = [&](size_t length) {
    const FilterPlace place = filter_place(bytes, length);
    return (filter[place.word] >> place.first_bit) & (filter[place.word] >> place.second_bit);
  };
  return ((test(kAnchorKeyLengths[0]) | test(kAnchorKeyLengths[1]) | test(kAnchorKeyLengths[2])) & 1) != 0;
}

// Every anchor that the text begins with is a prefix of the last one that sorts before the text.
[[gnu::noinline]] void add_anchors_at(const AnchorIndex& index, std::string_view text, size_t begin,
                                      uint64_t head, std::vector<Occurrence>& found) {
  const auto letters_of = [&](const Anchor& anchor) {
    return index.letters.substr(anchor.offset, std::bit_cast<Spelling>(anchor.id).length);
  };
  const std::string_view rest = text.substr(begin);
  const auto sorts_before = [&](const Anchor& anchor) {
    return anchor.head != head ? anchor.head < head : letters_of(anchor) <= rest;
  };
  ptrdiff_t at = std::ranges::partition_point(index.anchors, sorts_before) - index.anchors.begin() - 1;
  for (; at >= 0; at = index.anchors[at].prefix) {
    const std::string_view letters = letters_of(index.anchors[at]);
    if (rest.starts_with(letters))
      found.push_back({index.anchors[at].id, static_cast<uint32_t>(begin),
                       static_cast<uint32_t>(begin + letters.size())});
  }
}

}  // namespace

void find_anchors(std::string_view text, std::vector<Occurrence>& found) {
  const AnchorIndex index = anchor_index();
  const uint64_t* const filter = index.filter.data();
  std::array<char, kStride + sizeof(uint64_t)> padded{};
  found.clear();
  for (size_t at = 0; at < text.size(); at += kStride) {
    const char* bytes = text.data() + at;
    if (text.size() - at < padded.size()) {
      padded.fill(' ');
      text.copy(padded.data(), padded.size(), at);
      bytes = padded.data();
    }
    uint64_t places =
        sift(index.sieve.data(), bytes, beginnings(bytes, at > 0 && is_ascii_word(text[at - 1])));
    for (; places != 0; places &= places - 1) {
      const int place = std::countr_zero(places);
      const uint64_t head = eight_bytes_at(bytes + place);
      if (passes_filter(filter, head)) [[unlikely]]
        add_anchors_at(index, text, at + place, std::byteswap(head), found);
    }
  }
}

}  // namespace bulkhead::inspect

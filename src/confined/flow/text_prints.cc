#include "confined/flow/text_prints.h"

#include <algorithm>
#include <bit>

#include "confined/inspect/blocks.h"

namespace bulkhead::flow {
namespace {

constexpr size_t kWindow = kSureSpan - kPrintSpan + 2;
constexpr size_t kSlack = 64;  // Vector loads may run this far past the text.
constexpr size_t kShortCredential = 8;
constexpr size_t kLongCredential = 12;

using inspect::load_block;

// "+" is a space in a query string, and ">" begins a quoted line. `out` may be `in`.
[[gnu::target("ssse3")]] char* squeeze_blocks(const char* in, size_t size, char* out) {
  using inspect::is_byte;
  for (size_t at = 0; at < size; at += 16) {
    const inspect::Block bytes = load_block(in + at);
    const unsigned dropped = inspect::bits_of(inspect::is_between(bytes, 0, ' ') | is_byte(bytes, '\\') |
                                              is_byte(bytes, '+') | is_byte(bytes, '>'));
    out = inspect::store_except(inspect::in_lower_case(bytes), dropped, out);
  }
  return out;
}

}  // namespace

size_t TextPrinter::squeeze(std::string_view text) {
  if (squeezed_.size() < text.size() + kSlack) squeezed_.resize(text.size() + kSlack);
  char* const out = squeezed_.data();
  std::fill_n(out + text.copy(out, text.size()), 16, ' ');
  return squeeze_blocks(out, text.size(), out) - out;
}

// Printing every position would cost too much, so a position is chosen by the text that follows it: when, of
// the next kWindow ranks, the first or the last is the lowest ("closed syncmers"). Both sides then choose
// alike, and of any kWindow - 1 positions in a row at least one is chosen.
std::span<Print> TextPrinter::prints(std::string_view text) {
  const size_t size = squeeze(text);
  if (size < kPrintSpan) return {};
  if (ranks_.size() < size + kSlack) ranks_.resize(size + kSlack);
  if (prints_.size() < size) prints_.resize(size);
  const char* const bytes = squeezed_.data();
  char* const ranks = ranks_.data();
  for (size_t at = 0; at < size; at += 16) {
    const auto scrambled = [](__m128i v) {
      return _mm_add_epi8(v, _mm_slli_epi16(v, 3) & _mm_set1_epi8(-8));
    };
    const __m128i rank = scrambled(scrambled(scrambled(load_block(bytes + at)) ^ load_block(bytes + at + 1)) ^
                                   load_block(bytes + at + 2));
    _mm_storeu_si128(reinterpret_cast<__m128i*>(ranks + at), rank);
  }

  const size_t positions = size - kPrintSpan + 1;
  const auto key = key_;
  Print* out = prints_.data();
  for (size_t at = 0; at < positions; at += 16) {
    const __m128i ends = _mm_min_epu8(load_block(ranks + at), load_block(ranks + at + kWindow - 1));
    __m128i lowest = ends;
    for (size_t inner = 1; inner + 1 < kWindow; ++inner)
      lowest = _mm_min_epu8(lowest, load_block(ranks + at + inner));
    auto chosen = static_cast<unsigned>(_mm_movemask_epi8(_mm_cmpeq_epi8(ends, lowest)));
    if (positions - at < 16) chosen &= (1U << (positions - at)) - 1;
    for (; chosen != 0; chosen &= chosen - 1) {
      const char* const span = bytes + at + std::countr_zero(chosen);
      const uint64_t first = load_word(span);
      const uint64_t second = load_word(span + 8);
      const uint64_t last = load_word(span + kPrintSpan - 8);
      *out = mix(mix(first ^ key[0], second ^ key[1]) ^ key[4],
                 mix(load_word(span + 16) ^ key[2], last ^ key[3]) ^ key[5]);
      // A run such as "------" is in many unrelated texts, so it gets no print.
      out += first != second || first != last || first != std::rotr(first, 16) ? 1 : 0;
    }
  }
  return {prints_.data(), out};
}

Print TextPrinter::short_print(const char* at, size_t size) const {
  return mix(mix(load_word(at) ^ key_[6], load_word(at + size - 8) ^ key_[7]) ^ key_[4], key_[5] + size);
}

Print TextPrinter::credential_print(std::string_view credential) {
  const size_t size = squeeze(credential);
  if (size < kShortCredential) return 0;
  const size_t span = size < kLongCredential ? kShortCredential : kLongCredential;
  return short_print(squeezed_.data() + size - span, span);
}

std::span<const Print> TextPrinter::possible_credential_prints(std::string_view text) {
  const size_t size = squeeze(text);
  if (prints_.size() < 2 * size) prints_.resize(2 * size);
  Print* out = prints_.data();
  for (const size_t span : {kShortCredential, kLongCredential}) {
    for (size_t at = 0; at + span <= size; ++at) *out++ = short_print(squeezed_.data() + at, span);
  }
  return {prints_.data(), out};
}

}  // namespace bulkhead::flow

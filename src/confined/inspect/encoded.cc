#include "confined/inspect/encoded.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

#include "confined/inspect/blocks.h"

namespace bulkhead::inspect {
namespace {

constexpr size_t kShortestRun = 16;
constexpr size_t kShortestHexRun = 24;
constexpr size_t kProbeBytes = 12;
constexpr uint8_t kNoDigit = 0xff;

constexpr std::array<uint8_t, 256> digit_values(std::string_view alphabet, std::string_view other_alphabet) {
  std::array<uint8_t, 256> table{};
  table.fill(kNoDigit);
  for (size_t i = 0; i < alphabet.size(); ++i)
    table[alphabet[i]] = table[other_alphabet[i]] = static_cast<uint8_t>(i);
  return table;
}

constexpr auto kBase64 = digit_values("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/",
                                      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_");
constexpr auto kHex = digit_values("0123456789abcdef", "0123456789ABCDEF");

struct Encoding {
  const std::array<uint8_t, 256>& values;
  unsigned bits;
  size_t group;
  Probing probing;

  size_t probe() const { return bits == 6 ? kProbeBytes * 4 / 3 : kProbeBytes * 2; }
};

bool is_base64(char c) { return kBase64[static_cast<uint8_t>(c)] != kNoDigit; }
bool is_hex(char c) { return kHex[static_cast<uint8_t>(c)] != kNoDigit; }
bool is_control(char32_t c) { return (c < ' ' && (c < '\t' || c > '\r')) || c == 0x7f; }

// One bit for each of 64 bytes.
struct Masks {
  uint64_t base64 = 0;
  uint64_t hex = 0;
  uint64_t small = 0;  // Letters.
  uint64_t big = 0;    // Capitals and figures.
};

// Cheaper than classify(), and enough to pass over most text.
uint64_t base64_mask(const char* block) {
  uint64_t mask = 0;
  for (int at = 0; at < 64; at += 16) {
    const Block bytes = load_block(block + at);
    const Block digit = is_between(bytes | block_of(0x20), 'a', 'z') | is_between(bytes, '/', '9') |
                        is_byte(bytes, '+') | is_byte(bytes, '-') | is_byte(bytes, '_');
    mask |= uint64_t{bits_of(digit)} << at;
  }
  return mask;
}

Masks classify(const char* block, uint64_t base64) {
  Masks masks{base64};
  for (int at = 0; at < 64; at += 16) {
    const Block bytes = load_block(block + at);
    const Block lower = bytes | block_of(0x20);
    const Block digit = is_between(bytes, '0', '9');
    masks.hex |= uint64_t{bits_of(digit | is_between(lower, 'a', 'f'))} << at;
    masks.small |= uint64_t{bits_of(is_between(bytes, 'a', 'z'))} << at;
    masks.big |= uint64_t{bits_of(digit | is_between(bytes, 'A', 'Z'))} << at;
  }
  return masks;
}

// The bits that begin 16 ones in a row.
uint64_t unbroken_starts(uint64_t mask) {
  mask &= mask >> 1;
  mask &= mask >> 2;
  mask &= mask >> 4;
  return mask & (mask >> 8);
}

// The bits that begin 16 digits of base64 which look encoded: they have a small letter, and three capitals or
// figures within five places. Paths, names and rules of dashes seldom do, and are far more common.
uint64_t base64_starts(const Masks& masks) {
  const uint64_t big = masks.big;
  const uint64_t three = big & ((((big >> 1) | (big >> 2)) & ((big >> 3) | (big >> 4))) |
                                ((big >> 1) & (big >> 2)) | ((big >> 3) & (big >> 4)));
  return unbroken_starts(masks.base64) & ~unbroken_starts(~three) & ~unbroken_starts(~masks.small);
}

// The bits that begin six hex pairs with one character between them: "69 67 6e", "69:67:6e".
uint64_t spaced_hex_starts(uint64_t hex) {
  const uint64_t pairs = hex & (hex >> 1) & ~(hex >> 2);
  const uint64_t triples = pairs & (pairs >> 3) & (pairs >> 6);
  return triples & (triples >> 9);
}

// Whole groups first, then the bytes that the last digits complete.
size_t decode(std::string_view digits, const Encoding& encoding, char* out) {
  const uint8_t* const values = encoding.values.data();
  const auto value = [values](char digit) { return uint32_t{values[static_cast<uint8_t>(digit)]}; };
  char* const begin = out;
  const char* in = digits.data();
  const char* const end = in + digits.size();
  for (; encoding.bits == 6 && end - in >= 4; in += 4) {
    const uint32_t group = (value(in[0]) << 18) | (value(in[1]) << 12) | (value(in[2]) << 6) | value(in[3]);
    *out++ = static_cast<char>(group >> 16);
    *out++ = static_cast<char>(group >> 8);
    *out++ = static_cast<char>(group);
  }
  uint32_t held = 0;
  for (unsigned held_bits = 0; in != end; ++in) {
    held = (held << encoding.bits) | value(*in);
    held_bits += encoding.bits;
    if (held_bits >= 8) *out++ = static_cast<char>(held >> (held_bits -= 8));
  }
  return out - begin;
}

// Whether the first bytes have no controls, and the shape of UTF-8. They may begin or end within a character.
bool begins_with_text(std::string_view digits, const Encoding& encoding) {
  std::array<char, 16> decoded{};
  const size_t size = decode(digits.substr(0, encoding.probe()), encoding, decoded.data());
  const Block bytes = load_block(decoded.data());
  const unsigned high = bits_of(bytes);
  const unsigned continuing = bits_of(_mm_cmplt_epi8(bytes, block_of('\xc0')));
  const unsigned long_leads = bits_of(is_between(bytes, '\xe0', '\xf4'));
  const unsigned expected =
      ((high & ~continuing) << 1) | (long_leads << 2) | (bits_of(is_between(bytes, '\xf0', '\xf4')) << 3);
  const unsigned cut = ((1U << std::min(std::countr_one(continuing), 3)) - 1);
  const unsigned controls = bits_of((is_between(bytes, 0, 0x1f) & ~is_between(bytes, '\t', '\r')) |
                                    is_between(bytes, '\xf5', '\xff'));
  return size >= 10 && ((controls | (continuing ^ (expected | cut))) & ((1U << size) - 1)) == 0;
}

bool holds_text(std::string_view digits, const Encoding& encoding) {
  const size_t probe = encoding.probe();
  for (size_t at = 0; at < digits.size(); at += static_cast<size_t>(encoding.probing)) {
    if (begins_with_text(digits.substr(at), encoding)) return true;
  }
  if (digits.size() <= probe) return false;
  const auto whole_groups = [&](size_t count) { return count & ~(encoding.group - 1); };
  const size_t last = digits.size() - probe;
  return begins_with_text(digits.substr(whole_groups(last)), encoding) ||
         (last > probe && begins_with_text(digits.substr(whole_groups(last / 2)), encoding));
}

// A part at a time, or one chance stretch of letters would have a whole image decoded and read.
void append_decodings(std::string_view run, const Encoding& encoding, std::string& out) {
  constexpr size_t kPart = 768;  // A whole number of groups.
  for (size_t skipped = 0; skipped < encoding.group; ++skipped) {
    bool after_text = false;
    for (size_t at = skipped; at < run.size(); at += kPart) {
      const std::string_view digits = run.substr(at, kPart);
      const bool is_text = holds_text(digits, encoding);
      // The part after text may hold its last few letters, too few for a probe.
      if (is_text || after_text) {
        if (!after_text) out += '\n';
        const size_t begin = out.size();
        out.resize(begin + digits.size());
        out.resize(begin + decode(digits, encoding, out.data() + begin));
        std::replace_if(out.begin() + begin, out.end(), [](unsigned char c) { return is_control(c); }, ' ');
      }
      after_text = is_text;
    }
  }
}

// Takes the run at the start of `text`, and its further lines if it was wrapped.
void take_run(std::string_view& text, std::string& run) {
  run.clear();
  while (true) {
    const size_t size = std::ranges::find_if_not(text, [](char c) { return is_base64(c); }) - text.begin();
    run += text.substr(0, size);
    text.remove_prefix(size);
    const std::string_view next = text.substr(0, 16);
    const size_t gap = std::ranges::find_if(next, [](char c) { return c > ' '; }) - next.begin();
    if (size < kShortestRun || gap == 0 || gap == next.size() || !is_base64(next[gap])) return;
    text.remove_prefix(gap);
  }
}

void take_spaced_hex(std::string_view& text, std::string& run) {
  run.clear();
  while (text.size() >= 2 && is_hex(text[0]) && is_hex(text[1])) {
    run += text.substr(0, 2);
    text.remove_prefix(text.size() > 2 && !is_hex(text[2]) ? 3 : 2);
  }
}

void append_hex_decodings(std::string_view run, Probing probing, std::string& out) {
  // Any long enough stretch of hex covers one of the places that are tried.
  for (size_t at = kShortestHexRun - 1; at < run.size(); at += kShortestHexRun) {
    size_t begin = at + 1;
    while (begin > 0 && is_hex(run[begin - 1])) --begin;
    if (begin > at) continue;
    while (at < run.size() && is_hex(run[at])) ++at;
    if (at - begin >= kShortestHexRun)
      append_decodings(run.substr(begin, at - begin), {kHex, 4, 2, probing}, out);
  }
}

}  // namespace

void decode_runs(std::string_view text, Probing probing, std::string& out) {
  // A start within the first 46 bytes of a block can be recognised within that block.
  constexpr size_t kStep = 46;
  std::array<char, 64> padded{};
  std::string run;
  for (size_t at = 0; at + kShortestRun <= text.size();) {
    const char* block = text.data() + at;
    if (text.size() - at < padded.size()) {
      padded.fill(' ');
      text.copy(padded.data(), padded.size(), at);
      block = padded.data();
    }
    const uint64_t base64 = base64_mask(block);
    const Masks masks =
        (unbroken_starts(base64) | spaced_hex_starts(base64)) != 0 ? classify(block, base64) : Masks();
    const uint64_t unbroken = base64_starts(masks) | unbroken_starts(masks.hex);
    const size_t start = std::countr_zero(unbroken | spaced_hex_starts(masks.hex));
    if (start >= kStep) {
      at += kStep;
      continue;
    }
    at += start;
    if (((unbroken >> start) & 1) != 0) {
      while (at > 0 && is_base64(text[at - 1])) --at;
      text.remove_prefix(at);
      take_run(text, run);
      append_decodings(run, {kBase64, 6, 4, probing}, out);
    } else {
      text.remove_prefix(at);
      take_spaced_hex(text, run);
    }
    at = 0;
    append_hex_decodings(run, probing, out);
  }
}

}  // namespace bulkhead::inspect

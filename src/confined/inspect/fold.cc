#include "confined/inspect/fold.h"

#include <utf8proc.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "confined/inspect/blocks.h"
#include "lib/base/text.h"

namespace bulkhead::inspect {
namespace {

constexpr std::array<char, 128> kAsciiFolded = [] {
  std::array<char, 128> table{};
  for (int c = 0; c < 128; ++c) table[c] = static_cast<char>(c >= 'A' && c <= 'Z' ? c + 32 : c);
  for (const char c : std::string_view("\t\n\v\f\r_-*`+")) table[c] = ' ';
  table['\\'] = '/';
  return table;
}();

// Pairs of a character and the ASCII that it passes for. Greek capitals stand apart because their small
// forms look like other letters; Cyrillic is looked up in lower case, so that Russian words fold one way.
constexpr std::u32string_view kLookAlikes =
    U"ΑaΒbΕeΖzΗhΙiΚkΜmΝnΟoΡpΤtΥyΧxαaβbεeηnιiκkνvοoρpτtυuχxγyωwϲcϳj"
    U"аaвbеeкkмmнhоoрpсcтtуyхxѕsіiјjԁdԛqԝwһhӏlүyѵvԍg"
    U"օoսuոnհhզqցgıiɩiɑaɡgłlđdøoħhƅb"
    U"ᴀaʙbᴄcᴅdᴇeꜰfɢgʜhɪiᴊjᴋkʟlᴍmɴnᴏoᴘpʀrꜱsᴛtᴜuᴠvᴡwʏyᴢz"
    U"ᎪaᏴbᏟcᎠdᎬeᏀgᎻhᎥiᎫjᏦkᏞlᎷmᏢpᏒrᏚsᎢtᏙvᎳwᏃz"
    U"‘'’'ʼ'“\"”\"‐ ‑ ‒ – — − ⁄/∕/\u2028 \u2029 \u2800 ";

char32_t look_alike(char32_t c) {
  if (c < 0x80) return c;
  // Letters in circles and squares, in runs of 26 that have no decomposition.
  for (const char32_t a : {0x1f150, 0x1f170}) {
    if (c >= a && c < a + 26) return 'a' + (c - a);
  }
  const size_t at = kLookAlikes.find(c);
  return at == std::u32string_view::npos ? c : kLookAlikes[at + 1];
}

bool is_accent(char32_t c) { return (c >= 0x300 && c <= 0x36f) || (c >= 0x64b && c <= 0x652); }

// Kana, ideographs and Hangul syllables: many, and with nothing to fold.
bool is_east_asian(char32_t c) {
  return (c >= 0x3041 && c <= 0x30ff) || (c >= 0x3400 && c <= 0x9fff) || (c >= 0xac00 && c <= 0xd7a3);
}

std::string fold_character(char32_t c) {
  std::array<utf8proc_int32_t, 18> parts{};
  const auto options = static_cast<utf8proc_option_t>(UTF8PROC_DECOMPOSE | UTF8PROC_COMPAT);  // NOLINT
  const auto count =
      utf8proc_decompose_char(static_cast<utf8proc_int32_t>(c), parts.data(), parts.size(), options, nullptr);
  std::string folded;
  for (ptrdiff_t i = 0; i < std::min<ptrdiff_t>(count, parts.size()); ++i) {
    if (is_accent(parts[i])) continue;
    const auto lower = utf8proc_tolower(static_cast<utf8proc_int32_t>(look_alike(parts[i])));
    const char32_t plain = look_alike(lower);
    append_utf8(folded, plain < 0x80 ? kAsciiFolded[plain] : plain);
  }
  return folded;
}

// kAsciiFolded, over whole blocks. Stops at the first byte that is not ASCII, or the last whole block.
[[gnu::target("ssse3")]] char* fold_blocks(const char*& at, const char* stop, bool& after_space, char* out) {
  const char* in = at;
  unsigned carry = after_space ? 1 : 0;
  for (; stop - in >= 16; in += 16) {
    const Block bytes = load_block(in);
    const Block space = is_between(bytes, '\t', '\r') | is_byte(bytes, ' ') | is_between(bytes, '*', '+') |
                        is_byte(bytes, '-') | is_between(bytes, '_', '`');
    const Block folded = replaced(replaced(in_lower_case(bytes), space, ' '), is_byte(bytes, '\\'), '/');
    const unsigned spaces = bits_of(space);
    const unsigned before = (spaces << 1) | carry;
    if (const unsigned high = bits_of(bytes); high != 0) {
      const int ascii = std::countr_zero(high);
      out = store_except(folded, (spaces & before) | (~0U << ascii), out);
      carry = (before >> ascii) & 1;
      in += ascii;
      break;
    }
    out = store_except(folded, spaces & before, out);
    carry = spaces >> 15;
  }
  at = in;
  after_space = carry != 0;
  return out;
}

}  // namespace

const Folder::Folded& Folder::look_up(char32_t c) {
  Folded& slot = recent_[(c ^ (c >> 8)) % recent_.size()];
  if (slot.from != c) {
    const std::string folded = c == kBadUtf8 ? "?" : fold_character(c);
    slot.from = c;
    slot.size = static_cast<uint8_t>(folded.copy(slot.bytes.data(), slot.bytes.size()));
  }
  return slot;
}

// Consumes `text` until at least `enough` bytes are in the buffer, and returns how many are.
size_t Folder::fold_until(std::string_view& text, size_t enough) {
  size_t size = 0;
  bool after_space = false;
  while (!text.empty() && size < enough) {
    const size_t room = size + text.size() + sizeof(Folded);
    if (buffer_.size() < room) buffer_.resize(room + (room / 4));
    char* const out = buffer_.data();

    const char* at = text.data();
    const char* const stop = at + std::min(text.size(), enough - size);
    if (static_cast<signed char>(*at) >= 0) size = fold_blocks(at, stop, after_space, out + size) - out;
    for (; at != stop && static_cast<signed char>(*at) >= 0; ++at) {
      const char folded = kAsciiFolded[*at & 0x7f];
      const bool space = folded == ' ';
      out[size] = folded;
      size += 1 - (static_cast<size_t>(space) & static_cast<size_t>(after_space));
      after_space = space;
    }
    text.remove_prefix(at - text.data());
    if (at == stop) continue;

    const char32_t c = take_code_point(text);
    if (is_east_asian(c)) {
      std::memcpy(out + size, at, 3);
      size += 3;
      after_space = false;
    } else if (const Folded& folded = look_up(c); folded.size > 0) {
      const bool space = folded.size == 1 && folded.bytes[0] == ' ';
      std::memcpy(out + size, folded.bytes.data(), folded.bytes.size());
      size += space && after_space ? 0 : folded.size;
      after_space = space;
    }
  }
  return size;
}

std::string_view Folder::fold(std::string_view text) {
  const size_t size = fold_until(text, SIZE_MAX);
  return {buffer_.data(), size};
}

std::string_view Folder::unfold(std::string_view text, size_t begin, size_t end) {
  std::string_view from_begin = text;
  fold_until(from_begin, begin);
  std::string_view from_end = text;
  fold_until(from_end, end);
  return from_begin.substr(0, from_begin.size() - from_end.size());
}

bool imitates_latin(char32_t c) {
  const bool latin_letter = c < 0x250 || (c >= 0x1e00 && c <= 0x1eff);
  if (latin_letter || c == kBadUtf8 || is_east_asian(c)) return false;
  const std::string folded = fold_character(c);
  const auto category = utf8proc_category(static_cast<utf8proc_int32_t>(c));
  const bool letter = category == UTF8PROC_CATEGORY_LU || category == UTF8PROC_CATEGORY_LL;
  return letter && folded.size() == 1 && is_ascii_word(folded[0]);
}

}  // namespace bulkhead::inspect

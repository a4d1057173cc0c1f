#include "confined/flow/held.h"

#include <algorithm>
#include <cstring>

#include "confined/inspect/credential_finder.h"
#include "confined/inspect/fold.h"
#include "lib/json/json.h"

namespace bulkhead::flow {
namespace {

constexpr size_t kMiddle = 16;
constexpr std::string_view kMarkStart = "[bulkhead-redacted:";
constexpr size_t kMarkDigits = 8;

size_t middle_of(size_t length) { return (length - kMiddle) / 2; }

uint16_t filter_at(const std::array<uint64_t, 8>& key, const char* middle) {
  return static_cast<uint16_t>(mix(load_word(middle) ^ key[6], load_word(middle + 8) ^ key[7]) >> 32);
}

std::string percent_encoded(std::string_view value) {
  std::string encoded;
  for (const char c : value) {
    const bool plain = inspect::is_ascii_word(c) || std::string_view("-._~").contains(c);
    encoded += plain ? std::string(1, c) : fmt::format("%{:02X}", static_cast<uint8_t>(c));
  }
  return encoded;
}

Strings spellings_of(std::string_view value) {
  const std::string quoted = json_quote(value);
  Strings spellings{std::string(value), to_hex(value), percent_encoded(value),
                    quoted.substr(1, quoted.size() - 2)};
  // Inside a longer base64 text the value may start at any of three offsets, and the digits at its two ends
  // depend on the bytes beside it. So each offset is recorded, without those digits.
  for (size_t shift = 0; shift < 3; ++shift) {
    const std::string shifted = std::string(shift, '\0') + std::string(value);
    const size_t first = ((shift * 8) + 5) / 6;
    const size_t count = (shifted.size() * 8 / 6) - first;
    spellings.push_back(to_base64(shifted).substr(first, count));
    spellings.push_back(to_base64url(shifted).substr(first, count));
  }
  return spellings;
}

bool has_digest(const HeldPrint& held, std::string_view digest) {
  return std::memcmp(held.digest.data(), digest.data(), held.digest.size()) == 0;
}

}  // namespace

Result<> hold_credential(const State& state, size_t member, std::string_view value) {
  value = trim(value);
  if (!inspect::is_long_and_random(value)) return {};
  SessionHeader& header = state.header();
  const Hmac hmac(key_bytes(header));
  for (const std::string& spelling : spellings_of(value)) {
    const std::string digest = hmac.sign(spelling);
    const auto all = std::span(header.held).first(std::min<size_t>(header.held_count, kMostHeldPrints));
    if (std::ranges::any_of(all, [&](const HeldPrint& held) {
          return held.length != 0 && held.member == member && has_digest(held, digest);
        }))
      continue;
    const size_t index = header.held_count++;
    if (index >= kMostHeldPrints)
      return fail("this session holds too many credentials. Restart the client, or set BULKHEAD_SESSION.");
    HeldPrint& held = header.held[index];
    held.member = static_cast<uint16_t>(member);
    held.filter = filter_at(header.key, spelling.data() + middle_of(spelling.size()));
    digest.copy(held.digest.data(), held.digest.size());
    held.length = static_cast<uint32_t>(spelling.size());
  }
  return {};
}

void HeldCredentials::catch_up() {
  const size_t count = std::min<size_t>(header_.held_count, kMostHeldPrints);
  filters_.resize(65536 / 64);
  // `known_` does not advance past an entry that another gate is still writing, so that is read again next
  // time.
  for (size_t index = known_; index < count; ++index) {
    const HeldPrint& held = header_.held[index];
    if (held.length == 0) continue;
    filters_[held.filter / 64] |= uint64_t{1} << (held.filter % 64);
    if (index == known_) ++known_;
  }
}

void HeldCredentials::confirm(std::string_view text, size_t middle, uint16_t filter,
                              std::vector<HeldOccurrence>& found) const {
  for (const HeldPrint& held :
       std::span(header_.held).first(std::min<size_t>(header_.held_count, kMostHeldPrints))) {
    const size_t length = held.length;
    if (length < kMiddle || held.filter != filter || middle < middle_of(length)) continue;
    const size_t begin = middle - middle_of(length);
    if (!has_digest(held, hmac_.sign(text.substr(begin, length)))) continue;
    if (found.empty() || found.back().begin != begin || found.back().length != length)
      found.push_back({begin, length});
    found.back().owners.push_back(held.member);
  }
}

std::vector<HeldOccurrence> HeldCredentials::find(std::string_view text) {
  std::vector<HeldOccurrence> found;
  if (empty() || text.size() < kMiddle) return found;
  catch_up();
  const auto key = header_.key;
  const uint64_t* const filters = filters_.data();
  for (size_t at = 0; at + kMiddle <= text.size(); ++at) {
    const uint16_t filter = filter_at(key, text.data() + at);
    if (((filters[filter / 64] >> (filter % 64)) & 1) != 0) [[unlikely]]
      confirm(text, at, filter, found);
  }
  std::ranges::sort(found, {}, &HeldOccurrence::begin);
  return found;
}

std::optional<std::string> HeldCredentials::redact(std::string_view text) {
  const auto found = find(text);
  if (found.empty()) return std::nullopt;
  const std::string mark =
      fmt::format("{}{}]", kMarkStart, to_hex(hmac_.sign("mark")).substr(0, kMarkDigits));
  std::string redacted;
  size_t done = 0;
  for (const HeldOccurrence& occurrence : found) {
    if (occurrence.begin >= done) redacted.append(text.substr(done, occurrence.begin - done)).append(mark);
    done = std::max(done, occurrence.begin + occurrence.length);
  }
  return redacted.append(text.substr(done));
}

bool has_redaction_mark(std::string_view text) {
  for (size_t at = text.find(kMarkStart); at != std::string_view::npos; at = text.find(kMarkStart, at + 1)) {
    const std::string_view digits = text.substr(at + kMarkStart.size(), kMarkDigits);
    if (digits.size() == kMarkDigits && from_hex(digits)) return true;
  }
  return false;
}

}  // namespace bulkhead::flow

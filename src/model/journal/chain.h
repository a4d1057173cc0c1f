#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

#include "lib/base/hash.h"

// The stored form of one launch: lines chained by HMAC, and a head that says where they end.
//
// digest(n) = HMAC(launch key, tag(n - 1) + line n up to its "mac" member). A line shows only the first half
// of its digest, its tag. The second half is only ever in the head, and only for the newest line, so nobody
// without the key can make the head fit a shortened chain.
namespace bulkhead::journal {

inline constexpr int64_t kFormatVersion = 1;
inline constexpr size_t kTagSize = 16;
inline constexpr std::string_view kLineStart = R"({"version":1,"time":")";
inline constexpr std::string_view kSequenceKey = R"(","sequence":)";
inline constexpr size_t kTimeSize = 24;

std::string first_digest(const Hmac& key);
std::string_view tag_of(std::string_view digest);

// Closes an open JSON object with its "mac" member and a line end. Returns the digest.
std::string sign_line(std::string& line, const Hmac& key, std::string_view previous_tag);

// These take a line without its end, and read fixed places rather than parse it.
std::optional<std::string> digest_if_signed(std::string_view line, const Hmac& key,
                                            std::string_view previous_tag);
std::string tag_of_line(std::string_view line);
std::string_view time_of_line(std::string_view line);
uint64_t sequence_of_line(std::string_view line);  // Zero if there is none.

struct Position {
  uint64_t sequence = 0;
  uint64_t offset = 0;  // In the newest segment.
  int64_t time = 0;
  std::array<char, 32> digest{};
};

// What had reached the disk at the last sync: all that can be asked for after a power cut.
struct Checkpoint {
  uint64_t sequence = 0;
  uint64_t closed = 0;
  std::array<char, kTagSize> tag{};
  std::array<char, 40> boot{};
  std::array<char, 32> mac{};
};

// Mapped by both the gate and the monitor. It fits one sector, so the disk holds all of a version or none.
struct Head {
  static constexpr std::string_view kMagic = "bulkhead head 1\n";

  std::array<char, kMagic.size()> magic{};
  uint64_t commits = 0;  // Its low bit picks the slot, so that a kill never leaves half a Position.
  uint32_t dirty = 0;    // The monitor has been asked to sync.
  int32_t sync_error = 0;
  std::array<Position, 2> slots{};
  Checkpoint synced;
};
static_assert(sizeof(Head) == 248 && std::has_unique_object_representations_v<Head>);

Position current_position(Head& head);
void commit_position(Head& head, const Position& position);

Checkpoint make_checkpoint(const Hmac& key, const Position& position, bool closed, std::string_view boot);
bool is_signed(const Checkpoint& checkpoint, const Hmac& key);

template <size_t N>
std::string_view as_text(const std::array<char, N>& bytes) {
  return {bytes.data(), N};
}

}  // namespace bulkhead::journal

#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

// The session file, version 1, in the machine's byte order. All zeros is the empty value of every part.
// Gates share it with no lock: each writes to its own Member, and publishes a part only once it is whole,
// so a gate may die at any instruction.
namespace bulkhead::flow {

inline constexpr std::array<char, 12> kSessionMagic{"bulkhead-fl"};
inline constexpr uint32_t kSessionVersion = 1;
inline constexpr size_t kMostMembers = 128;
inline constexpr size_t kMostHeldPrints = 2048;
inline constexpr size_t kLargestSessionFile = size_t{32} << 20;

// A set of fingerprints, as hash tables of growing size. Each is made when the one before overflows.
struct PrintSet {
  std::array<std::atomic<uint32_t>, 4> tables;  // Offsets in the file.
  std::atomic<uint8_t> overflowed;              // Something could not be added.
};

// One server of the session. It outlasts its gates.
struct Member {
  std::array<char, 128> name;
  std::atomic<uint8_t> labels;
  std::atomic<uint8_t> gave;              // The kGave bits.
  std::atomic<uint8_t> sequence_allowed;  // From every source. Only earlier releases set it.
  std::array<std::atomic<uint8_t>, kMostMembers> content_allowed_from;
  PrintSet private_text;
  PrintSet public_text;
  PrintSet facts;  // See Subject in state.h.
};

// What the session has taken in from a member.
inline constexpr uint8_t kGaveAnything = 1;
inline constexpr uint8_t kGavePrivate = 2;
inline constexpr uint8_t kGaveUntrusted = 4;
inline constexpr uint8_t kGaveFlagged = 8;
inline constexpr uint8_t kGaveCredential = 16;

// One spelling of a credential that bulkhead holds for a member.
struct HeldPrint {
  std::atomic<uint32_t> length;  // Written last.
  uint16_t member;
  uint16_t filter;  // A few bits of a hash of its middle.
  std::array<char, 16> digest;
};

struct SessionHeader {
  std::array<char, 12> magic;
  uint32_t version;
  std::array<uint64_t, 8> key;
  std::atomic<int64_t> last_used;  // Unix seconds.
  std::atomic<uint32_t> end;       // Of the tables.
  std::atomic<uint32_t> member_count;
  std::atomic<uint32_t> changes;  // Counts the times that a member joined, or shared more.
  std::atomic<uint32_t> held_count;
  std::array<Member, kMostMembers> members;
  std::array<HeldPrint, kMostHeldPrints> held;

  // For a session that is copied to shared state; zero in any other. The offset of a bit for each line of the
  // file, which whoever changes a table sets, and whether any is set.
  std::atomic<uint32_t> changed_lines;
  std::atomic<uint32_t> has_changed_lines;
};

static_assert(sizeof(Member) == 320 && sizeof(HeldPrint) == 24 && sizeof(SessionHeader) == 90224);

inline constexpr uint32_t kFirstTable = (sizeof(SessionHeader) + 4095) / 4096 * 4096;

// A line is one bucket of a table.
inline constexpr size_t kLineBytes = 64;
inline constexpr size_t kChangedLinesBytes = kLargestSessionFile / kLineBytes / 8;
inline constexpr std::array<uint32_t, 4> kTableBytes{64 << 10, 512 << 10, 4 << 20, 8 << 20};

// A session with no client process to watch ends when nothing has used it for this long.
inline constexpr int64_t kIdleSessionSeconds = int64_t{12} * 3600;

}  // namespace bulkhead::flow

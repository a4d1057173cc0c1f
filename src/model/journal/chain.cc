#include "model/journal/chain.h"

#include <algorithm>
#include <atomic>
#include <charconv>
#include <cstddef>

namespace bulkhead::journal {
namespace {

constexpr std::string_view kMacStart = R"(,"mac":")";
constexpr std::string_view kMacEnd = "\"}";
constexpr size_t kMacSize = kMacStart.size() + (2 * kTagSize) + kMacEnd.size();

void append_mac(std::string& line, std::string_view digest) {
  line.append(kMacStart).append(to_hex(tag_of(digest))).append(kMacEnd);
}

std::string checkpoint_mac(const Checkpoint& checkpoint, const Hmac& key) {
  return key.sign("checkpoint", {reinterpret_cast<const char*>(&checkpoint), offsetof(Checkpoint, mac)});
}

}  // namespace

std::string first_digest(const Hmac& key) { return key.sign("start"); }
std::string_view tag_of(std::string_view digest) { return digest.substr(0, kTagSize); }

std::string sign_line(std::string& line, const Hmac& key, std::string_view previous_tag) {
  std::string digest = key.sign(previous_tag, line);
  append_mac(line, digest);
  line += '\n';
  return digest;
}

std::optional<std::string> digest_if_signed(std::string_view line, const Hmac& key,
                                            std::string_view previous_tag) {
  if (line.size() < kMacSize) return std::nullopt;
  const size_t body = line.size() - kMacSize;
  std::string digest = key.sign(previous_tag, line.substr(0, body));
  std::string expected;
  append_mac(expected, digest);
  if (!equal_in_constant_time(line.substr(body), expected)) return std::nullopt;
  return digest;
}

std::string tag_of_line(std::string_view line) {
  if (line.size() < kMacSize) return {};
  return from_hex(line.substr(line.size() - kMacSize + kMacStart.size(), 2 * kTagSize)).value_or("");
}

std::string_view time_of_line(std::string_view line) {
  return line.starts_with(kLineStart) ? line.substr(kLineStart.size(), kTimeSize) : std::string_view();
}

uint64_t sequence_of_line(std::string_view line) {
  line.remove_prefix(std::min(line.size(), kLineStart.size() + kTimeSize));
  if (!line.starts_with(kSequenceKey)) return 0;
  uint64_t sequence = 0;
  std::from_chars(line.data() + kSequenceKey.size(), line.data() + line.size(), sequence);
  return sequence;
}

Position current_position(Head& head) {
  const std::atomic_ref commits(head.commits);
  Position position;
  // Bounded, because the other process is not trusted ever to stop.
  for (int attempt = 0; attempt < 1000; ++attempt) {
    const uint64_t before = commits.load(std::memory_order_acquire);
    position = head.slots[before & 1];
    std::atomic_thread_fence(std::memory_order_acquire);
    if (commits.load(std::memory_order_relaxed) == before) break;
  }
  return position;
}

void commit_position(Head& head, const Position& position) {
  const std::atomic_ref commits(head.commits);
  const uint64_t before = commits.load(std::memory_order_relaxed);
  head.slots[~before & 1] = position;
  commits.store(before + 1, std::memory_order_release);
  std::atomic_thread_fence(std::memory_order_release);
  head.slots[before & 1] = {};  // The old digest would let the newest record be cut off.
}

Checkpoint make_checkpoint(const Hmac& key, const Position& position, bool closed, std::string_view boot) {
  Checkpoint checkpoint{.sequence = position.sequence, .closed = closed ? 1U : 0U};
  as_text(position.digest).copy(checkpoint.tag.data(), kTagSize);
  boot.copy(checkpoint.boot.data(), checkpoint.boot.size());
  checkpoint_mac(checkpoint, key).copy(checkpoint.mac.data(), checkpoint.mac.size());
  return checkpoint;
}

bool is_signed(const Checkpoint& checkpoint, const Hmac& key) {
  return equal_in_constant_time(as_text(checkpoint.mac), checkpoint_mac(checkpoint, key));
}

}  // namespace bulkhead::journal

#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "lib/base/result.h"
#include "model/flow/session_layout.h"

namespace bulkhead::flow {

using Print = uint64_t;

// What a fingerprint is of. Equal bytes under different subjects give unrelated prints. The values
// are stored, so new ones go last.
enum class Subject : uint8_t {
  tool_name,
  tool_shape,
  odd_tool_shape,
  path_read,
  path_written,
  path_above_read,
  path_above_written,
  credential,
  name_below_read,  // A folder, and the last name of a grant somewhere below it.
  name_below_written,
  wrote_for,              // The name of a server that can read something that this one wrote.
  sequence_allowed_from,  // A server's name.
  call_asked_about,       // The digest of a call that a hook had its client ask about.
  host_allowed,           // A host that such a call went to.
  managed_source,         // The `from` of a managed flow that starts at this server.
};

// The session file, mapped. It makes no system call but to add a table.
class State {
 public:
  // Borrows `file`, which must hold a header already.
  static Result<State> map(int file);

  SessionHeader& header() const { return *reinterpret_cast<SessionHeader*>(base_.get()); }
  std::span<Member> members() const;
  static std::string name_of(const Member& member);

  Print print(Subject subject, std::string_view bytes) const;

  // `tables` bounds the set: they take 64 KiB, 512 KiB, 4 MiB and 8 MiB.
  // `prints` is used as working memory.
  void add(PrintSet& set, std::span<Print> prints, size_t tables) const;
  void add(PrintSet& set, Print print, size_t tables) const { add(set, {&print, 1}, tables); }
  bool contains(const PrintSet& set, Print print) const;

  char* bytes() const { return base_.get(); }
  std::span<uint64_t> changed_lines() const;  // Empty unless the session is copied to shared state.

 private:
  struct Unmap {
    void operator()(char* base) const;
  };

  State(int file, char* base) : file_(file), base_(base) {}
  char* table_of(const PrintSet& set, size_t table) const;
  bool make_table(PrintSet& set, size_t table) const;

  int file_;
  std::unique_ptr<char, Unmap> base_;
};

// A keyed multiply-and-fold. Fast, and enough to keep a stranger from aiming at one bucket.
inline uint64_t mix(uint64_t left, uint64_t right) {
  const auto product = __uint128_t{left} * right;
  return static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64);
}

inline uint64_t load_word(const char* bytes) {
  uint64_t word = 0;
  __builtin_memcpy(&word, bytes, sizeof word);
  return word;
}

inline std::string_view key_bytes(const SessionHeader& header) {
  return {reinterpret_cast<const char*>(header.key.data()), sizeof header.key};
}

}  // namespace bulkhead::flow

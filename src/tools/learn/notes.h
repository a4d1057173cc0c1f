#pragma once

#include <compare>
#include <cstdint>
#include <set>
#include <string>

#include "lib/base/environment.h"
#include "lib/store/stored.h"
#include "model/policy/policy.h"

// What a server was seen to try in vain, kept until the user has looked at it.
namespace bulkhead::learn {

struct Want {
  std::string key;      // The policy key that governs it: "read", "write", "exec", "sockets" or "hosts".
  std::string subject;  // A resolved path, or a host.
  auto operator<=>(const Want&) const = default;
};

struct Notes {
  std::set<Want> wants;
  int64_t watch_until = 0;  // Unix milliseconds. Launches before then are observed.
  int64_t reviewed = 0;     // The journal's refusals before then have been looked at.
};

// A server decides what it tries, so it must not decide how much we keep.
inline constexpr size_t kMostWants = 500;

store::File notes_file(const policy::Entry& entry, const Caller& caller);
Result<Notes> read_notes(const store::File& file);
Result<> change_notes(const store::File& file, const std::function<void(Notes&)>& change);

bool is_watched(const policy::Entry& entry, const Caller& caller);

}  // namespace bulkhead::learn

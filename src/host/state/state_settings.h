#pragma once

#include <optional>
#include <span>
#include <string>

#include "lib/base/environment.h"
#include "lib/base/fd.h"
#include "lib/base/text.h"

namespace bulkhead::state {

inline constexpr const char* kUrlVariable = "BULKHEAD_STATE";
inline constexpr const char* kKeyFileVariable = "BULKHEAD_STATE_KEY_FILE";

// Where the shared state is. It has no secret in memory, so any process may be forked from its holder.
struct Settings {
  // A memory file with the URL and libpq's PG* variables. A child that opens the database must keep it.
  Fd connection;
  std::string key_file;   // Absolute.
  Strings private_files;  // The key, and libpq's files of passwords and keys. No sandbox may see them.
};

// Takes --state and --state-key-file from `words`, or else their variables. Empty if there is no URL.
// It overwrites the URL where it stands and removes the PG* variables, so call it before either is copied.
Result<std::optional<Settings>> take_settings(std::span<char*> words, const Environment& environment);

// Returns the URL, and puts the PG* variables back for libpq. For a process that forks nothing afterwards.
Result<std::string> reveal_connection(const Settings& settings);

}  // namespace bulkhead::state

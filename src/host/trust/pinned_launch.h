#pragma once

#include <string>
#include <string_view>

#include "host/trust/admit.h"
#include "host/trust/lock.h"

// Making and comparing PinnedLaunches.
namespace bulkhead::trust {

// The entry as it is pinned. Of an ad-hoc entry, whose command line may hold any token, every argument and
// value is hidden; of an unnamed one, only the command is kept.
Json pinned_entry(const policy::Entry& entry);
Result<policy::Entry> entry_of(const PinnedLaunch& launch);

// With "~" for the home folder, by either of its names.
std::string portable_path(std::string_view path, const Caller& caller);

// Those of the grants that lead elsewhere than they say.
std::map<std::string, Strings> links_of(const Facts& facts, const Caller& caller);

// Why `now` needs an approval that `pinned` does not give, a sentence each.
Result<Strings> objections(const PinnedLaunch& pinned, const PinnedLaunch& now, const Caller& caller);

// `now`, with what `pinned` knows of the same command in other projects, and its package.
PinnedLaunch carried_over(const PinnedLaunch& pinned, PinnedLaunch now);

bool same_command(const Json& left_entry, const Json& right_entry);

}  // namespace bulkhead::trust

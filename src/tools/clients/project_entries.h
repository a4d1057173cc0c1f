#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lib/base/environment.h"
#include "model/policy/policy.h"

// The policy entries that go with a project, for its committed client files. No launch reads them: a
// colleague copies them into their own policy with `wrap --adopt`, and so a stranger's repository grants
// itself nothing.
namespace bulkhead::clients {

inline constexpr std::string_view kProjectEntriesFile = ".bulkhead.toml";

// In that folder or one above it, but not beyond its repository or in the home folder.
std::optional<std::string> find_project_entries(const std::string& folder, const Caller& caller);

// What to tell a user whose policy lacks an entry, if the project at `folder` has such a file. Else empty.
std::string advice_to_adopt(const std::string& folder, const Caller& caller);

// Only the file's servers count: its flows, journal and the rest are not the project's to choose.
Result<std::vector<policy::Entry>> read_project_entries(const std::string& file);

// With "${workspace}" and "~" for those folders. Fails if a path of this user's would remain.
Result<policy::Entry> portable_entry(const policy::Entry& entry, const std::string& project,
                                     const std::string& home);

Result<> publish_entry(const policy::Entry& portable, const std::string& project);
Result<> withdraw_entry(const std::string& name,
                        const std::string& project);  // The last one takes the file too.

}  // namespace bulkhead::clients

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/policy/policy.h"
#include "model/profiles/profile.h"

namespace bulkhead::flow {

using Labels = uint8_t;
inline constexpr Labels kPrivate = 1;    // What it returns may be the user's own.
inline constexpr Labels kUntrusted = 2;  // What it returns may have been written by a stranger.
inline constexpr Labels kOutbound = 4;   // What it is sent may leave the machine.
inline constexpr Labels kAllLabels = kPrivate | kUntrusted | kOutbound;

Strings label_names(Labels labels);

// What follows from the entry's grants, whatever the server says of itself.
Labels enforced_labels(const policy::Entry& entry);

struct ToolLabels {
  Labels labels = 0;
  bool reads_only = false;
  bool stated = false;  // By the policy, whose word is final.
};

// The policy's labels where it gives any. Else the profile's, with those of any grant that the profile does
// not foresee. Else the enforced ones.
ToolLabels labels_of(const policy::Entry& entry, const std::optional<profiles::Profile>& profile,
                     std::optional<std::string_view> tool);

struct PathGrant {
  std::string path;  // Resolved.
  bool writable = false;
};

// What a server takes on from another through a path that both can reach: from a writer, what its text is;
// from a reader, where text may go.
Labels labels_through_path(Labels theirs, bool they_write, bool we_write);

struct SharedPath {
  std::string with;       // The other server.
  std::string subfolder;  // The name of the shared part, when it is only a part of this server's grant.
  Labels labels = 0;      // What comes with it, also from the servers behind that one.
};

}  // namespace bulkhead::flow

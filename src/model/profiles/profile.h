#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/policy/policy.h"

// What is known of well-known servers: one TOML file each, in data/.
namespace bulkhead::profiles {

enum class PathAccess { read, write };

struct Credential {
  std::string variable;
  std::string flag;    // An argument that may carry it instead, such as "--api-key".
  std::string query;   // The URL parameter that it is sent in, if it is not sent in a header.
  bool plain = false;  // The server signs or encodes with it, so a placeholder would not work.
};

// What `wrap` offers to write into the policy. None of it has any effect at launch.
struct Proposal {
  Strings hosts;
  Strings hosts_from;  // Variables that name a self-hosted instance, which then replaces `hosts`.
  Strings read;
  Strings write;
  Strings unprotect;
  std::map<std::string, std::string> env;
  std::vector<Credential> credentials;
  PathAccess given_paths = PathAccess::read;  // For paths in its arguments and variables.
  bool roots = false;                         // It takes its folders from the client's roots.
  bool browser = false;                       // It starts a web browser.
  std::string note;                           // One thing that the user should know.
};

struct Profile {
  std::string name;
  std::string source;  // Where the facts were read.
  Strings matches;     // Each an Identity::name, or "url:HOST".

  // Unset leaves the labels that follow from the entry's grants.
  std::optional<Strings> labels;
  // Only `pattern`, `labels` and `reads_only` are set. See tool_facts().
  std::vector<policy::ToolRule> tools;

  Proposal proposal;
};

// The profile that the entry names in `profile`, or else the one that its command or URL matches.
// Parses one file at most.
std::optional<Profile> find_profile(const policy::Entry& entry);
std::optional<Profile> profile_named(std::string_view name);
Strings profile_names();

Result<Profile> parse_profile(std::string_view name, std::string_view toml);

struct ToolFacts {
  std::optional<Strings> labels;  // The tool's own, or else the server's.
  bool reads_only = false;        // It only reads, from a fixed host.
};

// For each fact, the first of `profile.tools` that matches and states it.
ToolFacts tool_facts(const Profile& profile, std::string_view tool);

}  // namespace bulkhead::profiles

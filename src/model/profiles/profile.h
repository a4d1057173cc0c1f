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

// Below, a "setting" is a variable of the server's entry, or one of its flags if it starts with "-".

struct Credential {
  std::string variable;
  Strings flags;       // Arguments that may carry it instead, such as "--api-key".
  std::string header;  // The header that it is sent in, if that is not one of the usual ones.
  std::string query;   // The URL parameter that it is sent in, if it is not sent in a header.
  bool plain = false;  // It is signed with, or sent in a body, so a placeholder would not work.
  // For a second service's credential: granted only if the entry has it, and it is swapped only there.
  Strings hosts;
};

// In `env` and `arguments`, "${browser}" is the path of an installed Chrome or Chromium. Where there is none,
// that item is left out.
struct Grants {
  Strings hosts;
  Strings read;  // A path that does not exist is left out, unless it is written and ends in "/".
  Strings write;
  policy::Ports listen;
  std::map<std::string, std::string> env;  // Defaults, for variables that the entry does not set.
  Strings arguments;                       // Added at the end of the command.
  std::string note;                        // One thing that the user should know.
};

// Hosts that are built from a setting, such as an organisation, a region or an enterprise's domain.
struct Site {
  Strings from;   // Settings. Of a URL, only the host and port count.
  Strings is;     // Patterns that the value must match; none for any value.
  Strings hosts;  // "{}" stands for the value.
};

// Grants that only some entries need. Every condition that is stated must hold.
struct Extra : Grants {
  Strings when;                  // The entry has one of these settings, each as NAME or NAME=PATTERN.
  Strings unless;                // It has none of these.
  std::string exists;            // This path exists.
  std::optional<bool> headless;  // Whether the server goes without a display.
};

// A file of the server's in which lines such as `KEY: URL` or `KEY = "HOST"` name its hosts. A `port` line
// may follow.
struct HostsFile {
  Strings from;      // Settings that name the file.
  std::string path;  // Where it is otherwise.
  std::string key;
};

// How a hosted server's provider signs users in. The last five are the `oauth` keys of those names.
struct LoginFacts {
  std::string path;          // For a URL that holds this text; empty for any.
  std::string needs_client;  // Why bulkhead cannot register itself, if it cannot.
  std::string issuer;
  std::string redirect_host;
  std::map<std::string, std::string> parameters;
  bool assume_pkce = false;
  bool omit_resource = false;
};

// What `wrap` offers to write into the policy. None of it is granted at launch.
struct Proposal : Grants {
  Strings hosts_from;       // Settings that name a self-hosted instance, which then replaces `hosts`.
  std::vector<Site> sites;  // The first that matches replaces `hosts`.
  Strings other_hosts;      // Downloads and the like: never replaced, and sent no credential.
  Strings default_hosts;    // For an entry that names no host.
  Strings install_hosts;    // What its install scripts download from.
  std::vector<HostsFile> hosts_in;
  std::vector<Extra> extras;
  std::vector<Credential> credentials;
  std::optional<LoginFacts> login;
  Strings programs;  // Those that it runs, which may be installed outside /usr.
  Strings pass_env;  // Variables that it takes from the user's shell, if they are set there.
  std::string cwd;   // For an entry that has none.
  Strings protect;
  Strings unprotect;
  Strings bounds;  // Settings whose folder only limits where it works, so that the project is enough.
  PathAccess given_paths = PathAccess::read;  // For paths in its arguments and variables.
  bool roots = false;                         // It takes its folders from the client's roots.
  bool more_hosts = false;  // Its usual work leads to hosts that cannot be known beforehand.
  bool browser = false;     // It starts a web browser.
};

struct Profile {
  std::string name;
  std::string source;  // Where the facts were read.
  Strings matches;     // Each an Identity::name, "url:HOST" or "image:NAME".

  // Unset leaves the labels that follow from the entry's grants.
  std::optional<Strings> labels;
  // Whether its labels also hold where an entry's grants do not imply them. No further profile may have this:
  // after an upgrade, entries that work today would be asked about their flows.
  bool beyond_grants = false;
  // Only `pattern`, `labels`, `reads_only` and the aliases of `args` are set. See tool_facts().
  std::vector<policy::ToolRule> tools;

  Proposal proposal;
};

// The profile that the entry names in `profile`, or else the one that its command or URL matches.
// Parses one file at most.
std::optional<Profile> find_profile(const policy::Entry& entry);
std::optional<Profile> profile_named(std::string_view name);
std::optional<Profile> profile_matching(const std::string& identity);  // One of its `matches`.
Strings profile_names();

// profile_format.cc
Result<Profile> parse_profile(std::string_view name, std::string_view toml);

// The hosts of the service itself, without those that the profile grants for other purposes.
Strings service_hosts(const policy::Entry& entry, const Proposal& known);

struct ToolFacts {
  std::optional<Strings> labels;  // The tool's own, or else the server's.
  bool reads_only = false;        // It only reads, from a fixed host.
};

// For each fact, the first of `profile.tools` that matches and states it.
ToolFacts tool_facts(const Profile& profile, std::string_view tool);

}  // namespace bulkhead::profiles

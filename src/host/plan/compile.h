#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "lib/base/environment.h"
#include "lib/sandbox/plan.h"
#include "model/broker/file_rules.h"
#include "model/policy/policy.h"

// From a policy entry to the Plan of one launch.
namespace bulkhead::plan {

// What one launch adds to its entry.
struct Launch {
  // Every entry's `file:` secrets are hidden, and what any entry can write is distrusted. May be null.
  const policy::Policy* policy = nullptr;
  std::string workspace;  // --workspace; the caller's working folder when empty.
  std::string home_key;   // Names the private home that persists. Empty for a throw-away one.
  // Replaces the entry's command. Taken as it is: pass words from the policy through expand() first.
  Strings command;
  // For an npx or uvx package: its program's name, and how many words at the end of `command` it is given.
  std::string runner;
  size_t runner_arguments = 0;
  std::map<std::string, std::string> variables;  // Over the defaults, `pass_env` and `env`.
  // Trusted, so they may come from bulkhead's own folders. Symlinks in their sources are resolved.
  std::vector<sandbox::Mount> mounts;
  std::map<std::string, std::string> files;  // Read-only files: path inside -> bytes.
  std::vector<uint16_t> tcp_ports;
  bool dns = false;
  bool follows_shims = true;  // See version_managers.h.
};

// Creates the private home and bulkhead's own folders, where they are missing.
// Mounts guard the protected and hidden files that a walk of the grants finds.
Result<sandbox::Plan> compile(const policy::Entry& entry, const Caller& caller, const Launch& launch);

struct BrokeredPlan {
  sandbox::Plan plan;
  std::optional<broker::FileRules> rules;  // If the Plan has a broker.
};

// The same, but a file broker guards them, if there are any to guard and one can run.
Result<BrokeredPlan> compile_for_broker(const policy::Entry& entry, const Caller& caller,
                                        const Launch& launch);

// Empty if the entry's sandbox can have a file broker here.
std::optional<std::string> why_unbrokered(const policy::Entry& entry);
inline constexpr std::string_view kLostWithoutBroker =
    "Protected and hidden files are guarded at most as they were at launch, and changes cannot be undone";

// Replaces a leading "~" and each "${workspace}". The workspace is never "/", the home folder or a
// credential folder: text that needs one is then an error.
Result<std::string> expand(std::string_view text, const Caller& caller, std::string_view workspace);

// Where the private home of that key is kept on the host.
std::string private_home(const Caller& caller, std::string_view home_key);

struct Grant {
  std::string key;       // "read", "write" or "sockets"
  std::string written;   // As in the policy.
  std::string path;      // Expanded and absolute.
  std::string resolved;  // Where its symlinks lead. Empty if it does not exist.
};

// The local code that a command runs. Resolved paths; empty where there is none.
struct Code {
  std::string program;  // The command's first word, or the one that `env` starts.
  std::string script;   // The file, module or manifest that is run, or `program` if that has a shebang.
  std::string package;  // The folder of the package.json or pyproject.toml that owns `script`.
  // Folders that a Python module of the command would be imported from, if they were granted. Not pinned.
  Strings unseen;
  Strings others;  // Further files and folders: what is preloaded, a console script's module.
};

// What the lock pins. Neither changes anything on disk.
Result<std::vector<Grant>> resolve_grants(const policy::Entry& entry, const Caller& caller,
                                          const Launch& launch);
Result<Code> find_code(const policy::Entry& entry, const Caller& caller, const Launch& launch);

}  // namespace bulkhead::plan

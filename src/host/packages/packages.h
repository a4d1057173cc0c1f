#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "lib/base/environment.h"
#include "lib/base/process.h"
#include "lib/json/json.h"
#include "lib/sandbox/plan.h"
#include "model/launcher/package_request.h"
#include "model/packages/package_changes.h"
#include "model/policy/policy.h"

// `npx` and `uvx` in two steps: install in a sandbox that reaches only the registry, then run the tree.
namespace bulkhead::packages {

// One run of npm or uv: with a throw-away home, no workspace, no stdin, and egress as `entry` grants it.
struct Step {
  policy::Entry entry;  // Its command and variables may name paths that exist only under `mounts`.
  std::vector<sandbox::Mount> mounts;
  int output = 2;  // Borrowed.
  int errors = 2;
};

struct StepOutcome {
  ExitStatus status;
  Strings refused_hosts;  // The subject of each egress refusal. They need not be shown.
};

using RunStep = std::function<Result<StepOutcome>(const Step&)>;

// What replaces the entry's command.
struct Prepared {
  Strings command;  // The program may exist only under `mounts`. The server's arguments are as written.
  std::vector<sandbox::Mount> mounts;
  Strings read;             // Further read-only grants: an interpreter outside the system's folders.
  std::string path_prefix;  // A folder to put first in PATH.
  std::map<std::string, std::string> variables;
  Json record;  // For the lock. Store it if it differs from the pinned one.
  Fd in_use;    // Hold it while the server runs, so that the tree is not cleared away.
};

// `pinned` is the lock's record, or null. With a record for the same request it installs exactly that, or
// on a warm start only checks the tree and never calls `run`. Call it only for an admitted entry, as
// monitor::entry_to_install() gives it, since the managed policy has rules for packages.
// `data_key` names the data kept beside the code, as a private home's key does; with none, nothing is kept.
Result<Prepared> prepare(const policy::Entry& entry, const Caller& caller, const Json& pinned,
                         const RunStep& run, const std::string& data_key);

// Resolves the request anew and installs it. Nothing changes for the server until the record is pinned.
Result<Json> upgrade(const policy::Entry& entry, const Caller& caller, const RunStep& run);

}  // namespace bulkhead::packages

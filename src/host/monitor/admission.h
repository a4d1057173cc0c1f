#pragma once

#include <functional>

#include "host/monitor/invocation.h"
#include "host/packages/packages.h"
#include "host/plan/compile.h"
#include "host/trust/admit.h"

// The check before a launch: compares an entry and its code with the lock, and installs its package.
namespace bulkhead::monitor {

// The entry's resolved grants and code on this machine, for comparing with the lock. Changes nothing.
Result<trust::Facts> find_facts(const Invocation& invocation);
Result<trust::Facts> find_grant_facts(const Invocation& invocation);  // Without the code.

// The entry's command with "~", ${workspace} and ${env:NAME} filled in. Secrets stay as written.
Result<Strings> expand_command(const Invocation& invocation);
Result<std::string> expand_variables(std::string_view text, const Invocation& invocation);

// The entry under the managed policy, with its command expanded, and as `cwd` the folder in which npx or uvx
// would have started.
Result<policy::Entry> entry_to_install(const Invocation& invocation);

// The part of a Launch that is the same for every sandbox of this invocation.
plan::Launch launch_of(const Invocation& invocation);

// If the command gives a local script to a package's program, as "npx tsx server.ts" does, tells the plan.
// Returns that program's name and arguments, or else nothing.
Strings name_runner(const Strings& command, plan::Launch& launch);

struct Admitted {
  trust::Facts facts;
  std::optional<packages::Prepared> package;  // For npx and uvx.
};

// Fails, with the reason and the command to run, unless the lock agrees. Installs what is missing.
// `on_refusal` gets that reason as data first, where it is one that the user can approve.
Result<Admitted> admit(const Invocation& invocation,
                       const std::function<void(const Event&)>& on_refusal = {});

// Fails, with the command to run, if the code of an admitted entry has changed since.
Result<> recheck_code(const Invocation& invocation);

// Runs a step of an installation in a sandbox of its own.
packages::RunStep step_runner(const Invocation& invocation);

}  // namespace bulkhead::monitor

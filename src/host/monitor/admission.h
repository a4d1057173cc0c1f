#pragma once

#include "host/monitor/order.h"
#include "host/packages/packages.h"
#include "host/plan/compile.h"
#include "host/trust/admit.h"

// Checkpoint one: from an entry to what may be started for it.
namespace bulkhead::monitor {

// What the entry comes to on this machine, for comparing with the lock. Changes nothing.
Result<trust::Facts> find_facts(const Order& order);

// The entry's command with "~", ${workspace} and ${env:NAME} filled in. Secrets stay as written.
Result<Strings> expand_command(const Order& order);
Result<std::string> expand_variables(std::string_view text, const Order& order);

// What every plan of this order starts from.
plan::Launch launch_of(const Order& order);

// If the command gives a local script to a package's program, as "npx tsx server.ts" does, tells the plan.
// Returns that program's name and arguments, or else nothing.
Strings name_runner(const Strings& command, plan::Launch& launch);

struct Admitted {
  trust::Facts facts;
  std::optional<packages::Prepared> package;  // For npx and uvx.
};

// Fails, with the reason and the command to run, unless the lock agrees. Installs what is missing.
Result<Admitted> admit(const Order& order);

// Fails, with the command to run, if the code of an admitted entry has changed since.
Result<> recheck_code(const Order& order);

// Runs a step of an installation in a sandbox of its own.
packages::RunStep step_runner(const Order& order);

}  // namespace bulkhead::monitor

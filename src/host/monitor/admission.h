#pragma once

#include "host/monitor/order.h"
#include "host/packages/packages.h"
#include "host/plan/compile.h"
#include "host/trust/admit.h"

// The check before a launch: compares an entry and its code with the lock, and installs its package.
namespace bulkhead::monitor {

// The entry's resolved grants and code on this machine, for comparing with the lock. Changes nothing.
Result<trust::Facts> find_facts(const Order& order);

// The entry's command with "~", ${workspace} and ${env:NAME} filled in. Secrets stay as written.
Result<Strings> expand_command(const Order& order);
Result<std::string> expand_variables(std::string_view text, const Order& order);

// The part of a Launch that is the same for every sandbox of this order.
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

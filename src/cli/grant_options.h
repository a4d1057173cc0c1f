#pragma once

#include "cli/command.h"
#include "model/policy/command_line_grants.h"

// GRANTS on the command line.
namespace bulkhead::cli {

std::vector<Option> grant_options();
policy::Grants grants_in(const Arguments& arguments);

}  // namespace bulkhead::cli

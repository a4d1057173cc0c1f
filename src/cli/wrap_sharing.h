#pragma once

#include <cstdio>

#include "cli/command.h"
#include "tools/wrap/survey.h"

// `wrap --portable` and `wrap --adopt`: a project's entries, from one user's policy to a colleague's.
namespace bulkhead::cli {

// Writes the policy's entry for each portable entry of a project's file to that project.
Result<> publish_entries(const wrap::Survey& survey, const Caller& caller, std::FILE* out);

// Shows how the entries of a file differ from the user's own, and copies each that the user accepts.
Result<int> adopt_entries(const Arguments& arguments, const Caller& caller);

}  // namespace bulkhead::cli

#pragma once

#include "cli/command.h"
#include "model/policy/policy.h"

// What `run` and `exec` share: an entry by its name, or one made of grants and a command.
namespace bulkhead::cli {

struct ChosenEntry {
  policy::Policy policy;
  policy::Entry entry;
  std::string workspace;
};

std::vector<Option> launch_options();
Result<ChosenEntry> choose_entry(const Arguments& arguments, const Caller& caller);

}  // namespace bulkhead::cli

#pragma once

#include <memory>
#include <string>

#include "model/managed/managed_policy.h"

namespace bulkhead::policy {

// Never null. If the file is there and cannot be trusted, read or understood, `trouble` says why. With no
// file, this costs one failed look-up.
std::shared_ptr<const ManagedPolicy> load_managed();

// Fails unless only root can change the file, or which file its path leads to.
Result<> check_is_roots(const std::string& path);

}  // namespace bulkhead::policy

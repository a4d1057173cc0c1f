#pragma once

#include "model/policy/policy.h"
#include "model/policy/table.h"

// The checks of `from = "user:NAME"`, `login = "user"` and [accounts].
namespace bulkhead::policy {

void check_per_user_keys(const Entry& entry, Table& table);
void check_accounts(Table& table, AccountSettings& accounts);

}  // namespace bulkhead::policy

#pragma once

#include <string>

#include "model/policy/policy.h"
#include "model/policy/table.h"

namespace bulkhead::policy {

// The whole file. A mistake is left in the table's Document, here and below.
Policy read_policy(Table& root);

// Checks each key by itself.
Entry read_entry(const std::string& name, Table& table);

// Checks the keys against each other.
void check_entry(const Entry& entry, Table& table);

}  // namespace bulkhead::policy

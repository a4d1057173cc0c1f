#include "model/policy/read_entry.h"

#include "model/policy/policy_keys.h"

namespace bulkhead::policy {

Policy read_policy(Table& root) {
  Policy policy;
  read_keys(root, policy);
  return policy;
}

Entry read_entry(const std::string& name, Table& table) {
  Entry entry{.name = name};
  read_keys(table, entry);
  return entry;
}

}  // namespace bulkhead::policy

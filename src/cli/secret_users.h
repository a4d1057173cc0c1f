#pragma once

#include <functional>
#include <string>

#include "lib/base/environment.h"
#include "model/policy/policy.h"

namespace bulkhead::cli {

// `bulkhead secret ... --user SUBJECT`: the operator's view of the credentials of one user of `serve`.
Result<int> list_user_secrets(const policy::Policy& policy, const Caller& user, bool as_json);
Result<int> set_user_secret(const policy::Policy& policy, const Caller& user, const std::string& name,
                            const std::function<Result<std::string>()>& read_value);
Result<int> remove_user_secret(const policy::Policy& policy, const Caller& user, const std::string& name);

// Also their logins, and what entries stored that have left the policy.
Result<int> remove_user(const policy::Policy& policy, const Caller& user);

}  // namespace bulkhead::cli

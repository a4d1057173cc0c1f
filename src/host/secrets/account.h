#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "host/secrets/credentials.h"
#include "lib/base/environment.h"
#include "lib/store/stored.h"
#include "model/accounts/account_view.h"
#include "model/policy/policy.h"

namespace bulkhead::secrets {

bool has_per_user_credentials(const policy::Entry& entry);

// Whether that holds, and the caller is a user of `serve`. Such a caller never gets the operator's login for
// the entry.
bool uses_account(const policy::Entry& entry, const Caller& caller);

// Where the caller supplies credentials for the entry.
std::string account_page(const policy::Entry& entry, const Caller& caller);

// A digest of where a login's tokens go. The entry's URL must have its variables filled in.
std::string login_binding(const policy::Entry& entry);

// The values, the operator's first. A user's that overlapped one of those would keep the rest of it from
// being found in a message.
Strings in_concealing_order(const policy::Entry& entry, const Values& values);

// What is stored for caller.served_user. Whatever reads it has their secrets in its memory, so only a process
// that is about to end may: see host/secrets/sealed.h.
class Account {
 public:
  explicit Account(const Caller& caller) : caller_(caller) {}

  store::File secrets_file(std::string_view entry) const;
  store::File visit_file(std::string_view entry) const;
  store::File login_file(policy::Entry entry) const;

  // Fails unless the user supplied it for every place to which the entry would now send it.
  Result<std::string> value_of(const policy::Entry& entry, const policy::Secret& secret) const;
  Result<std::vector<accounts::SecretView>> list(const policy::Entry& entry) const;

  // `values` are by the names in the entry's `secrets`, and have passed check_value(). An empty one keeps the
  // stored value, and agrees to where the entry sends it now.
  Result<> set(const policy::Entry& entry, const Values& values) const;
  Result<bool> remove(const policy::Entry& entry, std::string_view secret) const;  // False if there was none.

  // Both also remove what an entry stored before it was edited.
  Result<> forget(std::string_view entry) const;  // Its secrets and logins.
  Result<> forget_all() const;
  Result<bool> is_empty() const;

 private:
  store::File folder() const;
  store::File file(std::string_view name) const;
  Result<> drop_derived_tokens(const policy::Entry& entry) const;

  const Caller& caller_;
};

// The value as it will be stored. Refuses one that would change the meaning of the URL, the header or the
// command that it is put into. No error quotes it.
Result<std::string> check_value(const policy::Entry& entry, const policy::Secret& secret, std::string value);

}  // namespace bulkhead::secrets

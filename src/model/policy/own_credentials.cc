#include "model/policy/own_credentials.h"

#include "model/policy/serve_settings.h"

namespace bulkhead::policy {
namespace {

Strings with_issuers(Strings places, const Policy& policy, std::string IntrospectionSettings::* place) {
  if (!policy.serve) return places;
  const auto& introspection = policy.serve->auth.introspection;
  if (introspection && !((*introspection).*place).empty()) places.push_back((*introspection).*place);
  return places;
}

Strings with_account_pages(Strings places, const Policy& policy, std::string_view kind) {
  for (const Secret& secret : policy.accounts.secrets) {
    if (secret.from.starts_with(kind)) places.push_back(secret.from.substr(kind.size()));
  }
  return places;
}

}  // namespace

Strings own_credential_files(const Policy& policy) {
  return with_issuers(with_account_pages(policy.journal.header_files(), policy, "file:"), policy,
                      &IntrospectionSettings::client_secret_file);
}

Strings own_credential_variables(const Policy& policy) {
  return with_issuers(with_account_pages(policy.journal.header_variables(), policy, "env:"), policy,
                      &IntrospectionSettings::client_secret_env);
}

}  // namespace bulkhead::policy

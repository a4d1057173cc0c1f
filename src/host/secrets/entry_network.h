#pragma once

#include "host/secrets/credentials.h"
#include "lib/net/network_settings.h"

// The proxy and CA settings for one entry's connections: its own, and where it has none, the caller's.
namespace bulkhead::secrets {

// Fills in each ${env:NAME} that `pass_env` lists.
std::string with_caller_variables(std::string text, const policy::Entry& entry, const Caller& caller);

// The entry's own CA variables, with absolute paths.
net::Overrides ca_variables(const policy::Entry& entry, const Caller& caller);

// `values` are the real ones, since the proxy's password may be among them. So, as with reveal(), call it
// only in the fork that uses the result.
Result<net::Settings> network_settings(const policy::Entry& entry, const Caller& caller,
                                       const Values& values);

}  // namespace bulkhead::secrets

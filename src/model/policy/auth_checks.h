#pragma once

#include <optional>
#include <string_view>

#include "lib/net/address.h"
#include "model/policy/auth_settings.h"

// What the keys of [auth] must hold, and the forms of their values.
namespace bulkhead::policy {

class Table;

void check_auth_settings(Table& table, AuthSettings& auth);
void check_auth_access(Table& table, AccessRule& rule);
void check_auth_introspection(Table& table, IntrospectionSettings& introspection);
void check_auth_adapter(Table& table, AdapterSettings& adapter);

// An element of auth.trusted_proxies: an address, or a network such as 10.0.0.0/8.
struct AddressRange {
  net::Address base;
  int bits = 128;  // Of the IPv6 form.

  static std::optional<AddressRange> parse(std::string_view text);
  bool covers(const net::Address& address) const;
};

}  // namespace bulkhead::policy

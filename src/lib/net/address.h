#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace bulkhead::net {

// An IP address. IPv4 is held in its IPv6-mapped form, so that each address has one value.
struct Address {
  std::array<uint8_t, 16> bytes{};

  static Address v4(uint32_t value);
  bool is_v4() const;
  uint32_t v4_value() const;  // The last four bytes.
  std::string text() const;   // Without brackets.
  auto operator<=>(const Address&) const = default;
};

// Dotted quads and IPv6 only: none of inet_aton's octal, hexadecimal or short forms.
std::optional<Address> parse_address(std::string_view text);

enum class AddressClass {
  global,
  loopback,
  private_network,
  link_local,  // With the clouds' metadata addresses that lie outside that range. Never dialled.
  unusable,    // Unspecified, multicast, broadcast, reserved. Never dialled.
};

// An IPv6 address that embeds an IPv4 one (NAT64, 6to4) takes that one's class.
AddressClass classify(const Address& address);
std::string_view class_name(AddressClass kind);  // "public", "loopback", "private", "link-local", "reserved"

enum class Reach { public_only, private_too };  // private_too includes loopback.
bool within_reach(const Address& address, Reach reach);

}  // namespace bulkhead::net

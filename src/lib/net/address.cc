#include "lib/net/address.h"

#include <arpa/inet.h>

namespace bulkhead::net {
namespace {

struct Range4 {
  uint32_t first;
  int prefix;
  AddressClass kind;
};

constexpr uint32_t quad(uint32_t a, uint32_t b, uint32_t c, uint32_t d) {
  return a << 24 | b << 16 | c << 8 | d;
}

// The first match decides.
constexpr std::array kRanges4 = {
    Range4{quad(100, 100, 100, 200), 32, AddressClass::link_local},  // Alibaba Cloud's metadata service.
    Range4{quad(168, 63, 129, 16), 32, AddressClass::link_local},    // Azure's host agent.
    Range4{quad(192, 0, 0, 192), 32, AddressClass::link_local},      // Oracle Cloud's metadata service.
    Range4{quad(169, 254, 0, 0), 16, AddressClass::link_local},
    Range4{quad(127, 0, 0, 0), 8, AddressClass::loopback},
    Range4{quad(0, 0, 0, 0), 8, AddressClass::unusable},  // Linux delivers 0.0.0.0 to loopback.
    Range4{quad(224, 0, 0, 0), 3, AddressClass::unusable},
    Range4{quad(10, 0, 0, 0), 8, AddressClass::private_network},
    Range4{quad(100, 64, 0, 0), 10, AddressClass::private_network},
    Range4{quad(172, 16, 0, 0), 12, AddressClass::private_network},
    Range4{quad(192, 0, 0, 0), 24, AddressClass::private_network},
    Range4{quad(192, 168, 0, 0), 16, AddressClass::private_network},
    Range4{quad(198, 18, 0, 0), 15, AddressClass::private_network},
};

AddressClass classify_v4(uint32_t value) {
  for (const auto& range : kRanges4) {
    if ((value ^ range.first) >> (32 - range.prefix) == 0) return range.kind;
  }
  return AddressClass::global;
}

uint32_t word_at(const Address& address, size_t offset) {
  const auto& bytes = address.bytes;
  return quad(bytes[offset], bytes[offset + 1], bytes[offset + 2], bytes[offset + 3]);
}

}  // namespace

Address Address::v4(uint32_t value) {
  Address address;
  address.bytes[10] = address.bytes[11] = 0xff;
  for (size_t i = 0; i < 4; ++i) address.bytes[12 + i] = static_cast<uint8_t>(value >> (24 - 8 * i));
  return address;
}

bool Address::is_v4() const { return *this == v4(v4_value()); }

uint32_t Address::v4_value() const { return word_at(*this, 12); }

std::string Address::text() const {
  std::array<char, INET6_ADDRSTRLEN> buffer{};
  ::inet_ntop(is_v4() ? AF_INET : AF_INET6, &bytes[is_v4() ? 12 : 0], buffer.data(), buffer.size());
  return buffer.data();
}

std::optional<Address> parse_address(std::string_view text) {
  if (text.contains('\0')) return std::nullopt;
  const std::string terminated(text);
  Address address = Address::v4(0);
  if (::inet_pton(AF_INET, terminated.c_str(), &address.bytes[12]) == 1) return address;
  if (::inet_pton(AF_INET6, terminated.c_str(), address.bytes.data()) == 1) return address;
  return std::nullopt;
}

AddressClass classify(const Address& address) {
  if (address.is_v4()) return classify_v4(address.v4_value());
  const uint32_t first = word_at(address, 0);
  const bool middle_is_zero = word_at(address, 4) == 0 && word_at(address, 8) == 0;
  if (first == 0 && middle_is_zero && address.v4_value() == 1) return AddressClass::loopback;
  if (first == 0x0064ff9b && middle_is_zero) return classify_v4(address.v4_value());  // NAT64
  if (first >> 16 == 0x2002) return classify_v4(word_at(address, 2));                 // 6to4
  if (first == 0x20010000) return AddressClass::unusable;  // Teredo hides two IPv4 addresses.
  // AWS's and Google Cloud's metadata services.
  if (first == 0xfd000ec2 || first == 0xfd2000ce) return AddressClass::link_local;
  if (first >> 22 == 0xfe80 >> 6) return AddressClass::link_local;
  if (first >> 25 == 0xfc00 >> 9 || first >> 22 == 0xfec0 >> 6) return AddressClass::private_network;
  return first >> 29 == 1 ? AddressClass::global : AddressClass::unusable;
}

std::string_view class_name(AddressClass kind) {
  constexpr std::array<std::string_view, 5> kNames = {"public", "loopback", "private", "link-local",
                                                      "reserved"};
  return kNames.at(static_cast<size_t>(kind));
}

bool within_reach(const Address& address, Reach reach) {
  const AddressClass kind = classify(address);
  const bool local = kind == AddressClass::loopback || kind == AddressClass::private_network;
  return kind == AddressClass::global || (local && reach == Reach::private_too);
}

}  // namespace bulkhead::net

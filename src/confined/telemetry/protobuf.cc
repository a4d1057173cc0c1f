#include "confined/telemetry/protobuf.h"

namespace bulkhead::telemetry {
namespace {

enum WireType : uint8_t { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };

static_assert(std::endian::native == std::endian::little);

uint64_t tag_for(uint32_t field, WireType type) { return (uint64_t{field} << 3) | type; }

std::optional<uint64_t> take_varint(std::string_view& rest) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64 && !rest.empty(); shift += 7) {
    const auto byte = static_cast<unsigned char>(rest.front());
    rest.remove_prefix(1);
    value |= uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return value;
  }
  return std::nullopt;
}

std::optional<ProtoField> take_value(std::string_view& rest, uint64_t type) {
  std::optional<uint64_t> size;
  if (type == kVarint || type == kDelimited) size = take_varint(rest);
  if (type == kVarint && size) return ProtoField{.number = *size};
  if (type == kFixed64 || type == kFixed32) size = type == kFixed64 ? 8 : 4;
  if (!size || *size > rest.size()) return std::nullopt;
  const ProtoField value{.bytes = rest.substr(0, *size)};
  rest.remove_prefix(*size);
  return value;
}

}  // namespace

void Proto::put_varint(uint64_t value) {
  for (; value >= 0x80; value >>= 7) encoded_ += static_cast<char>(value | 0x80);
  encoded_ += static_cast<char>(value);
}

Proto& Proto::varint(uint32_t field, uint64_t value) {
  put_varint(tag_for(field, kVarint));
  put_varint(value);
  return *this;
}

Proto& Proto::fixed64(uint32_t field, uint64_t value) {
  put_varint(tag_for(field, kFixed64));
  encoded_.append(reinterpret_cast<const char*>(&value), sizeof value);
  return *this;
}

Proto& Proto::fixed32(uint32_t field, uint32_t value) {
  put_varint(tag_for(field, kFixed32));
  encoded_.append(reinterpret_cast<const char*>(&value), sizeof value);
  return *this;
}

Proto& Proto::bytes(uint32_t field, std::string_view value) {
  put_varint(tag_for(field, kDelimited));
  put_varint(value.size());
  encoded_ += value;
  return *this;
}

Proto& Proto::add(const Proto& fields) {
  encoded_ += fields.encoded_;
  return *this;
}

std::optional<ProtoField> find_field(std::string_view message, uint32_t field) {
  while (const auto tag = take_varint(message)) {
    const auto value = take_value(message, *tag & 7);
    if (!value || *tag >> 3 == field) return value;
  }
  return std::nullopt;
}

}  // namespace bulkhead::telemetry

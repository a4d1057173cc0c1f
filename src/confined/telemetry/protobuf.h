#pragma once

#include <bit>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// As much of the Protocol Buffers encoding as OTLP needs.
namespace bulkhead::telemetry {

// The fields of one message. Those of two messages, joined, are a message too.
class Proto {
 public:
  Proto& varint(uint32_t field, uint64_t value);
  Proto& fixed64(uint32_t field, uint64_t value);
  Proto& fixed32(uint32_t field, uint32_t value);
  Proto& real(uint32_t field, double value) { return fixed64(field, std::bit_cast<uint64_t>(value)); }
  Proto& bytes(uint32_t field, std::string_view value);  // Also a string, or a packed list.
  Proto& message(uint32_t field, const Proto& value) { return bytes(field, value.encoded_); }
  Proto& add(const Proto& fields);

  const std::string& encoded() const { return encoded_; }

 private:
  void put_varint(uint64_t value);

  std::string encoded_;
};

struct ProtoField {
  uint64_t number = 0;     // Of a varint.
  std::string_view bytes;  // Of any other.
};

// The first with this number, unless the message is malformed before it.
std::optional<ProtoField> find_field(std::string_view message, uint32_t field);

}  // namespace bulkhead::telemetry

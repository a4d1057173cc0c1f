#include "lib/postgres/sql_values.h"

namespace bulkhead::postgres {
namespace {

// The built-in types' OIDs, which never change.
constexpr unsigned kBoolean = 16;
constexpr unsigned kBytea = 17;
constexpr unsigned kBigint = 20;
constexpr unsigned kText = 25;
constexpr unsigned kByteaArray = 1001;
constexpr unsigned kTextArray = 1009;
constexpr unsigned kBigintArray = 1016;

std::string big_endian(uint64_t number, int size) {
  std::string bytes;
  for (int shift = 8 * (size - 1); shift >= 0; shift -= 8) bytes += static_cast<char>(number >> shift);
  return bytes;
}

Parameter array_of(unsigned array_type, unsigned element_type, const Strings& elements) {
  // One dimension, no NULLs, the elements' type, the length, and the first index.
  std::string bytes = big_endian(1, 4) + big_endian(0, 4) + big_endian(element_type, 4) +
                      big_endian(elements.size(), 4) + big_endian(1, 4);
  for (const std::string& element : elements) bytes.append(big_endian(element.size(), 4)).append(element);
  return {array_type, std::move(bytes)};
}

}  // namespace

Parameter text(std::string_view utf8) { return {kText, std::string(utf8)}; }
Parameter bytea(std::string_view bytes) { return {kBytea, std::string(bytes)}; }
Parameter bigint(int64_t number) { return {kBigint, big_endian(static_cast<uint64_t>(number), 8)}; }
Parameter boolean(bool value) { return {kBoolean, big_endian(value ? 1 : 0, 1)}; }
Parameter text_array(const Strings& values) { return array_of(kTextArray, kText, values); }
Parameter bytea_array(const Strings& values) { return array_of(kByteaArray, kBytea, values); }

Parameter bigint_array(const std::vector<int64_t>& numbers) {
  Strings elements;
  for (const int64_t number : numbers) elements.push_back(bigint(number).bytes);
  return array_of(kBigintArray, kBigint, elements);
}

std::string_view Row::bytes(size_t column) const {
  if (column >= columns_.size()) return {};
  const auto& value = columns_[column];
  return value ? std::string_view(*value) : std::string_view();
}

int64_t Row::integer(size_t column) const {
  const std::string_view digits = bytes(column);
  uint64_t number = !digits.empty() && (digits[0] & 0x80) != 0 ? ~uint64_t{0} : 0;
  for (const char digit : digits) number = number << 8 | static_cast<unsigned char>(digit);
  return static_cast<int64_t>(number);
}

}  // namespace bulkhead::postgres

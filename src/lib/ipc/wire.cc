#include "lib/ipc/wire.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "lib/base/text.h"

namespace bulkhead::ipc {
namespace {

constexpr std::array kFaults = {Fault::failed, Fault::usage, Fault::no_sandbox};
constexpr size_t kLongestError = 16384;
constexpr size_t kDeepestJson = 80;

using JsonKind = boost::json::kind;
constexpr size_t kJsonKinds = static_cast<size_t>(JsonKind::object) + 1;

}  // namespace

void wire::Encoder::put_plain(const Error& error) {
  put(error.message);
  put(error.code);
  put(static_cast<uint8_t>(std::ranges::find(kFaults, error.fault) - kFaults.begin()));
}

void wire::Encoder::put_plain(const Json& value) {
  put(static_cast<uint8_t>(value.kind()));
  switch (value.kind()) {
    case JsonKind::null:
      return;
    case JsonKind::bool_:
      return put(value.get_bool());
    case JsonKind::int64:
      return put(value.get_int64());
    case JsonKind::uint64:
      return put(value.get_uint64());
    case JsonKind::double_:
      return put(std::bit_cast<uint64_t>(value.get_double()));
    case JsonKind::string:
      return put(std::string(value.get_string()));
    case JsonKind::array:
      put(static_cast<uint32_t>(value.get_array().size()));
      for (const Json& item : value.get_array()) put_plain(item);
      return;
    case JsonKind::object:
      put(static_cast<uint32_t>(value.get_object().size()));
      for (const auto& item : value.get_object()) {
        put(std::string(item.key()));
        put_plain(item.value());
      }
  }
}

bool wire::Decoder::take_bytes(void* into, size_t size) {
  if (size > rest_.size()) return false;
  std::memcpy(into, rest_.data(), size);
  rest_.remove_prefix(size);
  return true;
}

std::optional<size_t> wire::Decoder::take_index(size_t count) {
  uint8_t index = 0;
  if (!take(index) || index >= count) return std::nullopt;
  return index;
}

bool wire::Decoder::take_plain(std::string& text) {
  uint32_t size = 0;
  if (!take(size) || size > rest_.size()) return false;
  text = rest_.substr(0, size);
  rest_.remove_prefix(size);
  return true;
}

bool wire::Decoder::take_plain(Fd& fd) {
  bool open = false;
  if (!take(open) || (open && descriptors_taken_ == descriptors_.size())) return false;
  if (open) fd = std::move(descriptors_[descriptors_taken_++]);
  return true;
}

bool wire::Decoder::take_plain(Error& error) {
  if (!take(error.message) || !take(error.code)) return false;
  // An error's message is printed wherever it ends up, so it is made safe here, once, line by line.
  Strings lines;
  for (const auto line : split(std::string_view(error.message).substr(0, kLongestError), '\n'))
    lines.push_back(visible(line));
  error.message = join(lines, "\n");
  const auto fault = take_index(kFaults.size());
  error.fault = kFaults.at(fault.value_or(0));
  return fault.has_value();
}

bool wire::Decoder::take_plain(Json& value, size_t depth) {
  const auto kind = take_index(kJsonKinds);
  if (!kind || depth > kDeepestJson || json_values_left_ == 0) return false;
  --json_values_left_;
  switch (static_cast<JsonKind>(*kind)) {
    case JsonKind::null:
      return true;
    case JsonKind::bool_:
      return take(value.emplace_bool());
    case JsonKind::int64:
      return take(value.emplace_int64());
    case JsonKind::uint64:
      return take(value.emplace_uint64());
    case JsonKind::double_:
      return take_bytes(&value.emplace_double(), sizeof(double)) && std::isfinite(value.get_double());
    case JsonKind::string: {
      std::string text;
      if (!take(text) || !is_utf8(text)) return false;
      value = text;
      return true;
    }
    case JsonKind::array:
      return take_elements(value.emplace_array(), depth + 1);
    case JsonKind::object:
      break;
  }
  return take_members(value.emplace_object(), depth + 1);
}

bool wire::Decoder::take_elements(JsonArray& array, size_t depth) {
  uint32_t count = 0;
  if (!take(count)) return false;
  for (; count > 0; --count) {
    if (!take_plain(array.emplace_back(nullptr), depth)) return false;
  }
  return true;
}

bool wire::Decoder::take_members(JsonObject& object, size_t depth) {
  uint32_t count = 0;
  if (!take(count)) return false;
  for (std::string key; count > 0; --count) {
    if (!take(key) || !is_utf8(key) || object.contains(key) || !take_plain(object[key], depth)) return false;
  }
  return true;
}

bool wire::Decoder::charge(size_t memory) {
  if (memory > memory_left_) return false;
  memory_left_ -= memory;
  return true;
}

Failure malformed_message() {
  return Failure(Error{"another bulkhead process sent a malformed message", EBADMSG});
}

}  // namespace bulkhead::ipc

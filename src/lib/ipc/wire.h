#pragma once

#include <boost/pfr/core.hpp>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "lib/base/fd.h"
#include "lib/base/result.h"
#include "lib/base/spelling.h"
#include "lib/json/json.h"

// The encoding of messages between bulkhead's own processes. Both ends are the same binary, so a message is a
// shared struct, and its fields are found by the compiler: none can be forgotten on either side.
//
// The sender may have been taken over, so decoding accepts only what encode() could have made. Every field is
// present, a bool is 0 or 1, an enumeration is in range, and no byte or descriptor is left over.
//
// A field is a bool, an integer, a spelled enumeration (lib/base/spelling.h), a string, an Fd, an Error, or a
// vector, set, map, pair, optional, variant, Result or aggregate of those. A class with private members lists
// them in `auto wire_fields()`. A type with `bool within_bounds() const` is refused when that is false.
//
// Data that is itself JSON, such as a tool's definition, may be a Json field. It travels as a tree, so the
// receiver parses no text, and it is refused unless to_json() can write it as valid JSON.
namespace bulkhead::ipc {

struct Encoded {
  std::string bytes;
  std::vector<int> descriptors;  // Borrowed from the message.
};

// In one message. It is what the gate accepts in one of a server's.
inline constexpr size_t kMostJsonValues = 8'000'000;

namespace wire {

template <typename T, template <typename...> typename Template>
inline constexpr bool kIs = false;
template <template <typename...> typename Template, typename... Arguments>
inline constexpr bool kIs<Template<Arguments...>, Template> = true;

template <typename T>
concept Keyed = requires { typename T::key_type; };

template <typename T>
auto fields_of(T& value) {
  if constexpr (requires { value.wire_fields(); }) {
    return value.wire_fields();
  } else if constexpr (kIs<T, std::pair>) {
    return std::tie(value.first, value.second);
  } else {
    return boost::pfr::structure_tie(value);
  }
}

class Encoder {
 public:
  template <typename T>
  void put(const T& value) {
    if constexpr (std::is_integral_v<T>) {
      out.bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
    } else if constexpr (std::is_enum_v<T>) {
      static_assert(Spelled<T>, "give the enumeration a spellings() function, which sets its range");
      put(static_cast<uint8_t>(value));
    } else if constexpr (std::is_same_v<T, std::string>) {
      put(static_cast<uint32_t>(value.size()));
      out.bytes += value;
    } else if constexpr (std::is_same_v<T, Fd>) {
      put(static_cast<bool>(value));
      if (value) out.descriptors.push_back(value.get());
    } else if constexpr (std::is_same_v<T, Error> || std::is_same_v<T, Json>) {
      put_plain(value);
    } else if constexpr (kIs<T, std::vector> || Keyed<T>) {
      put(static_cast<uint32_t>(value.size()));
      for (const typename T::value_type& item : value) put(item);
    } else if constexpr (kIs<T, std::optional>) {
      put(value.has_value());
      if (value) put(*value);
    } else if constexpr (kIs<T, std::expected>) {
      put(value.has_value());
      if (!value) return put(value.error());
      if constexpr (!std::is_void_v<typename T::value_type>) put(*value);
    } else if constexpr (kIs<T, std::variant>) {
      put(static_cast<uint8_t>(value.index()));
      std::visit([this](const auto& alternative) { this->put(alternative); }, value);
    } else if constexpr (!std::is_empty_v<T>) {
      // The fields are only read; one non-const listing serves both directions.
      std::apply([this](const auto&... field) { (this->put(field), ...); }, fields_of(const_cast<T&>(value)));
    }
  }

  Encoded out;

 private:
  void put_plain(const Error& error);
  void put_plain(const Json& value);
};

class Decoder {
 public:
  Decoder(std::string_view bytes, std::vector<Fd> descriptors)
      : rest_(bytes), descriptors_(std::move(descriptors)) {}

  // False if the bytes are not a T. `value` starts as T{}.
  template <typename T>
  bool take(T& value) {
    if constexpr (requires { value.within_bounds(); }) {
      return take_unchecked(value) && value.within_bounds();
    } else {
      return take_unchecked(value);
    }
  }

  bool is_used_up() const { return rest_.empty() && descriptors_taken_ == descriptors_.size(); }

 private:
  template <typename T>
  bool take_unchecked(T& value) {
    if constexpr (std::is_same_v<T, bool>) {
      const auto index = take_index(2);
      value = index == 1;
      return index.has_value();
    } else if constexpr (std::is_integral_v<T>) {
      return take_bytes(&value, sizeof value);
    } else if constexpr (std::is_enum_v<T>) {
      const auto index = take_index(kSpellings<T>.size());
      value = static_cast<T>(index.value_or(0));
      return index.has_value();
    } else if constexpr (std::is_same_v<T, std::string> || std::is_same_v<T, Fd> ||
                         std::is_same_v<T, Error> || std::is_same_v<T, Json>) {
      return take_plain(value);
    } else if constexpr (kIs<T, std::vector> || Keyed<T>) {
      return take_items(value);
    } else if constexpr (kIs<T, std::optional>) {
      bool present = false;
      if (!take(present)) return false;
      value.reset();
      return !present || take(value.emplace(typename T::value_type{}));
    } else if constexpr (kIs<T, std::expected>) {
      return take_result(value);
    } else if constexpr (kIs<T, std::variant>) {
      const auto index = take_index(std::variant_size_v<T>);
      return index && take_alternative(value, *index, std::make_index_sequence<std::variant_size_v<T>>());
    } else if constexpr (std::is_empty_v<T>) {
      return true;
    } else {
      return std::apply([this](auto&... field) { return (this->take(field) && ...); }, fields_of(value));
    }
  }

  template <typename T>
  bool take_items(T& items) {
    static_assert(!std::is_empty_v<typename T::value_type>,
                  "a count must be bounded by the bytes that follow");
    uint32_t count = 0;
    if (!take(count)) return false;
    items.clear();
    // Nothing is reserved: the count is the sender's claim, and each item must be paid for in bytes.
    for (; count > 0; --count) {
      if (!charge(sizeof(typename T::value_type)) || !take_item(items)) return false;
    }
    return true;
  }

  template <typename T>
  bool take_item(T& items) {
    if constexpr (Keyed<T>) {
      typename T::key_type key{};
      // In ascending order, as encode() writes them, which also rules out a key that comes twice.
      if (!take(key) || items.lower_bound(key) != items.end()) return false;
      if constexpr (requires { typename T::mapped_type; }) {
        return take(items[std::move(key)]);
      } else {
        return items.insert(std::move(key)).second;
      }
    } else {
      typename T::value_type item{};
      if (!take(item)) return false;
      items.push_back(std::move(item));
      return true;
    }
  }

  template <typename T>
  bool take_result(T& result) {
    bool succeeded = false;
    if (!take(succeeded)) return false;
    if (!succeeded) {
      result = std::unexpected(typename T::error_type{});
      return take(result.error());
    }
    if constexpr (std::is_void_v<typename T::value_type>) {
      return true;
    } else {
      return take(*result);
    }
  }

  template <typename T, size_t... Index>
  bool take_alternative(T& value, size_t index, std::index_sequence<Index...> /*all*/) {
    return ((index == Index && take(value.template emplace<Index>())) || ...);
  }

  bool take_bytes(void* into, size_t size);
  std::optional<size_t> take_index(size_t count);
  bool take_plain(std::string& text);
  bool take_plain(Fd& fd);
  bool take_plain(Error& error);
  bool take_plain(Json& value, size_t depth = 1);
  bool take_members(JsonObject& object, size_t depth);
  bool take_elements(JsonArray& array, size_t depth);
  bool charge(size_t memory);

  std::string_view rest_;
  std::vector<Fd> descriptors_;
  size_t descriptors_taken_ = 0;
  // A byte can stand for an empty item that is large in memory, so the items' memory has a limit of its own.
  size_t memory_left_ = 16 * rest_.size() + (size_t{8} << 20);
  size_t json_values_left_ = kMostJsonValues;
};

}  // namespace wire

// The error of a message that does not decode. Its code is EBADMSG.
Failure malformed_message();

// The type is always named, as in encode<Request>(StartWorker{}), so that both ends can be seen to agree.
template <typename T>
Encoded encode(const std::type_identity_t<T>& message) {
  wire::Encoder encoder;
  encoder.put(message);
  return std::move(encoder.out);
}

template <typename T>
Result<T> decode(std::string_view bytes, std::vector<Fd> descriptors = {}) {
  wire::Decoder decoder(bytes, std::move(descriptors));
  Result<T> message(std::in_place);
  if (!decoder.take(*message) || !decoder.is_used_up()) return malformed_message();
  return message;
}

}  // namespace bulkhead::ipc

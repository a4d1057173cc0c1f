#include "confined/telemetry/otlp.h"

#include "lib/base/text.h"

namespace bulkhead::telemetry {

// A string that is not UTF-8 would make a collector refuse the whole request.
Proto text_value(std::string_view text) { return Proto().bytes(1, visible(text)); }

Attributes& Attributes::add(std::string_view key, const Proto& value) {
  fields_.message(field_, Proto().bytes(1, key).message(2, value));
  return *this;
}

Attributes& Attributes::text(std::string_view key, std::string_view value) {
  return value.empty() ? *this : add(key, text_value(value));
}

Attributes& Attributes::integer(std::string_view key, int64_t value) {
  return add(key, Proto().varint(3, static_cast<uint64_t>(value)));
}

Attributes& Attributes::boolean(std::string_view key, bool value) {
  return add(key, Proto().varint(2, value ? 1 : 0));
}

void Items::add(const Proto& item, uint64_t count) {
  fields_.message(2, item);
  count_ += count;
}

std::string Items::request(const std::map<std::string, std::string>& resource,
                           std::string_view version) const {
  Attributes attributes(1);
  for (const auto& [key, value] : resource) attributes.text(visible(key), value);
  const Proto scoped = Proto().message(1, Proto().bytes(1, "bulkhead").bytes(2, version)).add(fields_);
  return Proto().message(1, Proto().message(1, attributes.fields()).message(2, scoped)).encoded();
}

}  // namespace bulkhead::telemetry

#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "confined/telemetry/protobuf.h"

// What OTLP's three signals share. The field numbers are those of opentelemetry-proto, version 1.
namespace bulkhead::telemetry {

// A list of KeyValues, for the field of their message that has this number.
class Attributes {
 public:
  explicit Attributes(uint32_t field) : field_(field) {}

  // Left out if it is empty. What is not safe to show is escaped.
  Attributes& text(std::string_view key, std::string_view value);
  Attributes& integer(std::string_view key, int64_t value);
  Attributes& boolean(std::string_view key, bool value);

  const Proto& fields() const { return fields_; }

 private:
  Attributes& add(std::string_view key, const Proto& value);

  uint32_t field_;
  Proto fields_;
};

Proto text_value(std::string_view text);  // An AnyValue.

// Log records, spans or metrics.
class Items {
 public:
  void add(const Proto& item, uint64_t count = 1);
  uint64_t count() const { return count_; }  // For metrics, of their points.

  // An ExportLogsServiceRequest, or its like for the other two.
  std::string request(const std::map<std::string, std::string>& resource, std::string_view version) const;

 private:
  Proto fields_;
  uint64_t count_ = 0;
};

inline uint64_t nanoseconds(int64_t milliseconds) { return static_cast<uint64_t>(milliseconds) * 1'000'000; }

}  // namespace bulkhead::telemetry

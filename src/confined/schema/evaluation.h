#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "lib/base/text.h"
#include "lib/json/document.h"

// What the validator records while it applies a schema, besides whether the instance fits.
namespace bulkhead::rules {

// Which of an instance's members or items the schemas applied to it have accounted for.
struct Coverage {
  static constexpr uint8_t kNamed = 1;  // By `properties` or `patternProperties`.
  static constexpr uint8_t kRequired = 2;
  static constexpr uint8_t kOther = 4;

  std::vector<uint8_t> marks;
  bool has_properties = false;

  uint8_t at(size_t index) const { return index < marks.size() ? marks[index] : 0; }
  bool evaluated(size_t index) const { return (at(index) & (kNamed | kOther)) != 0; }

  void mark(size_t index, uint8_t how) {
    if (index >= marks.size()) marks.resize(index + 1);
    marks[index] |= how;
  }

  void add(const Coverage& other) {
    for (size_t i = other.marks.size(); i-- > 0;) mark(i, other.marks[i]);
    has_properties |= other.has_properties;
  }
};

// Why the last schema failed. It is put into words only if the whole validation fails.
struct Mismatch {
  struct Step {
    json::Value key;  // Missing for an array's item.
    size_t index = 0;
  };

  std::string_view demand;
  json::Value operand;
  std::vector<Step> path;  // Innermost first.

  std::string text() const {
    std::string where;
    for (auto step = path.rbegin(); step != path.rend(); ++step) {
      where += step->key ? (where.empty() ? "" : ".") + visible(step->key.text(), 80)
                         : fmt::format("[{}]", step->index);
    }
    const std::string detail = operand ? ' ' + visible(operand.raw(), 300) : "";
    return fmt::format("{} {}{}", where.empty() ? "the set of arguments" : where, demand, detail);
  }
};

}  // namespace bulkhead::rules

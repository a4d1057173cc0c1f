#pragma once

#include <string_view>

#include "model/policy/key_checks.h"
#include "model/policy/key_formats.h"

// The formats that the rows of several tables use.
namespace bulkhead::policy {

inline constexpr std::string_view kNameSchema = R"({"pattern": "^[A-Za-z0-9_.-]+$"})";
inline constexpr Text kPath{path_complaint, R"re({"pattern": "^(/|(~|\\$\\{workspace\\})(/|$))"})re"};
inline constexpr Text kVariable{variable_complaint, kNameSchema};
inline constexpr List kPaths{kPath};
inline constexpr List kPathPatterns{{pattern_complaint}};
inline constexpr List kHosts{{host_complaint}};
inline constexpr List kPrograms{{program_complaint}};
inline constexpr List kLabels{{label_complaint, R"({"enum": ["private", "untrusted", "outbound"]})"}};
inline constexpr Number kCount{1, kLargestCount};
inline constexpr Number kCountOrZero{0, kLargestCount};

}  // namespace bulkhead::policy

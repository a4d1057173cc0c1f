#include "lib/changes/store_usage.h"

#include <algorithm>
#include <tuple>

#include "lib/base/fd.h"
#include "lib/base/text.h"
#include "lib/changes/file_state.h"

namespace bulkhead::changes {
namespace {

constexpr int kUsageDigits = 19;
constexpr int64_t kLargestUsage = int64_t{1} << 56;

}  // namespace

uint64_t read_usage(int usage) {
  std::string text(kUsageDigits, ' ');
  if (!read_at(usage, 0, text)) return 0;
  return std::clamp<int64_t>(parse_integer(trim(text)).value_or(0), 0, kLargestUsage);
}

uint64_t add_usage(int usage, int64_t bytes) {
  const int64_t count = std::max<int64_t>(
      0, static_cast<int64_t>(read_usage(usage)) + std::clamp(bytes, -kLargestUsage, kLargestUsage));
  if (bytes != 0) std::ignore = write_at(usage, fmt::format("{:{}}\n", count, kUsageDigits), 0, "the usage");
  return count;
}

}  // namespace bulkhead::changes

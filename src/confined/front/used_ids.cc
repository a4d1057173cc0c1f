#include "confined/front/used_ids.h"

#include <cstring>
#include <iterator>

#include "lib/base/hash.h"
#include "model/mcp/message.h"

namespace bulkhead::serve {

bool UsedIds::add(json::Value id) {
  const std::string key = mcp::id_key(id);
  const auto integer = parse_integer(key);
  int64_t number = integer.value_or(0);
  if (!integer) std::memcpy(&number, sha256(key).data(), sizeof number);

  const auto after = runs_.upper_bound(number);
  auto run = after == runs_.begin() ? runs_.end() : std::prev(after);
  if (run != runs_.end() && run->second >= number) return false;
  if (run == runs_.end() || run->second + 1 != number) run = runs_.emplace_hint(after, number, number);
  run->second = number;
  if (after != runs_.end() && after->first - 1 == number) {
    run->second = after->second;
    runs_.erase(after);
  }
  return true;
}

}  // namespace bulkhead::serve

#include "confined/front/used_ids.h"

#include <iterator>
#include <map>
#include <optional>
#include <vector>

#include "confined/front/session_record.h"
#include "lib/base/hash.h"
#include "model/mcp/message.h"

namespace bulkhead::serve {
namespace {

constexpr uint64_t kIdRecords = 256;
constexpr uint64_t kIdsInBlock = 4096;  // Neighbours go to the same record.
constexpr size_t kMostRunsInRecord = 4096;

using Runs = std::map<int64_t, int64_t>;  // First to last.

// Ids that are not integers are hashed.
int64_t number_of(json::Value id) {
  const std::string key = mcp::id_key(id);
  if (const auto integer = parse_integer(key)) return *integer;
  uint64_t hashed = 0;
  for (const unsigned char byte : sha256(key).substr(0, 8)) hashed = (hashed << 8) | byte;
  return static_cast<int64_t>(hashed);
}

std::optional<Runs> read_runs(const std::string* value) {
  if (value == nullptr) return Runs();
  const auto record = read_record(value);
  if (!record) return std::nullopt;
  Runs runs;
  for (const json::Value run : record->root()["runs"])
    runs[parse_integer(run.key().text()).value_or(0)] = parse_integer(run.text()).value_or(0);
  return runs;
}

std::string write_runs(const Runs& runs) {
  Strings members;
  for (const auto& [first, last] : runs) members.push_back(fmt::format(R"("{}":"{}")", first, last));
  return fmt::format(R"({{"version":1,"runs":{{{}}}}})", join(members, ","));
}

bool add_to_runs(Runs& runs, int64_t number) {
  const auto after = runs.upper_bound(number);
  auto run = after == runs.begin() ? runs.end() : std::prev(after);
  if (run != runs.end() && run->second >= number) return false;
  if (run == runs.end() || run->second + 1 != number) run = runs.emplace_hint(after, number, number);
  run->second = number;
  if (after != runs.end() && after->first - 1 == number) {
    run->second = after->second;
    runs.erase(after);
  }
  return true;
}

}  // namespace

UsedIds::Outcome UsedIds::add(json::Value id, int64_t expires) {
  const int64_t number = number_of(id);
  const std::string key =
      key_within(scope_, fmt::format("ids/{}", static_cast<uint64_t>(number) / kIdsInBlock % kIdRecords));
  std::optional<Runs> runs = read_runs(records_.find(key));
  if (runs && !add_to_runs(*runs, number)) return Outcome::used_before;
  if (!runs || runs->size() > kMostRunsInRecord) return Outcome::full;
  records_.put(key, write_runs(*runs), expires);
  return Outcome::added;
}

void UsedIds::renew(int64_t expires) {
  std::vector<std::pair<std::string, std::string>> all;
  records_.for_each(key_within(scope_, "ids/"),
                    [&](const std::string& key, const std::string& value) { all.emplace_back(key, value); });
  for (auto& [key, value] : all) records_.put(std::move(key), std::move(value), expires);
}

}  // namespace bulkhead::serve

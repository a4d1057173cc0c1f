#include "host/journal/retention.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <vector>

#include "host/journal/ledger.h"
#include "lib/base/files.h"
#include "model/journal/chain.h"

namespace bulkhead::journal {
namespace {

constexpr uint64_t kBlock = 4096;
constexpr uint64_t kLargestSegment = uint64_t{8} << 20;
constexpr uint64_t kDay = 86'400'000;
// With more launches than this, a new one does not survey them all again within the minute.
constexpr size_t kFewLaunches = 1000;
constexpr int64_t kSurveyInterval = 60'000;

bool is_running(const Layout& layout, const std::string& launch) {
  const auto head = open_file(layout.head(launch), O_RDONLY);
  return head && ::flock(head->get(), LOCK_SH | LOCK_NB) != 0;
}

// Whole blocks, so that very many tiny launches count for what they take.
uint64_t space_taken(const Segment& segment) { return ((segment.size / kBlock) + 1) * kBlock; }

std::string last_tag(const Segment& segment) {
  std::array<char, 64> tail{};
  const auto file = open_file(segment.path, O_RDONLY);
  if (!file || segment.size < tail.size()) return {};
  if (::pread(file->get(), tail.data(), tail.size(), static_cast<off_t>(segment.size - tail.size())) < 0)
    return {};
  return tag_of_line(trim(as_text(tail)));
}

// Each launch's segments stay in order, whatever the clock did.
std::vector<size_t> oldest_first(std::vector<Segment>& segments) {
  std::vector<size_t> order;
  for (size_t i = 0; i < segments.size(); ++i) {
    if (i > 0 && segments[i].launch == segments[i - 1].launch) {
      segments[i].changed = std::max(segments[i].changed, segments[i - 1].changed);
    }
    order.push_back(i);
  }
  std::ranges::sort(order, {}, [&](size_t i) { return std::pair(segments[i].changed, i); });
  return order;
}

void retire(Ledger& ledger, const std::string& launch) {
  ledger.retired += ledger.launches.erase(launch);
  ledger.retiring.push_back(launch);
}

void strike_off(const Layout& layout, Ledger& ledger, std::vector<Segment> segments,
                const policy::JournalSettings& settings, int64_t now) {
  const auto expired = [&](int64_t time) { return time < now && (now - time) / kDay >= settings.keep_days; };
  uint64_t total = 0;
  std::set<std::string> with_records;
  for (const auto& segment : segments) {
    total += space_taken(segment);
    with_records.insert(segment.launch);
  }
  for (const size_t i : oldest_first(segments)) {
    const Segment& segment = segments[i];
    if (total <= settings.max_size && !expired(segment.changed)) break;
    const bool is_last = i + 1 == segments.size() || segments[i + 1].launch != segment.launch;
    const auto listed = ledger.launches.find(segment.launch);
    if (is_last && !is_running(layout, segment.launch)) {
      retire(ledger, segment.launch);
    } else if (!is_last && segments[i + 1].size > 0 && listed != ledger.launches.end()) {
      listed->second.from = segments[i + 1].first;
      listed->second.after = last_tag(segment);
    } else {
      continue;
    }
    total -= space_taken(segment);
  }
  // Evidence of tampering expires as the records themselves would have.
  for (const auto& [launch, entry] : std::map(ledger.launches)) {
    if (!with_records.contains(launch) && expired(entry.listed) && !is_running(layout, launch)) {
      retire(ledger, launch);
    }
  }
  if (expired(ledger.damaged)) ledger.damaged = 0;
}

Result<> remove_struck_off(const Layout& layout, const Ledger& ledger, const std::vector<Segment>& segments) {
  const std::set<std::string> retiring(ledger.retiring.begin(), ledger.retiring.end());
  for (const auto& segment : segments) {
    const auto listed = ledger.launches.find(segment.launch);
    const bool trimmed = listed != ledger.launches.end() && segment.first < listed->second.from;
    if (trimmed || retiring.contains(segment.launch)) TRY(remove_tree(segment.path));
  }
  for (const auto& launch : retiring) TRY(remove_tree(layout.head(launch)));
  return {};
}

}  // namespace

uint64_t segment_limit(const policy::JournalSettings& settings) {
  return std::clamp(settings.max_size / 8, kBlock, kLargestSegment);
}

Result<> tidy(const Layout& layout, const std::string& launch,
              const std::optional<policy::JournalSettings>& retention, int64_t now) {
  const Fd lock = TRY(lock_path(layout.heads));
  Ledger ledger = TRY(read_ledger(layout));
  const bool is_new = ledger.launches.try_emplace(launch, Ledger::Entry{.listed = now}).second;
  const bool recent = ledger.launches.size() > kFewLaunches && now - ledger.tidied < kSurveyInterval;
  if (!retention || (is_new && recent)) return write_ledger(layout, ledger);

  // A crash may have come between the last ledger and the removals that it announced.
  TRY(remove_struck_off(layout, ledger, TRY(layout.segments())));
  ledger.retiring.clear();
  const Strings launches = TRY(layout.launches_with_heads());
  for (const auto& other : launches) {
    if (!ledger.launches.contains(other) && !is_running(layout, other)) ledger.launches[other].listed = now;
  }
  const auto segments = TRY(layout.segments());
  strike_off(layout, ledger, segments, *retention, now);
  ledger.tidied = now;
  TRY(write_ledger(layout, ledger));
  return remove_struck_off(layout, ledger, segments);
}

}  // namespace bulkhead::journal

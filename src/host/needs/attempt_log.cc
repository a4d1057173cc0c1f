#include "host/needs/attempt_log.h"

#include <algorithm>
#include <functional>

#include "lib/base/paths.h"

namespace bulkhead::learn {
namespace {

constexpr size_t kMostDoubtful = 2048;
constexpr size_t kMostLatest = 128;

}  // namespace

bool AttemptLog::note(const sandbox::Attempt& attempt, const std::shared_ptr<const sandbox::Plan>& plan) {
  const std::string& path = attempt.path;
  if (!path.starts_with('/') || is_within(path, "/proc") || is_within(path, "/dev") ||
      is_within(path, "/sys"))
    return false;
  if (latest_.size() == kMostLatest) latest_.pop_front();
  const Clock::time_point time{std::chrono::nanoseconds(attempt.time)};
  const Entry& entry = latest_.emplace_back(Entry{attempt.kind, path, time, plan});
  const sandbox::Mount* mount = sandbox::mount_at(*plan, path);
  if (!sandbox::may_lack(attempt, mount != nullptr ? std::optional(mount->kind) : std::nullopt)) return false;
  if (doubtful_.size() >= kMostDoubtful) {
    const Clock::time_point middle = since({}, false).at(doubtful_.size() / 2).time;
    std::erase_if(doubtful_, [&](const auto& old) { return old.second.time <= middle; });
  }
  Key key{attempt.kind, path};
  const bool is_news = !passed_over_.contains(key);
  doubtful_.insert_or_assign(std::move(key), entry);
  return is_news;
}

std::vector<AttemptLog::Entry> AttemptLog::since(Clock::time_point start, bool thorough) const {
  std::vector<Entry> found;
  for (const auto& [key, entry] : doubtful_) {
    if (entry.time >= start) found.push_back(entry);
  }
  for (const Entry& entry : latest_) {
    if (thorough && entry.time >= start && !doubtful_.contains({entry.kind, entry.path}))
      found.push_back(entry);
  }
  std::ranges::sort(found, std::greater(), &Entry::time);
  return found;
}

void AttemptLog::pass_over(const Entry& entry) {
  if (passed_over_.size() >= kMostDoubtful) passed_over_.clear();
  passed_over_.insert({entry.kind, entry.path});
}

}  // namespace bulkhead::learn

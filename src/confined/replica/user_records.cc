#include "confined/replica/user_records.h"

#include <algorithm>
#include <ctime>
#include <utility>

namespace bulkhead::serve {

UserRecords::UserRecords(std::vector<messages::UserRecord> loaded, Ties ties) : ties_(std::move(ties)) {
  for (auto& [key, value, expires] : loaded) kept_[std::move(key)] = {std::move(value), expires};
}

const std::string* UserRecords::find(std::string_view key) const {
  const auto found = kept_.find(key);
  return found == kept_.end() || found->second.expires < std::time(nullptr) ? nullptr : &found->second.value;
}

void UserRecords::for_each(
    std::string_view prefix,
    const std::function<void(const std::string& key, const std::string& value)>& visit) const {
  const int64_t now = std::time(nullptr);
  for (auto at = kept_.lower_bound(prefix); at != kept_.end() && at->first.starts_with(prefix); ++at) {
    if (at->second.expires >= now) visit(at->first, at->second.value);
  }
}

bool UserRecords::has_fewer_than(size_t count) {
  if (kept_.size() >= count && std::time(nullptr) != tidied_at_) forget_expired();
  return kept_.size() < count;
}

void UserRecords::put(std::string key, std::string value, int64_t expires) {
  if (kept_.size() >= size_to_tidy_at_) forget_expired();
  Kept kept{std::move(value), std::max<int64_t>(expires, 1)};
  kept_[key] = kept;
  note_change(std::move(key), std::move(kept));
}

void UserRecords::erase(std::string_view key) {
  const auto found = kept_.find(key);
  if (found != kept_.end()) note_change(std::move(kept_.extract(found).key()), {});
}

void UserRecords::note_change(std::string key, Kept kept) {
  if (!ties_.store_soon) return;
  unwritten_[std::move(key)] = std::move(kept);
  ties_.store_soon();
}

// The store removes its own copies.
void UserRecords::forget_expired() {
  tidied_at_ = std::time(nullptr);
  std::erase_if(kept_, [this](const auto& one) { return one.second.expires < tidied_at_; });
  size_to_tidy_at_ = std::max<size_t>(1024, kept_.size() + (kept_.size() / 4));
}

bool UserRecords::is_stored() const {
  return placed_ && waiting_.empty() && unwritten_.empty() && being_written_.empty() &&
         !(ties_.must_wait && ties_.must_wait());
}

void UserRecords::when_stored(OnStored done) {
  if (!placed_ || is_stored()) return done(placed_);
  waiting_.push_back(std::move(done));
  const bool needs_no_other_write = is_writing_ && served_by_write_ + 1 == waiting_.size() &&
                                    unwritten_.empty() && !(ties_.must_wait && ties_.must_wait());
  if (needs_no_other_write) {
    ++served_by_write_;
  } else {
    ties_.store_soon();
  }
}

std::vector<messages::UserRecord> UserRecords::begin_write(std::vector<messages::UserRecord> unkept) {
  for (auto& [key, value, expires] : unkept) unwritten_[std::move(key)] = {std::move(value), expires};
  is_writing_ = true;
  served_by_write_ = waiting_.size();
  being_written_ = std::exchange(unwritten_, {});
  std::vector<messages::UserRecord> records;
  for (const auto& [key, kept] : being_written_) records.push_back({key, kept.value, kept.expires});
  return records;
}

void UserRecords::end_write(bool succeeded) {
  is_writing_ = false;
  if (!succeeded) {
    unwritten_.merge(being_written_);  // A later change of the same key wins.
    served_by_write_ = 0;
  }
  being_written_.clear();
  // Each leaves the queue before it runs, so that it finds the records stored unless others still wait.
  while (served_by_write_ > 0) {
    --served_by_write_;
    const OnStored done = std::move(waiting_.front());
    waiting_.pop_front();
    done({});
  }
}

void UserRecords::fail_waiting(const Error& error) {
  served_by_write_ = 0;
  for (const OnStored& done : std::exchange(waiting_, {})) done(Failure(error));
}

void UserRecords::cut_off(const Error& error) {
  placed_ = Failure(error);
  ties_ = {};
  fail_waiting(error);
}

}  // namespace bulkhead::serve

#include "confined/replica/user_records.h"

#include <algorithm>
#include <ctime>
#include <utility>

namespace bulkhead::serve {
namespace {

size_t cost_of(const std::string& key, const std::string& value) { return key.size() + value.size() + 32; }

}  // namespace

UserRecords::UserRecords(std::vector<messages::UserRecord> loaded, Ties ties) : ties_(std::move(ties)) {
  for (auto& [key, value, expires] : loaded) {
    kept_bytes_ += cost_of(key, value);
    kept_[std::move(key)] = {std::move(value), expires};
  }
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

bool UserRecords::has_room_for(const std::string& key, const std::string& value) {
  if (key.empty() || key.size() > messages::UserRecord::kLongestKey) return false;
  const auto fits = [&] {
    const auto old = kept_.find(key);
    const size_t freed = old == kept_.end() ? 0 : cost_of(key, old->second.value);
    return kept_bytes_ - freed + cost_of(key, value) <= kMostBytes;
  };
  if (fits()) return true;
  if (std::time(nullptr) != tidied_at_) forget_expired();
  return fits();
}

void UserRecords::put(std::string key, std::string value, int64_t expires) {
  if (kept_.size() >= size_to_tidy_at_) forget_expired();
  if (!has_room_for(key, value)) {
    has_refused_ = true;
    return;
  }
  const auto [place, is_new] = kept_.try_emplace(key);
  if (!is_new) kept_bytes_ -= cost_of(key, place->second.value);
  kept_bytes_ += cost_of(key, value);
  Kept kept{std::move(value), std::max<int64_t>(expires, 1)};
  place->second = kept;
  note_change(std::move(key), std::move(kept));
}

void UserRecords::erase(std::string_view key) {
  const auto found = kept_.find(key);
  if (found == kept_.end()) return;
  kept_bytes_ -= cost_of(found->first, found->second.value);
  note_change(std::move(kept_.extract(found).key()), {});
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
  kept_bytes_ = 0;
  for (const auto& [key, kept] : kept_) kept_bytes_ += cost_of(key, kept.value);
  size_to_tidy_at_ = std::max<size_t>(1024, kept_.size() + (kept_.size() / 4));
}

bool UserRecords::is_stored() const {
  return placed_ && !has_refused_ && waiting_.empty() && unwritten_.empty() && being_written_.empty() &&
         !(ties_.must_wait && ties_.must_wait());
}

void UserRecords::when_stored(OnStored done) {
  if (std::exchange(has_refused_, false))
    return done(fail("your sessions and tasks take too much room; end those that you no longer need"));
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

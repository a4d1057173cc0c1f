#include "confined/replica/placements.h"

#include <algorithm>
#include <ctime>
#include <utility>

namespace bulkhead::serve {
namespace {

using std::chrono::milliseconds;
using std::chrono::seconds;

constexpr auto kBatchRetryDelay = milliseconds(200);
// Long enough to sit out a restart of the database.
constexpr auto kPatience = seconds(5);
constexpr size_t kMostRemembered = 65536;
// A batch takes no further user's changes beyond this.
constexpr size_t kFullBatch = 8 << 20;

// The cause may name hosts and paths, so only the operator is told it.
Error unavailable() { return {"the stored state cannot be reached now; try again shortly"}; }

}  // namespace

Placements::Placements(EventLoop& loop, ipc::Channel channel, std::optional<Clock::duration> lease,
                       Handlers handlers)
    : loop_(loop),
      channel_(std::move(channel)),
      lease_(lease),
      handlers_(std::move(handlers)),
      watch_(loop, channel_.fd(), Watch::kRead, [this](uint32_t) { receive(); }) {
  if (lease_) beat();
}

void Placements::beat() {
  renewal_due_ = true;
  send_soon();
  next_beat_ = Timer(loop_, std::min<Clock::duration>(seconds(1), *lease_ / 4), [this] { beat(); });
}

std::shared_ptr<UserRecords> Placements::use_here(const std::string& user) {
  const auto found = here_.find(user);
  if (found == here_.end() || found->second.is_leaving || !holds_lease()) return nullptr;
  found->second.last_used = Clock::now();
  return found->second.records;
}

void Placements::find(const std::string& user, OnPlace done) {
  if (auto records = use_here(user)) return done(Place{.records = std::move(records)});
  if (const auto known = elsewhere_.find(user); known != elsewhere_.end())
    return done(Place{.address = known->second});
  if (is_down_) return done(Failure(unavailable()));
  claims_[user].push_back(std::move(done));
  send_soon();
}

void Placements::release(const std::string& user, std::string_view why) {
  const auto found = here_.find(user);
  if (found == here_.end() || std::exchange(found->second.is_leaving, true)) return;
  found->second.records->fail_waiting({std::string(why)});
  handlers_.on_lost(user, why);
  changed_.insert(user);
  send_soon();
}

void Placements::release_if(const std::function<bool(const std::string&, Clock::duration)>& due,
                            std::string_view why) {
  const auto now = Clock::now();
  for (const auto& [user, local] : here_) {
    if (!local.is_leaving && due(user, now - local.last_used)) release(user, why);
  }
}

bool Placements::is_awaited(const std::string& user) const {
  const auto found = here_.find(user);
  return found != here_.end() && found->second.records->is_awaited();
}

void Placements::leave(std::function<void()> done) {
  if (is_down_) return done();
  on_left_ = std::move(done);
  send_soon();
}

void Placements::send_soon() {
  if (sent_ || next_batch_.pending()) return;
  next_batch_ = Timer(loop_, has_just_failed_ ? kBatchRetryDelay : milliseconds(0), [this] { send_batch(); });
}

void Placements::add_changes(messages::RecordBatch& batch) {
  for (size_t bytes = 0; !changed_.empty() && bytes < kFullBatch;) {
    const std::string user = std::move(changed_.extract(changed_.begin()).value());
    Local& local = here_.at(user);
    auto records = local.records->begin_write(local.flow ? local.flow->take_changes(std::time(nullptr))
                                                         : std::vector<messages::UserRecord>());
    for (const messages::UserRecord& record : records) bytes += record.key.size() + record.value.size();
    batch.changes.push_back({user, std::move(records)});
    if (local.is_leaving) batch.releases.push_back(user);
  }
}

void Placements::send_batch() {
  const bool is_due = std::exchange(renewal_due_, false) || !holds_lease() || !trouble_.empty();
  messages::RecordBatch batch{.renews_lease = lease_ && is_due, .takes_users = takes_users_};
  // After a failure, a renewal finds out whether the database is back before any changes are gathered.
  if (!has_just_failed_ || !lease_) add_changes(batch);
  for (const auto& [user, waiting] : claims_) {
    // The renewal settles the claim of a user who is still here.
    if (batch.claims.size() < batch.kMostClaims && !here_.contains(user)) batch.claims.push_back(user);
  }
  batch.leaves = on_left_ && changed_.empty();
  sent_at_ = Clock::now();
  if (!patience_.pending() && !is_down_) patience_ = Timer(loop_, kPatience, [this] { fail_all_waiting(); });
  if (const auto sent = channel_.send<messages::RecordBatch>(batch); !sent)
    return handlers_.on_broken(sent.error());
  writes_ += std::ranges::any_of(batch.changes, [](const auto& one) { return !one.records.empty(); }) ? 1 : 0;
  for (messages::UserChanges& changes : batch.changes) changes.records.clear();
  sent_ = std::move(batch);
}

void Placements::receive() {
  auto outcome = channel_.receive<Result<messages::BatchOutcome>>(ipc::Channel::kLargestMessage);
  if (!outcome || !sent_) {
    watch_.cancel();
    return handlers_.on_broken(outcome ? Error{"the record process spoke out of turn"} : outcome.error());
  }
  *outcome ? take_outcome(**std::move(outcome)) : take_failure(outcome->error());
  sent_.reset();
  if (renewal_due_ || on_left_ || !changed_.empty() || !claims_.empty() || !trouble_.empty()) send_soon();
}

void Placements::take_outcome(messages::BatchOutcome outcome) {
  // A database that is full, for one, may renew the lease and yet refuse every write.
  const bool has_held_back = std::exchange(has_just_failed_, false) && lease_ && !changed_.empty();
  if (!has_held_back) {
    if (!std::exchange(trouble_, {}).empty()) say("the stored state can be reached again");
    is_down_ = false;
    patience_.cancel();
  }
  if (outcome.evicted) {
    say("this replica's lease lapsed, so its users have moved to others");
    lease_end_ = std::min(lease_end_, sent_at_);
    renewal_due_ = true;
    return lose_all("this replica lost touch with the others");
  }
  if (sent_->renews_lease) {
    // The database counts from later, and its clock may run faster.
    lease_end_ = sent_at_ + (*lease_ * 9 / 10);
    if (std::exchange(other_replicas_, outcome.other_replicas) != other_replicas_) {
      std::erase_if(elsewhere_,
                    [&](const auto& one) { return !std::ranges::count(other_replicas_, one.second); });
      handlers_.on_replicas(other_replicas_);
    }
  }
  for (const messages::UserChanges& changes : sent_->changes) here_.at(changes.user).records->end_write(true);
  for (const std::string& user : sent_->releases) {
    here_.extract(user).mapped().records->cut_off({"the session has moved; try again"});
    changed_.erase(user);
  }
  for (messages::UserPlace& place : outcome.places) {
    const auto waiting = claims_.extract(place.user);
    const Result<Place> found = take_place(std::move(place));
    for (const OnPlace& done : waiting ? waiting.mapped() : std::vector<OnPlace>()) done(found);
  }
  for (auto& [user, waiting] : std::exchange(claims_, {})) {
    for (OnPlace& done : waiting) find(user, std::move(done));
  }
  if (!sent_->leaves) return;
  next_beat_.cancel();
  renewal_due_ = false;
  if (on_left_) std::exchange(on_left_, nullptr)();
}

Result<Place> Placements::take_place(messages::UserPlace place) {
  using Kind = messages::UserPlace::Kind;
  const auto unreadable = [&](std::string_view why) {
    say("cannot serve {}: {}", visible(place.user, 200), why);
    return fail("what bulkhead has stored for you cannot be read; its operator can see why");
  };
  if (place.kind == Kind::unreadable) return unreadable(place.detail);
  if (place.kind == Kind::nowhere) return Place();
  if (place.kind == Kind::elsewhere) {
    if (elsewhere_.size() >= kMostRemembered) elsewhere_.clear();
    return Place{.address = elsewhere_[place.user] = place.detail};
  }
  std::optional<FlowMirror> flow;
  if (lease_) {
    auto restored = FlowMirror::restore(std::move(place.flow_file), place.records, std::time(nullptr));
    if (!restored) return unreadable(restored.error().message);
    flow = *std::move(restored);
  }
  Local& local = here_[place.user] = {.flow = std::move(flow), .last_used = Clock::now()};
  const auto store_soon = [this, user = place.user] {
    changed_.insert(user);
    send_soon();
    // Nobody waits for a store that is known to be down.
    if (is_down_ && !patience_.pending())
      patience_ = Timer(loop_, milliseconds(0), [this] { fail_all_waiting(); });
  };
  const auto must_wait = [this, &local] {
    return !holds_lease() || (local.flow && local.flow->has_changes());
  };
  local.records =
      std::make_shared<UserRecords>(std::move(place.records), UserRecords::Ties{store_soon, must_wait});
  return Place{.records = local.records};
}

void Placements::take_failure(const Error& error) {
  ++failures_;
  has_just_failed_ = true;
  for (auto& [user, local] : here_) {
    if (local.flow) local.flow->doubt_series();
  }
  if (std::exchange(trouble_, error.message) != error.message) say_line(error.message);
  for (const messages::UserChanges& changes : sent_->changes) {
    here_.at(changes.user).records->end_write(false);
    changed_.insert(changes.user);
  }
}

void Placements::fail_all_waiting() {
  is_down_ = true;
  for (const auto& [user, local] : here_) local.records->fail_waiting(unavailable());
  for (const auto& [user, waiting] : std::exchange(claims_, {})) {
    for (const OnPlace& done : waiting) done(Failure(unavailable()));
  }
  if (on_left_) std::exchange(on_left_, nullptr)();
}

void Placements::lose_all(std::string_view why) {
  for (const auto& [user, local] : std::exchange(here_, {})) {
    local.records->cut_off({std::string(why)});
    handlers_.on_lost(user, why);
  }
  changed_.clear();
}

}  // namespace bulkhead::serve

#include "confined/replica/dispatcher.h"

#include <algorithm>
#include <utility>

#include "confined/replica/unserved.h"

namespace bulkhead::serve {
namespace {

// Beyond the lease, for the others to notice that it has lapsed.
constexpr auto kTakeOverTime = std::chrono::seconds(5);
constexpr auto kLongestRetryDelay = std::chrono::milliseconds(250);
constexpr auto kHandOverInterval = std::chrono::milliseconds(20);
constexpr std::string_view kMoving = "the session is moving to another replica";

}  // namespace

Dispatcher::Dispatcher(EventLoop& loop, ipc::Channel records, Settings settings, Local local)
    : loop_(loop),
      settings_(std::move(settings)),
      local_(std::move(local)),
      placements_(loop, std::move(records),
                  settings_.link ? std::optional<Clock::duration>(settings_.lease) : std::nullopt,
                  {.on_lost = local_.release,
                   .on_replicas = [this](const Strings& addresses) { forwarder_->keep_only(addresses); },
                   .on_broken = local_.on_broken}) {
  if (settings_.link) forwarder_.emplace(loop, *settings_.link);
}

void Dispatcher::dispatch(const std::string& user, http::Request request, const http::Reply& reply,
                          From from) {
  if (auto records = draining_since_ ? nullptr : placements_.use_here(user))
    return local_.serve(std::move(request), reply, std::move(records));
  attempt({user, std::make_shared<http::Request>(std::move(request)), reply, from,
           Clock::now() + settings_.lease + kTakeOverTime});
}

ReplicaCounts Dispatcher::counts() const {
  return {placements_.users_here(), forwarded_, placements_.writes(), placements_.failures()};
}

bool Dispatcher::is_busy(const std::string& user) const {
  return local_.has_open_calls(user) || placements_.is_awaited(user);
}

// While this replica drains, a user who is never without an open call must be made to pause. Answers and
// cancellations still pass, since those calls may wait for them.
bool Dispatcher::must_move_first(const std::string& user, const http::Request& request) {
  if (!draining_since_) return false;
  if (!is_busy(user)) {
    placements_.release(user, kMoving);
    return true;
  }
  return Clock::now() - *draining_since_ > settings_.drain / 2 && !errors_for(request.body, "").empty();
}

void Dispatcher::attempt(const Held& held) {
  if (!held.reply.open()) return;
  placements_.find(held.user, [this, held](const Result<Place>& place) { go_to(held, place); });
}

void Dispatcher::go_to(const Held& held, const Result<Place>& place) {
  if (!held.reply.open()) return;
  if (!place) return held.reply.send(unavailable_response(held.request->body, place.error().message));
  if (place->records && !must_move_first(held.user, *held.request)) {
    if (!next_sweep_.pending()) release_idle();
    return local_.serve(std::move(*held.request), held.reply, place->records);
  }
  // A request is forwarded only once, so none can go round in a circle.
  if (held.from == From::replica) {
    placements_.doubt(held.user);
    return held.reply.send({.status = kMisdirected});
  }
  if (place->records) return try_again(held);
  const Strings& others = placements_.other_replicas();
  if (is_finished_ || (place->address.empty() && others.empty()))
    return held.reply.send(unavailable_response(held.request->body, "bulkhead serve is shutting down"));
  // Whichever replica it reaches takes a user that has no place.
  const std::string& address = place->address.empty() ? others[forwarded_ % others.size()] : place->address;
  ++forwarded_;
  forwarder_->forward(address, held.request, held.reply, [this, held] { try_again(held); });
}

void Dispatcher::try_again(Held held) {
  placements_.doubt(held.user);
  if (is_finished_ || Clock::now() > held.deadline) {
    return held.reply.send(unavailable_response(
        held.request->body, "the replica that has this session cannot be reached; the request was not run"));
  }
  const auto delay = std::min(kLongestRetryDelay, std::chrono::milliseconds(20) * held.tries++);
  const uint64_t number = next_retry_++;
  retries_[number] = Timer(loop_, delay, [this, number, held] {
    retries_.erase(number);
    attempt(held);
  });
}

// A user who has left takes no memory here, and is placed anew when they come back.
void Dispatcher::release_idle() {
  placements_.release_if(
      [this](const std::string& user, Clock::duration unused) {
        return unused > settings_.idle && !local_.has_sandbox(user) && !is_busy(user);
      },
      "the session has been idle");
  if (placements_.users_here() == 0) return;
  next_sweep_ = Timer(loop_, std::min<Clock::duration>(settings_.idle, std::chrono::minutes(1)),
                      [this] { release_idle(); });
}

void Dispatcher::hand_over(std::function<void()> done) {
  draining_since_ = Clock::now();
  on_handed_over_ = std::move(done);
  placements_.take_no_users();
  hand_over_step();
}

void Dispatcher::hand_over_step() {
  forwarder_->end_listening();
  placements_.release_if([this](const std::string& user, Clock::duration) { return !is_busy(user); },
                         kMoving);
  if (on_handed_over_ && (placements_.users_here() == 0 || placements_.is_down()))
    std::exchange(on_handed_over_, nullptr)();
  next_sweep_ = Timer(loop_, kHandOverInterval, [this] { hand_over_step(); });
}

void Dispatcher::finish(std::string_view why, std::function<void()> done) {
  if (std::exchange(is_finished_, true)) return;
  next_sweep_.cancel();
  placements_.take_no_users();
  placements_.release_if([](const std::string&, Clock::duration) { return true; }, why);
  if (forwarder_) forwarder_->end_all();
  placements_.leave(std::move(done));
}

}  // namespace bulkhead::serve

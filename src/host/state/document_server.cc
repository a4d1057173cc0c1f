#include "host/state/document_server.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <set>
#include <tuple>
#include <utility>

#include "lib/base/hash.h"
#include "lib/base/overloaded.h"

namespace bulkhead::state {
namespace {

using std::chrono::milliseconds;
using std::chrono::minutes;
using std::chrono::seconds;

constexpr seconds kTimeToAsk{30};
constexpr minutes kLongestHold{3};
// A token that has been rotated exists only in the write, so that waits out a restart of the database.
constexpr seconds kTimeToWrite{30};
constexpr milliseconds kBetweenLockAttempts{25};
constexpr seconds kBetweenRounds{3};
constexpr milliseconds kBetweenRoundsInOutage{500};
constexpr seconds kRest{1};
constexpr seconds kShortOutage{5};  // A restart of the database is waited out.
constexpr minutes kBetweenTidyings{60};

Revision new_holder() {
  Revision number = 0;
  std::memcpy(&number, random_bytes(sizeof number).data(), sizeof number);
  return (number & INT64_MAX) | 1;
}

bool is_own_user(int socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  return ::getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == ::geteuid();
}

}  // namespace

// After a slow failure, those who have queued meanwhile get that error, and do not each wait as long again.
template <typename Statement>
auto DocumentServer::attempt(const Statement& statement) -> decltype(statement()) {
  const Clock::time_point start = Clock::now();
  if (outage_ && start < resting_until_) return Failure(*outage_);
  auto outcome = statement();
  if (outcome) {
    if (std::exchange(outage_, std::nullopt)) say("the database can be reached again");
    was_reached_ = true;
  } else if (postgres::is_unreachable(outcome.error()) || outcome.error().fault == Fault::usage) {
    if (!outage_ && was_reached_) say_line(outcome.error().message);
    if (!outage_) outage_began_ = start;
    outage_ = outcome.error();
    if (Clock::now() - start > kRest) resting_until_ = Clock::now() + kRest;
    next_round_ = std::min(next_round_, Clock::now() + kBetweenRoundsInOutage);
  }
  is_behind_ = is_behind_ || !outcome;
  return outcome;
}

template <typename Reply>
void DocumentServer::answer(Client& client, Result<Reply> reply) {
  // Users of `serve` may read it, so the cause, with the database's address, goes only to stderr.
  if (!reply && (postgres::is_unreachable(reply.error()) || reply.error().fault == Fault::usage)) {
    const bool may_repeat = client.stage != Stage::writing && Clock::now() < outage_began_ + kShortOutage;
    reply = Failure(
        Error{"the stored state cannot be reached now; try again shortly", may_repeat ? EAGAIN : ENOTCONN});
  }
  const bool was_sent = client.channel.send<Result<Reply>>(reply).has_value();
  if (!was_sent || !reply || client.stage != Stage::holding) finish(client);
}

Error DocumentServer::run(int listener) {
  while (true) {
    if (Clock::now() >= next_round_) {
      const Result<> kept_up = attempt([this] { return keep_up(); });
      if (!kept_up && kept_up.error().fault == Fault::usage && !was_reached_) return kept_up.error();
      for (Client& client : clients_) {
        if (client.stage == Stage::writing) try_write(client);
      }
      next_round_ = Clock::now() + (kept_up ? kBetweenRounds : kBetweenRoundsInOutage);
    }
    stamps_.note_followed(table_.take_announced());
    wait_and_serve(listener);
    grant_locks();
    clients_.remove_if([](const Client& client) { return client.stage == Stage::done; });
  }
}

void DocumentServer::wait_and_serve(int listener) {
  std::vector<pollfd> watched = {{listener, POLLIN, 0}, {database_.fd(), POLLIN, 0}};
  Clock::time_point wake = next_round_;
  if (database_.fd() < 0 || is_behind_)
    next_round_ = wake = std::min(wake, Clock::now() + kBetweenRoundsInOutage);
  for (const Client& client : clients_) {
    // A write is made even if its client has gone.
    watched.push_back({client.stage == Stage::writing ? -1 : client.channel.fd(), POLLIN, 0});
    if (client.stage == Stage::waiting) wake = std::min(wake, next_lock_attempt_);
  }
  const auto time_left = std::chrono::ceil<milliseconds>(std::max(wake - Clock::now(), Clock::duration()));
  ::poll(watched.data(), watched.size(), static_cast<int>(time_left.count()));

  size_t at = 2;
  for (Client& client : clients_) {
    const bool may_ask = client.stage == Stage::asking || client.stage == Stage::holding;
    if (watched[at++].revents != 0) {
      may_ask ? take_request(client) : finish(client);
    } else if (may_ask && Clock::now() > client.deadline) {
      finish(client);
    }
  }
  if (watched[0].revents != 0) accept_clients(listener);
}

void DocumentServer::accept_clients(int listener) {
  while (Fd socket{::accept4(listener, nullptr, nullptr, SOCK_CLOEXEC)}) {
    ipc::Channel channel(std::move(socket));
    if (is_own_user(channel.fd()) && channel.limit_stalls(seconds(2)))
      clients_.push_back({.channel = std::move(channel), .deadline = Clock::now() + kTimeToAsk});
  }
}

void DocumentServer::take_request(Client& client) {
  auto request = client.channel.receive<store::DocumentRequest>(ipc::Channel::kLargestMessage);
  if (!request || std::holds_alternative<store::Write>(*request) != (client.stage == Stage::holding)) {
    finish(client);
    return;
  }
  std::visit(Overloaded{[&](const store::Read& asked) { answer(client, read(asked.name)); },
                        [&](const store::List& asked) {
                          answer(client, attempt([&] { return table_.list(asked); }));
                        },
                        [&](const store::Remind& asked) {
                          stamps_.doubt(asked.name);
                          is_behind_ = true;
                          answer<std::monostate>(client, {});
                        },
                        [&](const store::Lock& asked) {
                          client.lock = asked;
                          client.holder = new_holder();
                          client.stage = Stage::waiting;
                          client.deadline = Clock::now() + store::kLongestWaitForLock;
                          next_lock_attempt_ = {};
                        },
                        [&](const store::Write& asked) {
                          client.content = asked.content;
                          client.stage = Stage::writing;
                          client.deadline = Clock::now() + kTimeToWrite;
                          try_write(client);
                        }},
             std::as_const(*request));
}

Result<store::Content> DocumentServer::read(const std::string& name) {
  const auto stored = attempt([&] { return table_.read(name); });
  if (!stored) {
    stamps_.doubt(name);
    return Failure(stored.error());
  }
  stamps_.note(name, stored->revision);
  return table_.open(name, *stored);
}

// The database is asked only for the first in line for each document, and only while nobody here holds it.
void DocumentServer::grant_locks() {
  if (Clock::now() < next_lock_attempt_) return;
  std::set<std::string_view> taken;
  for (const Client& client : clients_) {
    if (client.stage == Stage::holding || client.stage == Stage::writing) taken.insert(client.lock.name);
  }
  for (Client& client : clients_) {
    if (client.stage != Stage::waiting) continue;
    if (taken.insert(client.lock.name).second) try_lock(client);
    if (client.stage == Stage::done) taken.erase(client.lock.name);
    if (client.stage == Stage::waiting && Clock::now() > client.deadline) {
      answer<store::Content>(
          client, fail("the shared document {} is locked by another process; try again", client.lock.name));
    }
  }
  next_lock_attempt_ = Clock::now() + kBetweenLockAttempts;
}

void DocumentServer::try_lock(Client& client) {
  const std::string& name = client.lock.name;
  const auto locked = attempt([&] { return table_.try_lock(name, client.holder); });
  if (!locked) {
    stamps_.doubt(name);
    answer<store::Content>(client, Failure(locked.error()));
  } else if (const auto& stored = *locked) {
    stamps_.note(name, stored->revision);
    client.stage = Stage::holding;
    client.deadline = Clock::now() + kLongestHold;
    answer<store::Content>(client, client.lock.reads ? table_.open(name, *stored) : store::Content());
  }
}

void DocumentServer::try_write(Client& client) {
  const Result<> written =
      attempt([&] { return table_.write(client.lock.name, client.holder, client.content); });
  if (written) {
    stamps_.note_written(client.lock.name, client.holder);
    answer<std::monostate>(client, {});
  } else if (!postgres::is_unreachable(written.error()) || Clock::now() > client.deadline) {
    answer<std::monostate>(client, Failure(written.error()));
  }
}

// A lease that cannot be released lapses by itself.
void DocumentServer::finish(Client& client) {
  if (client.stage == Stage::holding)
    std::ignore = attempt([&] { return table_.release(client.lock.name, client.holder); });
  client.stage = Stage::done;
  next_lock_attempt_ = {};
}

// Notifications are lost while there is no connection, and behind a pooler, so the table is asked as well.
Result<> DocumentServer::keep_up() {
  TRY(database_.connect());
  Strings held;
  std::vector<Revision> holders;
  for (const Client& client : clients_) {
    if (client.stage != Stage::holding) continue;
    held.push_back(client.lock.name);
    holders.push_back(client.holder);
  }
  if (!held.empty()) TRY(table_.renew(held, holders));

  const Clock::time_point now = Clock::now();
  const bool compares_all = std::exchange(is_behind_, false) || now - caught_up_ > kRecent / 2;
  stamps_.note_followed(TRY(compares_all ? table_.revisions_of(stamps_.names()) : table_.changed_recently()));
  caught_up_ = now;

  if (now < next_tidying_) return {};
  // Not in the first round, which even the shortest command has.
  const bool is_first = std::exchange(next_tidying_, now + kBetweenTidyings) == Clock::time_point();
  return is_first ? Result<>() : table_.tidy();
}

}  // namespace bulkhead::state

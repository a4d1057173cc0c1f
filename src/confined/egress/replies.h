#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "confined/egress/egress_reporter.h"
#include "confined/egress/message_reader.h"
#include "confined/egress/router.h"
#include "confined/egress/scrubber.h"

namespace bulkhead::egress {

// What the thread that passes on a reply must know about its request.
struct Exchange {
  bool head_only = false;
  bool wants_upgrade = false;
  bool sent_secret = false;
  std::vector<Substitution> echoes;
};

// Passes replies to the client, on a thread of its own: a reply may start before its request has ended.
class Replies {
 public:
  enum class State { open, upgraded, closed };

  Replies(net::Stream& upstream, net::Stream& client, const Route& route, Reporter& reporter);

  // Call it before the request is sent. Waits while too many are unanswered; false once closed.
  bool expect(Exchange exchange);
  bool idle();
  State wait_until_idle();

 private:
  void run();
  Result<bool> pass_reply(const Exchange& exchange);
  Result<> pass_head(http::Head head, const Scrubber* scrubber);
  void pass_frames(Scrubber* scrubber);
  void finish_exchange(State state);

  net::Stream& upstream_;
  net::Stream& client_;
  const Route& route_;
  Reporter& reporter_;
  MessageReader reader_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Exchange> expected_;
  State state_ = State::open;
  std::jthread thread_;  // Last, so that it is joined first.
};

// bulkhead's own answer, after which the connection is closed.
void send_refusal(net::Stream& client, int status, std::string_view why);

}  // namespace bulkhead::egress

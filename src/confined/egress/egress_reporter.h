#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <string_view>

#include "lib/net/address.h"
#include "model/events/event.h"

namespace bulkhead::egress {

// Sends an Event for each distinct decision, once. A refusal that a grant could lift is sent each time, since
// the gate ties it to the call that met it. Any thread may use it. A port of zero is one not yet known.
class Reporter {
 public:
  Reporter(int events, std::string server) : events_(events), server_(std::move(server)) {}

  void allowed(std::string_view host, uint16_t port);
  void refused(std::string_view host, uint16_t port, const Rule& rule, std::string_view why,
               SeenRequest request = {});
  // Each time, up to a number a minute.
  void requested(std::string_view host, uint16_t port, SeenRequest request);
  void failed(std::string_view host, uint16_t port, const Error& error);
  void swapped(std::string_view host, uint16_t port, std::string_view secret);

  // These two only word a refusal, since the user may be asked first.
  Event not_granted(std::string_view host, uint16_t port) const;
  Event out_of_reach(std::string_view host, uint16_t port, const net::Address& address) const;
  void report(const Event& event);

  // Says that a connection waits: for the grant that would lift `refusal`, or for the flow rule.
  void holding(Event refusal);

 private:
  struct Budget {
    size_t sent = 0;
    size_t left_out = 0;
  };

  void send(const Event& event) const;
  Fix grant_for(std::string_view host, uint16_t port, bool is_private) const;

  int events_;
  std::string server_;
  std::mutex mutex_;
  std::map<Verdict, std::set<std::string>> sent_;  // Reasons, by verdict.
  std::chrono::steady_clock::time_point minute_end_;
  // Apart, so that a flood of downloads hides no request that changes something.
  Budget reads_;
  Budget others_;
};

}  // namespace bulkhead::egress

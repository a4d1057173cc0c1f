#pragma once

#include <chrono>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>

#include "host/journal/export_queue.h"
#include "model/policy/journal_settings.h"

// The spooler works off one collector's queue, for all of the user's launches. Whichever launch finds none
// starts it. It outlives that launch, so that no exit waits for a collector, and ends when it has been idle.
namespace bulkhead::journal {

// bulkhead becomes the spooler when it is started under this name. Its stdin then holds a SpoolerOrder, and
// its stdout is the queue's lock file.
inline constexpr std::string_view kSpoolerName = "bulkhead-spool";

struct SpoolerOrder {
  std::string home;
  std::string state;
  policy::ExportSettings settings;
  // The lock file begins with this. A spooler makes way once it no longer does.
  std::string turn;

  // Listed here, since g++ 12 crashes on finding those of `settings`. The binding keeps the list whole.
  auto wire_fields() {
    auto& [endpoint, signals, headers_from, ca_file, proxy, resource, max_backlog] = settings;
    return std::tie(home, state, turn, endpoint, signals, headers_from, ca_file, proxy, resource,
                    max_backlog);
  }
};

// What is written to the queue's bell.
enum class Ring : char { written = 'w', flush = 'f' };

class SpoolerLink {
 public:
  SpoolerLink(const Caller& caller, policy::ExportSettings settings)
      : environment_(caller.environment),
        order_{caller.folders.home, caller.folders.state, std::move(settings)},
        queue_(caller.folders, order_.settings.endpoint) {}

  const ExportQueue& queue() const { return queue_; }

  // Neither waits for anything. The second also replaces a spooler that has other settings, or whose
  // credentials were refused.
  void wake() const;
  void wake_or_replace() const;

  // Returns once the spooler has sent all that it can, which may be nothing, or at the deadline.
  void flush(std::chrono::steady_clock::time_point deadline) const;

 private:
  Result<> ring(Ring ring, bool may_replace) const;
  Result<> start_spooler(int lock, std::string_view settings_digest) const;

  Environment environment_;
  SpoolerOrder order_;
  ExportQueue queue_;
};

// For the spooler: lets the next new launch replace it.
void offer_to_make_way(int lock);

}  // namespace bulkhead::journal

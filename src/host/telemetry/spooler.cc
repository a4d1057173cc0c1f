#include "host/telemetry/spooler.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <optional>
#include <thread>
#include <tuple>
#include <utility>
#include <vector>

#include "host/journal/launch_journal.h"
#include "host/telemetry/exporter_link.h"
#include "lib/base/files.h"
#include "lib/base/hash.h"

namespace bulkhead::telemetry {
namespace {

using namespace std::chrono_literals;
using journal::Handover;
using journal::QueuedLaunch;
using journal::Signal;

constexpr int kLock = STDOUT_FILENO;
// As OTLP it is about three times as large, which stays below the megabyte that proxies commonly allow.
constexpr size_t kBatchBytes = 192 << 10;
constexpr size_t kLeastShare = 16 << 10;
constexpr auto kGathering = 200ms;  // After a ring, for more records to join the batch.
constexpr auto kLinger = 10s;
constexpr auto kFirstBackoff = 1000ms;
constexpr auto kLongestBackoff = 30000ms;
constexpr auto kMetricsAfterChange = 5s;
constexpr auto kMetricsInterval = 60s;  // Back ends take a silent series to have ended.
constexpr auto kLossRecordInterval = 60s;
constexpr int64_t kStatusInterval = 10'000;

// Records that the exporter has been given, and where their launches' cursors go once they are sent.
struct Batch {
  journal::LoadBatch lines;
  std::vector<std::pair<std::string, journal::Cursor>> ends;
  std::vector<Signal> unsent;
};

// When something that failed is tried again.
class Backoff {
 public:
  bool is_due() const { return Clock::now() >= next_; }
  Clock::time_point next() const { return next_; }
  void reset() { *this = {}; }
  void fail() {
    const int jitter = static_cast<unsigned char>(random_bytes(1)[0]);
    next_ = Clock::now() + delay_ / 2 + delay_ * jitter / 512;
    delay_ = std::min(2 * delay_, kLongestBackoff);
  }

 private:
  Clock::time_point next_;
  std::chrono::milliseconds delay_ = kFirstBackoff;
};

class Spooler {
 public:
  Spooler(const journal::SpoolerOrder& order, const Environment& environment, std::string version)
      : order_(order),
        caller_{.environment = environment,
                .folders = {.home = order.home, .state = order.state},
                .working_folder = "/"},
        queue_(caller_.folders, order.settings.endpoint),
        exporter_(order, environment, std::move(version)) {}

  Result<> run() {
    bell_ = TRY(open_file(queue_.bell(), O_RDWR | O_NONBLOCK));
    do {
      saved_ = status_ = TRY(queue_.read_status());
      status_.endpoint = order_.settings.endpoint;
      if (status_.since == 0) status_.since = unix_milliseconds();
      recorded_ = status_.lost;
      while (has_turn() && TRY(take_round())) wait();
      TRY(leave());
      ::flock(kLock, LOCK_UN);
    } while (listen(0ms) && has_turn() && ::flock(kLock, LOCK_EX | LOCK_NB) == 0);
    return {};
  }

 private:
  bool has_turn() const { return read_file(queue_.lock(), 4096).value_or("").starts_with(order_.turn); }
  bool sends(Signal signal) const {
    return std::ranges::count(order_.settings.signals, spelling(signal)) > 0;
  }

  // Says whether the bell rang.
  bool listen(Clock::duration limit) {
    pollfd rung{bell_.get(), POLLIN, 0};
    ::poll(&rung, 1, static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(limit).count()));
    std::array<char, 65536> rings;  // Filled by read.
    const ssize_t count = ::read(bell_.get(), rings.data(), rings.size());
    if (count <= 0) return false;
    last_news_ = Clock::now();
    if (std::string_view(rings.data(), static_cast<size_t>(count))
            .contains(static_cast<char>(journal::Ring::flush)) &&
        flush_began_ == 0) {
      flush_began_ = unix_milliseconds();
      records_backoff_.reset();
    }
    return true;
  }

  void wait() {
    if (has_progressed_) return void(listen(0ms));
    const auto now = Clock::now();
    Clock::time_point until = now + kLinger;
    const Clock::time_point earliest = now + std::max(kGathering, pause());
    if (batch_) until = std::min(until, std::max(records_backoff_.next(), earliest));
    if (has_new_metrics_ && exporter_.is_running())
      until = std::min(until, std::max(metrics_due(), earliest));
    if (listen(until - now) && flush_began_ == 0) {
      std::this_thread::sleep_for(kGathering);
      listen(0ms);
    }
  }

  // Says whether there is reason to stay.
  Result<bool> take_round() {
    has_progressed_ = false;
    std::vector<QueuedLaunch> launches = TRY(queue_.survey());
    TRY(trim(launches));
    std::erase_if(launches, [&](const QueuedLaunch& launch) {
      return !launch.is_running && launch.waiting() == 0 && queue_.strike_off(launch);
    });
    waiting_ = 0;
    for (const QueuedLaunch& launch : launches) waiting_ += launch.waiting();

    if (!batch_) TRY(gather(launches));
    if (batch_ && may_send() && records_backoff_.is_due()) TRY(send_batch());
    if (status_.lost != recorded_ && Clock::now() >= next_loss_record_) record_loss();

    const bool ends_flush = flush_began_ != 0 && !has_progressed_;
    if ((ends_flush && !batch_) || Clock::now() >= metrics_due()) send_metrics();
    if (ends_flush) status_.flushed = std::exchange(flush_began_, 0);
    save_status();
    return has_progressed_ || Clock::now() < last_news_ + kLinger ||
           std::ranges::any_of(launches, &QueuedLaunch::is_running);
  }

  // What is left of the collector's Retry-After. More than it can ask for means that the clock was set back.
  std::chrono::milliseconds pause() const {
    const int64_t left = status_.not_before - unix_milliseconds();
    return std::chrono::milliseconds(
        left <= 1000 * journal::Delivery::kLongestWait ? std::max<int64_t>(left, 0) : 0);
  }
  bool may_send() const { return pause() == 0ms; }

  void lose(Signal signal, uint64_t count, std::string cause) {
    if (count == 0) return;
    status_.lost.of(signal) += count;
    status_.last_loss = std::move(cause);
    has_new_metrics_ |= signal != Signal::metrics && sends(Signal::metrics);
    save_status();  // Before any cursor moves past them.
  }

  // What take_lines() found missing is counted at once, and the cursor is stored as it is before the lines.
  Result<journal::TakenLines> take(QueuedLaunch& launch, size_t bytes) {
    const journal::Cursor before = launch.cursor;
    journal::TakenLines taken = TRY(journal::take_lines(launch, bytes));
    lose(Signal::logs, taken.missing, "they were removed from the journal before they could be sent");
    const journal::Cursor start{launch.cursor.segment, launch.cursor.offset - taken.text.size(),
                                launch.cursor.passed - taken.count};
    if (start != before) TRY(queue_.move_cursor(launch.id, start));
    return taken;
  }

  // The oldest go first. They stay in the journal.
  Result<> trim(std::vector<QueuedLaunch>& launches) {
    uint64_t bytes = 0;
    for (const QueuedLaunch& launch : launches) bytes += launch.waiting_bytes();
    for (QueuedLaunch& launch : launches) {
      uint64_t dropped = 0;
      while (bytes > order_.settings.max_backlog && launch.waiting() > 0) {
        const journal::TakenLines taken =
            TRY(journal::take_lines(launch, bytes - order_.settings.max_backlog));
        dropped += taken.missing + taken.count;
        bytes -= std::min<uint64_t>(bytes, taken.text.size());
        if (taken.count == 0) break;
      }
      if (dropped == 0) continue;
      batch_.reset();
      lose(Signal::logs, dropped, "more waited than journal.export.max_backlog allows");
      TRY(queue_.move_cursor(launch.id, launch.cursor));
    }
    return {};
  }

  // Launches take turns, so that a busy one holds up no other.
  Result<> gather(std::vector<QueuedLaunch>& launches) {
    const auto busy = static_cast<size_t>(std::ranges::count_if(launches, &QueuedLaunch::waiting));
    const size_t share = std::max(kLeastShare, kBatchBytes / std::max<size_t>(busy, 1));
    std::ranges::rotate(launches, std::ranges::upper_bound(launches, last_served_, {}, &QueuedLaunch::id));
    Batch batch;
    size_t bytes = 0;
    for (QueuedLaunch& launch : launches) {
      if (launch.waiting() == 0 || bytes >= kBatchBytes) continue;
      journal::TakenLines taken = TRY(take(launch, share));
      if (taken.count == 0) continue;
      bytes += taken.text.size();
      batch.lines.launches.push_back({launch.id, std::move(taken.text)});
      batch.ends.emplace_back(launch.id, launch.cursor);
      last_served_ = launch.id;
    }
    if (bytes == 0) return {};
    for (const Signal signal : {Signal::traces, Signal::logs}) {
      if (sends(signal)) batch.unsent.push_back(signal);
    }
    batch_ = std::move(batch);
    return {};
  }

  journal::Delivery deliver(Signal signal) {
    journal::Delivery delivery = exporter_.send({signal, Fd(), status_.lost, status_.since, waiting_});
    if (delivery.wait_seconds > 0) status_.not_before = unix_milliseconds() + (1000 * delivery.wait_seconds);
    if (delivery.handover == Handover::done) {
      lose(signal, delivery.undelivered, delivery.trouble);
      if (delivery.undelivered == 0 && !delivery.had_nothing) status_.delivered = unix_milliseconds();
    }
    return delivery;
  }

  void note_failure(const journal::Delivery& delivery, Backoff& backoff) {
    status_.trouble = delivery.trouble;
    backoff.fail();
    if (delivery.handover == Handover::not_admitted && has_turn()) journal::offer_to_make_way(kLock);
  }

  Result<> send_batch() {
    if (const auto loaded = exporter_.tell(batch_->lines); !loaded) {
      note_failure({.handover = Handover::not_admitted, .trouble = visible(loaded.error().message)},
                   records_backoff_);
      return {};
    }
    for (auto& unsent = batch_->unsent; !unsent.empty(); unsent.pop_back()) {
      if (const journal::Delivery delivery = deliver(unsent.back()); delivery.handover != Handover::done) {
        note_failure(delivery, records_backoff_);
        return {};
      }
    }
    if (sends(Signal::metrics)) has_new_metrics_ |= exporter_.tell(journal::CountBatch{}).has_value();
    for (const auto& [launch, cursor] : batch_->ends) TRY(queue_.move_cursor(launch, cursor));
    batch_.reset();
    records_backoff_.reset();
    status_.trouble.clear();
    has_progressed_ = true;
    last_news_ = Clock::now();
    return {};
  }

  Clock::time_point metrics_due() const {
    return std::max(metrics_backoff_.next(),
                    metrics_sent_ + (has_new_metrics_ ? kMetricsAfterChange : kMetricsInterval));
  }

  // They are cumulative, so a later attempt makes up for one that failed.
  void send_metrics() {
    if (!sends(Signal::metrics) || !exporter_.is_running() || !may_send()) return;
    const journal::Delivery delivery = deliver(Signal::metrics);
    unsent_points_ = delivery.handover == Handover::done ? 0 : delivery.undelivered;
    if (delivery.handover != Handover::done) return note_failure(delivery, metrics_backoff_);
    metrics_backoff_.reset();
    metrics_sent_ = Clock::now();
    has_new_metrics_ = false;
    if (!batch_) status_.trouble.clear();
  }

  // In a launch of its own, which is exported like any other.
  void record_loss() {
    const journal::Losses& lost = status_.lost;
    const Event event{EventKind::finding, Verdict::warn, status_.endpoint, RuleId::journal,
                      fmt::format("{} records, {} spans and {} metric points were not exported: {}",
                                  lost.records - recorded_.records, lost.spans - recorded_.spans,
                                  lost.points - recorded_.points, status_.last_loss)};
    next_loss_record_ = Clock::now() + kLossRecordInterval;
    auto launch = journal::Launch::open({.caller = caller_,
                                         .server = "export",
                                         .client = std::string(journal::kSpoolerName),
                                         .applies_retention = false});
    if (!launch || !queue_.enlist(launch->id(), {}) || !launch->append(event) || !launch->close()) return;
    recorded_ = lost;
    has_progressed_ = true;
  }

  // A full disk must not stop the sending, so a failure is left for the next time.
  void save_status() {
    journal::ExportStatus unhurried = status_;
    if (status_.delivered < saved_.delivered + kStatusInterval) unhurried.delivered = saved_.delivered;
    if (unhurried != saved_ && queue_.write_status(status_)) saved_ = status_;
  }

  Result<> leave() {
    if (!path_exists(queue_.lock())) return {};
    if (has_new_metrics_) send_metrics();
    if (std::exchange(has_new_metrics_, false))
      lose(Signal::metrics, unsent_points_, "the collector had not taken them when the last launch ended");
    if (status_.lost != recorded_) record_loss();
    return status_ != saved_ ? queue_.write_status(status_) : Result<>();
  }

  const journal::SpoolerOrder& order_;
  const Caller caller_;
  const journal::ExportQueue queue_;
  ExporterLink exporter_;
  Fd bell_;
  Clock::time_point last_news_ = Clock::now();
  int64_t flush_began_ = 0;
  bool has_progressed_ = false;  // In this round.

  std::optional<Batch> batch_;
  std::string last_served_;
  Backoff records_backoff_;
  uint64_t waiting_ = 0;

  bool has_new_metrics_ = false;
  uint64_t unsent_points_ = 0;
  Clock::time_point metrics_sent_;
  Backoff metrics_backoff_;

  journal::ExportStatus status_;
  journal::ExportStatus saved_;
  journal::Losses recorded_;  // As far as the journal tells of them.
  Clock::time_point next_loss_record_;
};

}  // namespace

Result<int> run_spooler(const Environment& environment, std::string version) {
  ::prctl(PR_SET_NAME, std::string(journal::kSpoolerName).c_str());
  ::prctl(PR_SET_DUMPABLE, 0);  // Its variables may hold the collector's token.
  const std::string bytes = TRY(read_all(STDIN_FILENO, 1 << 20));
  const auto order = TRY(ipc::decode<journal::SpoolerOrder>(bytes));
  // It holds the lock already, unless it replaces a spooler that has yet to make way.
  constexpr unsigned kSecondsToMakeWay = 180;
  ::alarm(kSecondsToMakeWay);
  if (::flock(kLock, LOCK_EX) != 0) return fail_errno("lock the journal's queue for export");
  ::alarm(0);
  TRY(Spooler(order, environment, std::move(version)).run());
  return 0;
}

}  // namespace bulkhead::telemetry

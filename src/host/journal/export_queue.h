#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "host/journal/journal_paths.h"
#include "model/journal/export_messages.h"

// What waits for one collector. The records stay where they are, in the journal: the queue holds only a
// cursor for each launch that has some to send.
namespace bulkhead::journal {

struct Cursor {
  uint64_t segment = 1;  // By the sequence number that it starts with.
  uint64_t offset = 0;
  uint64_t passed = 0;  // The last record that was sent, or counted as lost.
  bool operator==(const Cursor&) const = default;
};

struct QueuedLaunch {
  std::string id;
  Cursor cursor;
  uint64_t last = 0;  // Its newest record.
  bool is_running = false;
  std::vector<Segment> segments;  // From the cursor's on.

  uint64_t waiting() const { return last > cursor.passed ? last - cursor.passed : 0; }
  uint64_t waiting_bytes() const;
};

struct ExportStatus {
  std::string endpoint;
  int64_t since = 0;  // Like the other times, in Unix milliseconds.
  Losses lost;
  std::string last_loss;  // Its cause.
  std::string trouble;    // Why records wait.
  int64_t delivered = 0;
  int64_t not_before = 0;  // By the collector's Retry-After.
  int64_t flushed = 0;     // When the last flush began that has ended.
  bool operator==(const ExportStatus&) const = default;
};

class ExportQueue {
 public:
  ExportQueue(const Folders& folders, std::string_view endpoint);
  static std::vector<ExportQueue> all(const Folders& folders);

  const std::string& folder() const { return folder_; }
  std::string lock() const;  // The spooler holds it.
  std::string bell() const;  // A FIFO that wakes the spooler.
  Result<> set_up() const;

  // For a launch, while it holds the lock on its head. One that is queued already keeps its cursor.
  Result<> enlist(std::string_view launch, const Cursor& cursor) const;
  // So that its records can be counted even after retention has removed them, and the head.
  void note_last(std::string_view launch, uint64_t sequence) const;

  Result<std::vector<QueuedLaunch>> survey() const;  // Oldest first.
  Result<> move_cursor(std::string_view launch, const Cursor& cursor) const;
  // Unless it is running, or has written more since the survey.
  bool strike_off(const QueuedLaunch& launch) const;

  Result<ExportStatus> read_status() const;
  Result<> write_status(const ExportStatus& status) const;

 private:
  ExportQueue(Layout layout, std::string folder) : layout_(std::move(layout)), folder_(std::move(folder)) {}
  std::string entry(std::string_view launch) const;
  std::optional<QueuedLaunch> read_entry(const std::string& launch) const;

  Layout layout_;
  std::string folder_;
};

struct TakenLines {
  std::string text;
  uint64_t count = 0;
  uint64_t missing = 0;  // Records before these that are no longer in the journal.
};

// Moves the cursor of `launch` past about `bytes` of whole lines, and at least one if there is any.
Result<TakenLines> take_lines(QueuedLaunch& launch, size_t bytes);

}  // namespace bulkhead::journal

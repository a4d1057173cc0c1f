#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "lib/base/fd.h"
#include "model/flow/state.h"
#include "model/messages/record_messages.h"

namespace bulkhead::serve {

// Copies a user's flow state into records, so that another replica can go on with it.
//
// The gates change the state in shared memory. The records are a numbered series under "flow/": a snapshot,
// and then patches, each with what changed. A new snapshot replaces the series when that has grown.
class FlowMirror {
 public:
  // Takes the series out of `records`, and puts its state into `file`, a session that has just begun.
  static Result<FlowMirror> restore(Fd file, std::vector<messages::UserRecord>& records, int64_t now);

  bool has_changes() const;
  // The records that bring the series up to date. They count as stored from here on.
  std::vector<messages::UserRecord> take_changes(int64_t now);
  // The next change begins a new series. A database that has failed may have lost the end of this one.
  void doubt_series() { snapshot_time_ = 0; }

 private:
  FlowMirror(Fd file, flow::State state) : file_(std::move(file)), state_(std::move(state)) {}

  Result<> apply(std::span<const messages::UserRecord> series);
  Result<> reserve_tables();
  bool header_differs() const;
  void add_table_lines(std::string& patch, bool all);
  void add_header_lines(std::string& patch, bool all);

  Fd file_;
  flow::State state_;
  std::string header_;  // As it was last taken, up to its last member.
  std::string held_;    // Likewise, its list of credentials.
  std::vector<uint8_t>
      taken_bytes_;  // For each line of a table: how much of it is known to be in the series.

  uint64_t first_ = 0;  // The series has the numbers from first_ up to, but not including, next_.
  uint64_t next_ = 0;
  int64_t snapshot_time_ = 0;  // Zero if the series must be replaced.
  size_t snapshot_bytes_ = 0;
};

}  // namespace bulkhead::serve

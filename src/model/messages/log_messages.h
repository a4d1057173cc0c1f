#pragma once

#include <cstdint>
#include <tuple>
#include <variant>
#include <vector>

#include "lib/base/fd.h"
#include "lib/base/result.h"
#include "model/journal/journal_record.h"

// All that a reader of the journal and its confined parser say to each other. The reader opens files and
// makes requests. The parser keeps the records that match until they are taken, and answers with a
// Result<Reply>.
namespace bulkhead::messages {

struct LentSegment {
  Fd file;
  Error error;         // Why there is no file. It counts only if the parser turns out to need this one.
  int64_t latest = 0;  // No record in it is newer. Unix milliseconds.
};

// Keeps the newest matching records, up to the parser's limit.
struct SearchSegments {
  using Reply = bool;                 // Whether older files could still add a record.
  std::vector<LentSegment> segments;  // Newest first.

  // Listed here, since finding the field automatically would try to copy the vector.
  auto wire_fields() { return std::tie(segments); }
};

// Keeps every matching record from the file's current position on.
struct ReadAppended {
  using Reply = uint64_t;  // The size of the complete lines that were read.
  Fd file;
};

// Answered repeatedly, oldest record first, until a reply is empty.
struct TakeRecords {
  using Reply = std::vector<journal::Record>;
};

using LogRequest = std::variant<SearchSegments, ReadAppended, TakeRecords>;

}  // namespace bulkhead::messages

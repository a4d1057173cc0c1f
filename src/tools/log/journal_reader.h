#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "lib/base/environment.h"
#include "lib/base/fd.h"
#include "model/journal/journal_record.h"
#include "tools/log/parser_link.h"

// Reading does not check the chain (see journal_verify.h), and passes over lines that are not records. This
// process only opens the files: a confined child parses them, so the caller must have a single thread.
namespace bulkhead::journal {

struct Page {
  std::vector<Record> records;  // Newest first.
  bool more = false;            // Pass the last record's cursor() as `before` to get them.
};

// The newest `limit` records that match. It reads only the files that could hold them.
Result<Page> read_page(const Folders& folders, const Filter& filter, size_t limit,
                       std::string_view before = {});

// Yields the records written after it was made, by any launch.
class Follower {
 public:
  static Result<Follower> start(const Folders& folders, const Filter& filter);

  int fd() const { return changes_.get(); }  // Readable when take() may have something.
  Result<std::vector<Record>> take();        // Oldest first. Does not wait for new records.

 private:
  Follower(std::string folder, ParserLink parser) : folder_(std::move(folder)), parser_(std::move(parser)) {}

  std::string folder_;
  ParserLink parser_;
  Fd changes_;                               // inotify
  std::map<std::string, uint64_t> offsets_;  // By file name: where the unread lines start.
};

}  // namespace bulkhead::journal

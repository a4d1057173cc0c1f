#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "lib/base/environment.h"
#include "lib/base/fd.h"
#include "model/events/event_text.h"
#include "model/journal/writer.h"

// Reading does not check the chain (see verify.h), and passes over lines that are not records.
namespace bulkhead::journal {

// Every string is safe to show on a terminal.
struct Record {
  std::string time;  // As format_time() writes it.
  std::string launch;
  uint64_t sequence = 0;  // From 1, within the launch.
  std::string server;
  uint64_t call = 0;  // Zero outside any call.
  std::string tool;
  EventText event;
  std::map<std::string, std::string> arguments;  // "path" -> "string(12)"
  Origin origin;

  // Sorts as text, in the order of time.
  std::string cursor() const;
};

Json record_to_json(const Record& record);

// An empty field matches anything.
struct Filter {
  std::string server;
  std::string launch;
  std::string tool;
  std::string user;
  uint64_t call = 0;
  Strings kinds;
  Strings verdicts;
  std::string text;   // Anywhere in the record's values, ignoring ASCII case.
  int64_t since = 0;  // Unix milliseconds, inclusive.
  int64_t until = 0;  // Exclusive.
};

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
  static Result<Follower> start(const Folders& folders, Filter filter);

  int fd() const { return changes_.get(); }  // Readable when take() may have something.
  Result<std::vector<Record>> take();        // Oldest first. Never waits.

 private:
  std::string folder_;
  Filter filter_;
  Fd changes_;
  std::map<std::string, uint64_t> offsets_;
};

}  // namespace bulkhead::journal

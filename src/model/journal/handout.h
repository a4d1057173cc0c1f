#pragma once

#include "lib/base/fd.h"
#include "lib/base/spelling.h"
#include "model/journal/writer.h"

namespace bulkhead::journal {

// What lets a confined process write a launch's chain, though it can open no file.
struct Handout {
  ChainAccess chain;
  Fd segment;
  Fd monitor;                  // A channel for FileRequests.
  bool wants_values = false;   // Of arguments, redacted.
  bool wants_answers = false;  // A record for the end of each request.
};

// `segment` is answered with a Result<Fd>: a file that has room. `sync` gets no answer.
enum class FileRequest { sync, segment };
constexpr auto spellings(FileRequest /*any*/) { return std::to_array<std::string_view>({"sync", "segment"}); }

}  // namespace bulkhead::journal

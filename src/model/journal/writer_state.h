#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "confined/journal/writer.h"
#include "lib/base/fd.h"
#include "model/journal/chain.h"

namespace bulkhead::journal {

// What a Launch gives its Writer.
struct Writer::State {
  Hmac key;
  std::shared_ptr<Head> head;
  std::string launch_members;  // JSON text that every record repeats.
  uint64_t segment_limit = 0;
  std::function<Result<Fd>()> segment_with_room;
  std::function<Result<>()> ask_for_sync;

  Fd segment;
  std::string line;
  int64_t formatted_time = 0;
  std::string time_text;
};

}  // namespace bulkhead::journal

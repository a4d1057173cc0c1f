#pragma once

#include <list>
#include <optional>
#include <utility>
#include <vector>

#include "lib/base/event_loop.h"
#include "lib/base/outbox.h"
#include "tools/log/journal_reader.h"

namespace bulkhead::console {

// Streams new records to the HTTP process, as a line of JSON for each batch.
class LiveJournal {
 public:
  LiveJournal(EventLoop& loop, const Folders& folders) : loop_(loop), folders_(folders) {}

  // The socket to read them from. The first batch is empty. Closing the socket ends the stream.
  Result<Fd> follow(const journal::Filter& filter);

 private:
  struct Stream {
    explicit Stream(journal::Follower started) : follower(std::move(started)) {}

    journal::Follower follower;
    Fd socket;
    std::optional<Outbox> outbox;  // Writes to a copy of `socket`.
    Watch on_close;
    Watch on_records;
    Timer pause;
  };
  using Streams = std::list<Stream>;

  void send_batch(Streams::iterator stream);

  EventLoop& loop_;
  const Folders& folders_;
  Streams streams_;
};

JsonArray records_to_json(const std::vector<journal::Record>& records);

}  // namespace bulkhead::console

#pragma once

#include <list>

#include "lib/base/event_loop.h"
#include "lib/http/http_server.h"
#include "tools/log/journal_reader.h"

namespace bulkhead::console {

// Streams new records to pages, as a line of JSON for each batch.
class LiveJournal {
 public:
  LiveJournal(EventLoop& loop, const Folders& folders) : loop_(loop), folders_(folders) {}

  Result<> follow(journal::Filter filter, const http::Reply& reply, http::Headers headers);

 private:
  struct Stream {
    journal::Follower follower;
    http::Reply reply;
    Watch watch;
    Timer pause;
  };

  void send_news(Stream& stream);
  void drop_closed();

  EventLoop& loop_;
  const Folders& folders_;
  std::list<Stream> streams_;
};

JsonArray records_to_json(const std::vector<journal::Record>& records);

}  // namespace bulkhead::console

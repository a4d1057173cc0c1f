#include "tools/console/live_journal.h"

#include <sys/socket.h>

namespace bulkhead::console {
namespace {

constexpr size_t kMostStreams = 16;
constexpr size_t kLargestBacklog = size_t{16} << 20;
constexpr std::chrono::milliseconds kBatchTime(100);

}  // namespace

JsonArray records_to_json(const std::vector<journal::Record>& records) {
  JsonArray list;
  for (const auto& record : records) {
    list.push_back(journal::record_to_json(record));
    list.back().as_object()["cursor"] = record.cursor();
  }
  return list;
}

Result<Fd> LiveJournal::follow(const journal::Filter& filter) {
  if (streams_.size() >= kMostStreams) return fail("too many pages follow the journal; close some");
  auto ends = TRY(make_socket_pair(SOCK_STREAM));
  TRY(set_nonblocking(ends.first.get()));
  Fd writing = TRY(duplicate(ends.first.get()));
  const auto stream = streams_.emplace(streams_.end(), TRY(journal::Follower::start(folders_, filter)));
  stream->socket = std::move(ends.first);
  stream->outbox.emplace(loop_, std::move(writing), nullptr);
  // The other end never writes, so the socket is readable only once that has closed.
  stream->on_close =
      Watch(loop_, stream->socket.get(), Watch::kRead, [this, stream](uint32_t) { streams_.erase(stream); });
  stream->on_records =
      Watch(loop_, stream->follower.fd(), Watch::kRead, [this, stream](uint32_t) { send_batch(stream); });
  stream->outbox->send("[]\n");
  return std::move(ends.second);
}

void LiveJournal::send_batch(Streams::iterator stream) {
  const auto records = stream->follower.take();
  // A page that has fallen behind reconnects, and reads the newest page afresh.
  if (!records || stream->outbox->backlog() > kLargestBacklog) {
    streams_.erase(stream);
    return;
  }
  if (!records->empty()) stream->outbox->send(to_json(records_to_json(*records)), "\n");
  stream->on_records.want(0);
  stream->pause = Timer(loop_, kBatchTime, [stream] { stream->on_records.want(Watch::kRead); });
}

}  // namespace bulkhead::console

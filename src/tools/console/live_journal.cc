#include "tools/console/live_journal.h"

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

Result<> LiveJournal::follow(journal::Filter filter, const http::Reply& reply, http::Headers headers) {
  if (streams_.size() >= kMostStreams) return fail("too many pages follow the journal; close some");
  journal::Follower follower = TRY(journal::Follower::start(folders_, std::move(filter)));
  Stream& stream = streams_.emplace_back(Stream{std::move(follower), reply});
  stream.watch =
      Watch(loop_, stream.follower.fd(), Watch::kRead, [this, &stream](uint32_t) { send_news(stream); });
  reply.on_gone([this] { drop_closed(); });
  reply.start(200, std::move(headers));
  reply.write("[]\n");
  return {};
}

void LiveJournal::send_news(Stream& stream) {
  const auto records = stream.follower.take();
  // A page that has fallen behind reconnects, and reads the newest page afresh.
  if (!records || stream.reply.backlog() > kLargestBacklog) {
    stream.reply.abort();
    return drop_closed();
  }
  if (!records->empty()) stream.reply.write(to_json(records_to_json(*records)) + "\n");
  stream.watch.want(0);
  stream.pause = Timer(loop_, kBatchTime, [&stream] { stream.watch.want(Watch::kRead); });
}

void LiveJournal::drop_closed() {
  loop_.defer([this] { streams_.remove_if([](const Stream& stream) { return !stream.reply.open(); }); });
}

}  // namespace bulkhead::console

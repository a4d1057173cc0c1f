#include "confined/front/session_streams.h"

#include <iterator>
#include <optional>
#include <utility>

#include "model/mcp/eras.h"

namespace bulkhead::serve {
namespace {

constexpr size_t kMostUndelivered = 16;
constexpr size_t kMostWritten = 4;

}  // namespace

void SessionStreams::open(std::string version, std::shared_ptr<const Admission> admission) {
  version_ = std::move(version);
  standalone_ = make({}, std::move(admission), {});
}

std::shared_ptr<ReplyStream> SessionStreams::make(http::Reply reply,
                                                  std::shared_ptr<const Admission> admission,
                                                  Strings request_ids, http::Headers headers) const {
  const size_t answers = request_ids.size();
  return std::make_shared<ReplyStream>(
      std::move(reply), std::move(admission),
      ReplyStream::Options{.answers = answers,
                           .resumable = !version_.empty(),
                           .opens_with_empty_event = version_ == mcp::kLastLegacyVersion,
                           .headers = std::move(headers),
                           .request_ids = std::move(request_ids)});
}

void SessionStreams::attach_standalone(const http::Reply& reply,
                                       const std::shared_ptr<const Admission>& admission) {
  if (!standalone_->can_be_read_with(admission->permit)) {
    standalone_->end_response();
    standalone_ = make({}, admission, {});
  }
  standalone_->attach(reply, admission, std::nullopt);
}

Checked<> SessionStreams::attach(const http::Reply& reply, const std::shared_ptr<const Admission>& admission,
                                 std::string_view last_event,
                                 std::vector<std::shared_ptr<ReplyStream>> of_open_calls) {
  if (!standalone_)
    return refusal(400, mcp::error_code::kInvalidRequest, "the session has not been initialised");
  const std::optional<EventId> last = EventId::parse(last_event);
  if (!last && !last_event.empty()) {
    return refusal(400, mcp::error_code::kInvalidRequest,
                   "there is no stream to resume at this Last-Event-ID", "serve.handle");
  }
  // The TypeScript SDK comes back after an answer that is an error. 204 tells it that the stream is over.
  if (last && last->is_last) {
    reply.send({.status = 204});
    return {};
  }
  std::vector<std::shared_ptr<ReplyStream>> streams = std::move(of_open_calls);
  streams.insert(streams.end(), finished_.begin(), finished_.end());
  streams.push_back(standalone_);
  for (const auto& stream : streams) {
    if (!last || !stream->can_resume(*last, admission->permit)) continue;
    stream->attach(reply, admission, last->number);
    return {};
  }
  if (!last || last->request_ids.empty()) {
    attach_standalone(reply, admission);
    return {};
  }
  // An HTTP error would leave the SDKs waiting for these answers.
  const auto failed = make({}, admission, last->request_ids);
  failed->attach(reply, admission, std::nullopt);
  for (const std::string& id : last->request_ids) {
    failed->answer(mcp::make_error(id, mcp::error_code::kInternal,
                                   "bulkhead: the answer to this request is lost, as after a restart. The "
                                   "request may have run, so it was not sent again"));
  }
  return {};
}

// A write to a broken connection can seem to succeed, so the last few fully written streams are kept too.
void SessionStreams::keep_for_resumption(std::shared_ptr<ReplyStream> stream) {
  if (!stream->finished() || !stream->has_event_ids()) return;
  finished_.push_front(std::move(stream));
  size_t written = 0;
  size_t undelivered = 0;
  for (auto at = finished_.begin(); at != finished_.end();) {
    const bool kept = (*at)->all_written() ? ++written <= kMostWritten : ++undelivered <= kMostUndelivered;
    at = kept ? std::next(at) : finished_.erase(at);
  }
}

void SessionStreams::close() {
  if (standalone_) standalone_->end_response();
  standalone_.reset();
  finished_.clear();
}

}  // namespace bulkhead::serve

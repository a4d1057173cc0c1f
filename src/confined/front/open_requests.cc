#include "confined/front/open_requests.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "model/mcp/eras.h"

namespace bulkhead::serve {

bool may_carry(const ReplyStream& stream, const std::string& server) {
  return stream.admission().permit.allows({.server = server});
}

bool OpenRequest::is_for(const std::string& entry) const {
  return server == entry || (server.empty() && may_carry(*stream, entry));
}

void OpenRequests::add(int64_t id, OpenRequest request, bool in_session) {
  if (in_session && !all_.empty()) {
    const std::string key = mcp::id_key(request.request.id());
    for (auto& [other_id, other] : all_) {
      if (mcp::id_key(other.request.id()) == key) other.shared_its_id = request.shared_its_id = true;
    }
  }
  all_.emplace(id, std::move(request));
}

OpenRequest* OpenRequests::find(int64_t id) {
  const auto found = all_.find(id);
  return found == all_.end() ? nullptr : &found->second;
}

std::map<int64_t, OpenRequest> OpenRequests::take_all() { return std::exchange(all_, {}); }

// Where two calls had the id at once, a cancellation may mean the one that has just been answered.
int64_t OpenRequests::find_cancelled(json::Value client_id) const {
  const std::string key = mcp::id_key(client_id);
  for (const auto& [id, open] : all_) {
    if (mcp::id_key(open.request.id()) != key) continue;
    return open.shared_its_id || open.request.is(mcp::Method::initialize) ? 0 : id;
  }
  return 0;
}

template <typename Test>
std::shared_ptr<ReplyStream> OpenRequests::newest(const Test& test) const {
  for (const auto& [id, open] : all_ | std::views::reverse) {
    if (!open.is_answered && test(open)) return open.stream;
  }
  return nullptr;
}

std::shared_ptr<ReplyStream> OpenRequests::choose_stream(
    const std::string& server, const mcp::Message& message,
    const std::shared_ptr<ReplyStream>& standalone) const {
  const bool has_standalone = standalone && may_carry(*standalone, server);
  const bool is_listening = has_standalone && standalone->connected();
  const bool is_session_wide = message.has(mcp::Trait::session_wide);
  if (is_listening && is_session_wide) return standalone;
  if (auto own =
          newest([&](const OpenRequest& one) { return one.server == server && one.stream->connected(); }))
    return own;
  if (is_listening) return standalone;
  const auto is_usable = [&](const OpenRequest& one) {
    return one.stream->connected() && may_carry(*one.stream, server);
  };
  if (auto any = newest(is_usable)) return any;
  // The client may resume the call's stream.
  auto broken =
      is_session_wide ? nullptr : newest([&](const OpenRequest& one) { return one.is_for(server); });
  if (broken) return broken;
  return has_standalone ? standalone : nullptr;
}

std::shared_ptr<ReplyStream> OpenRequests::stream_for_log(const std::string& server,
                                                          json::Value level) const {
  return newest([&](const OpenRequest& one) {
    const auto wanted = mcp::log_rank(one.request.params()["_meta"][mcp::meta_key::kLogLevel]);
    return wanted && wanted <= mcp::log_rank(level) && one.is_for(server);
  });
}

std::shared_ptr<ReplyStream> OpenRequests::stream_for_task(const std::string& handle) const {
  return newest([&](const OpenRequest& one) {
    bool is_about_it =
        one.request.has(mcp::Trait::about_tasks) && one.request.params()["taskId"].equals(handle);
    for (const json::Value watched : one.request.params()["notifications"]["taskIds"])
      is_about_it |= watched.equals(handle);
    return is_about_it && one.stream->connected();
  });
}

bool OpenRequests::has_call() const {
  return std::ranges::any_of(all_, [](const auto& one) { return !one.second.is_listen(); });
}

bool OpenRequests::is_connected() const {
  return std::ranges::any_of(all_, [](const auto& one) { return one.second.stream->connected(); });
}

bool OpenRequests::has_caller(const std::string& server) const {
  return std::ranges::any_of(all_, [&](const auto& one) {
    const OpenRequest& open = one.second;
    return open.stream->connected() && (open.is_listen() ? open.server == server : open.is_for(server));
  });
}

std::vector<std::shared_ptr<ReplyStream>> OpenRequests::streams() const {
  std::vector<std::shared_ptr<ReplyStream>> streams;
  streams.reserve(all_.size());
  for (const auto& [id, open] : all_) streams.push_back(open.stream);
  return streams;
}

}  // namespace bulkhead::serve

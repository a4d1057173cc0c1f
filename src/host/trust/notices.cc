#include "host/trust/notices.h"

#include <algorithm>

#include "lib/store/stored.h"

namespace bulkhead::trust {
namespace {

constexpr int64_t kDay = int64_t{24} * 60 * 60 * 1000;
constexpr size_t kMostNotices = 100;

store::File notices_file(const Caller& caller) {
  return {.path = caller.folders.state + "/trust/notices.json"};
}

std::vector<Notice> recent_notices(const Json& file) {
  std::vector<Notice> notices;
  for (const Json& item : array_member(file, "notices")) {
    Notice notice{string_member(item, "server"), event_from_json(member(item, "event")),
                  integer_member(item, "time")};
    if (notice.time > unix_milliseconds() - 7 * kDay) notices.push_back(std::move(notice));
  }
  return notices;
}

Result<> update_notices(const Caller& caller, const std::function<void(std::vector<Notice>&)>& change) {
  return store::update(notices_file(caller), [&](JsonObject& file) -> Result<> {
    auto notices = recent_notices(file);
    change(notices);
    JsonArray& items = file["notices"].emplace_array();
    for (const auto& notice : notices) {
      items.push_back(JsonObject{
          {"server", notice.server}, {"event", event_to_json(notice.event)}, {"time", notice.time}});
    }
    return {};
  });
}

}  // namespace

Result<bool> post_notice(const Caller& caller, const std::string& server, const Event& event) {
  Notice notice{server, text_of(event), unix_milliseconds()};
  for (std::string* text :
       {&notice.event.subject, &notice.event.rule, &notice.event.reason, &notice.event.fix}) {
    *text = visible(*text, 1000);
  }
  bool is_news = false;
  TRY(update_notices(caller, [&](std::vector<Notice>& notices) {
    const auto is_same = [&](const Notice& other) {
      return other.server == server && other.event == notice.event;
    };
    const auto same = std::ranges::find_if(notices, is_same);
    is_news = same == notices.end() || same->time < notice.time - kDay;
    if (!is_news) return;
    std::erase_if(notices, is_same);
    if (notices.size() >= kMostNotices) notices.erase(notices.begin());
    notices.push_back(notice);
  }));
  return is_news;
}

Result<std::vector<Notice>> list_notices(const Caller& caller) {
  const Json file = TRY(store::read(notices_file(caller)));
  return recent_notices(file);
}

Result<> clear_notices(const Caller& caller, const std::string& server) {
  return update_notices(caller, [&](std::vector<Notice>& notices) {
    std::erase_if(notices, [&](const Notice& notice) { return server.empty() || notice.server == server; });
  });
}

}  // namespace bulkhead::trust

#include "host/trust/notices.h"

#include <algorithm>
#include <climits>

#include "host/policy_file/load.h"
#include "host/trust/lock.h"
#include "lib/base/files.h"
#include "lib/store/stored.h"

namespace bulkhead::trust {
namespace {

constexpr int64_t kDay = int64_t{24} * 60 * 60 * 1000;
constexpr size_t kMostNotices = 100;

store::File notices_file(const Caller& caller) {
  return {.path = caller.folders.state + "/trust/notices.json"};
}

// A warning about a whole folder, such as an unfinished checkout, has a subject that ends in a slash. One
// that is shown with escapes cannot be looked up.
bool is_about_removed_folder(const EventText& event) {
  const std::string& folder = event.subject;
  return event.kind == spelling(EventKind::file) && event.verdict == spelling(Verdict::warn) &&
         folder.starts_with('/') && folder.ends_with('/') && !folder.contains('\\') && !path_exists(folder);
}

// A notice from before the key "awaits" existed has only its words. Those are fixed, as the first release
// wrote them.
std::optional<Awaited> awaited_by_old_notice(const EventText& event) {
  constexpr std::string_view kApprove = "bulkhead approve ";
  constexpr std::string_view kPolicy = " --policy ";
  const std::string& text = event.fix.empty() ? event.reason : event.fix;
  const size_t option = text.rfind(kPolicy);
  std::string policy = option == std::string::npos ? "" : text.substr(option + kPolicy.size());
  if (policy.size() > 1 && policy.starts_with('\'')) policy = policy.substr(1, policy.size() - 2);
  if (event.kind == "launch" && event.reason.contains("does not start until it is approved"))
    return Awaited{Awaited::What::launch, "", policy};
  if (!event.fix.starts_with(kApprove)) return std::nullopt;
  if (event.kind == "pin") return Awaited{Awaited::What::definition, "", policy};
  if (event.kind == "approval") return Awaited{Awaited::What::question, event.fix.substr(kApprove.size())};
  return std::nullopt;
}

Json awaited_to_json(const std::optional<Awaited>& awaited) {
  if (!awaited) return nullptr;
  return JsonObject{{"what", spelling(awaited->what)},
                    {"id", visible(awaited->id, 40)},
                    {"policy", visible(awaited->policy_file, PATH_MAX)}};
}

std::optional<Awaited> awaited_from_json(const Json& json) {
  const auto what = from_spelling<Awaited::What>(string_member(json, "what"));
  if (!what) return std::nullopt;
  return Awaited{*what, string_member(json, "id"), string_member(json, "policy")};
}

std::vector<Notice> recent_notices(const Json& file) {
  std::vector<Notice> notices;
  for (const Json& item : array_member(file, "notices")) {
    Notice notice{string_member(item, "server"), event_from_json(member(item, "event")),
                  integer_member(item, "time")};
    const bool is_old = item.is_object() && !item.get_object().contains("awaits");
    notice.awaits = is_old ? awaited_by_old_notice(notice.event) : awaited_from_json(member(item, "awaits"));
    notice.edit = {string_member(item, "key"), string_member(item, "digest")};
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
      items.push_back(JsonObject{{"server", notice.server},
                                 {"event", event_to_json(notice.event)},
                                 {"time", notice.time},
                                 {"awaits", awaited_to_json(notice.awaits)},
                                 {"key", notice.edit.key},
                                 {"digest", notice.edit.digest}});
    }
    return {};
  });
}

EventText stored_text_of(const Event& event, const Caller& caller) {
  EventText stored = text_of(event, approval_of("", caller).policy_file);
  for (std::string* text : {&stored.subject, &stored.rule, &stored.reason, &stored.fix})
    *text = visible(*text, 1000);
  return stored;
}

}  // namespace

std::optional<Awaited> awaited_by(const Event& event) {
  if (const auto* answer = std::get_if<fix::Answer>(&event.fix))
    return Awaited{Awaited::What::question, answer->id};
  const auto* approve = std::get_if<fix::Approve>(&event.fix);
  if (approve == nullptr || event.kind != EventKind::pin) return std::nullopt;
  return Awaited{event.verdict == Verdict::refuse ? Awaited::What::launch : Awaited::What::definition, "",
                 approve->policy_file};
}

Result<bool> post_notice(const Caller& caller, const std::string& server, const Event& event,
                         const std::optional<Awaited>& awaits) {
  Notice notice{server, stored_text_of(event, caller), unix_milliseconds(), awaits};
  const policy::Policy policy = policy::load(caller).value_or(policy::Policy());
  if (const auto entry = policy::find_entry(policy, server)) notice.edit = key_to_edit(event, *entry);
  bool is_news = false;
  TRY(update_notices(caller, [&](std::vector<Notice>& notices) {
    const auto is_same = [&](const Notice& other) {
      return other.server == server && other.event == notice.event;
    };
    const auto same = std::ranges::find_if(notices, is_same);
    is_news =
        same == notices.end() || same->time < notice.time - kDay || same->edit.digest != notice.edit.digest;
    if (!is_news) return;
    std::erase_if(notices, is_same);
    if (notices.size() >= kMostNotices) notices.erase(notices.begin());
    notices.push_back(notice);
  }));
  return is_news;
}

Result<> withdraw_notice(const Caller& caller, const std::string& server, const Event& event) {
  const EventText text = event_from_json(event_to_json(stored_text_of(event, caller)));
  return withdraw_notices(caller, server, [&](const EventText& notice) { return notice == text; });
}

Result<> withdraw_notices(const Caller& caller, const std::string& server,
                          const std::function<bool(const EventText&)>& is_over) {
  const auto goes = [&](const Notice& notice) { return notice.server == server && is_over(notice.event); };
  // Mostly there is none, and then nothing is locked or written.
  const Json file = TRY(store::read(notices_file(caller)));
  if (std::ranges::none_of(recent_notices(file), goes)) return {};
  return update_notices(caller, [&](std::vector<Notice>& notices) { std::erase_if(notices, goes); });
}

Result<std::vector<Notice>> list_notices(const Caller& caller) {
  const Json file = TRY(store::read(notices_file(caller)));
  std::vector<Notice> notices = recent_notices(file);
  if (notices.empty()) return notices;
  const policy::Policy policy = policy::load(caller).value_or(policy::Policy());
  std::erase_if(notices, [&](const Notice& notice) {
    if (is_about_removed_folder(notice.event)) return true;
    const auto entry = policy::find_entry(policy, notice.server);
    return entry && (was_edited(notice.edit, *entry) || is_granted_now(notice.event, *entry, caller, ""));
  });
  return notices;
}

bool is_settled(const Notice& notice, const std::vector<Waiting>& waiting, const Caller& caller) {
  if (!notice.awaits) return false;
  const Awaited& awaited = *notice.awaits;
  if (!awaited.policy_file.empty() && awaited.policy_file != visible(caller.policy_file)) return false;
  // An event names a definition by the start of its name, or by its kind if it has no name.
  constexpr size_t kNamed = 48;
  const std::string& subject = notice.event.subject;
  return std::ranges::none_of(waiting, [&](const Waiting& item) {
    if (awaited.what == Awaited::What::question) return item.id == awaited.id;
    if (item.server != notice.server) return false;
    if (awaited.what == Awaited::What::launch) return item.kind == ApprovalKind::launch;
    return spelling(item.kind) == subject || item.subject.substr(0, kNamed) == subject.substr(0, kNamed);
  });
}

Result<> clear_notices(const Caller& caller, const std::string& server) {
  return update_notices(caller, [&](std::vector<Notice>& notices) {
    std::erase_if(notices, [&](const Notice& notice) { return server.empty() || notice.server == server; });
  });
}

}  // namespace bulkhead::trust

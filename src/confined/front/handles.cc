#include "confined/front/handles.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "confined/front/session_record.h"
#include "model/mcp/eras.h"
#include "model/mcp/methods.h"
#include "model/mcp/revisions.h"

namespace bulkhead::serve {
namespace {

constexpr size_t kMostHandles = 4096;
constexpr size_t kIssuedBetweenCounts = 64;
constexpr size_t kHandleBytes = 24;
constexpr size_t kHandleSize = 32;  // In base64.
constexpr size_t kPlaceBytes = 12;
constexpr size_t kPlaceSize = 16;
constexpr size_t kLongestTaskId = 4096;

std::string state_digest(const mcp::Message& request, std::string_view state) {
  return to_base64url(Sha256().update(mcp::fingerprint_of(request)).update(state).finish());
}

json::Value body_of(const mcp::Message& message) {
  return message.is_answer() ? message.result() : message.params();
}

bool is_final_status(json::Value status) {
  return status.equals("completed") || status.equals("failed") || status.equals("cancelled");
}

int64_t expiry_of(const json::Document& record) { return record.root()["expires"].integer().value_or(0); }

}  // namespace

Handles::Handles(const policy::ServeLimits& limits, UserRecords& records, std::string scope)
    : limits_(limits), records_(records), scope_(std::move(scope)), key_(random_bytes(32)) {}

// A task's handle is the place of its record, which follows from the server's id, and then a secret. So when
// a later sandbox gives the same id to another task, that takes the record, and the old handle leads nowhere.
std::string Handles::place_of(json::Value task_id) const {
  return to_base64url(Sha256().update(scope_).update(task_id.text()).finish().substr(0, kPlaceBytes));
}

std::string Handles::new_handle(json::Value task_id) const {
  return place_of(task_id) + to_base64url(key_.sign(task_id.text()).substr(0, kHandleBytes));
}

std::optional<Handles::Task> Handles::find_task(std::string_view place, int64_t now) const {
  const auto record = read_record(records_.find(key_within(scope_, fmt::format("task/{}", place))));
  if (!record || now >= expiry_of(*record)) return std::nullopt;
  const json::Value root = record->root();
  // A task of any other request is followed only with a token for the whole server.
  Need need{root["tool"] ? Need::Kind::tool : Need::Kind::everything, root["tool"].text()};
  need.server = root["server"].text();
  return Task{root["handle"].text(), std::string(root["id"].raw()), std::move(need)};
}

Result<Handles::Restored> Handles::restore(const mcp::Message& message, const Permit& permit, int64_t now,
                                           json::Splices& splices) {
  const auto restore_task = [&](json::Value handle) -> std::optional<Need> {
    const std::string text = handle.text();
    const auto task = find_task(text.substr(0, kPlaceSize), now);
    if (!task || !equal_in_constant_time(task->handle, text) || !permit.allows(task->need))
      return std::nullopt;
    splices.replace(handle, task->id);
    return task->need;
  };
  const json::Value body = body_of(message);
  const json::Value related = body["_meta"][mcp::meta_key::kRelatedTask];
  // In answers and notifications, an unknown id is that of a task which the client runs.
  if (related && !restore_task(related["taskId"]) && message.is_request())
    splices.remove(body["_meta"], related);
  Restored restored;
  if (!message.is_request()) return restored;

  bool known = true;
  if (message.has(mcp::Trait::about_tasks) && !message.is(mcp::Method::tasks_list)) {
    restored.task = restore_task(body["taskId"]);
    known = restored.task.has_value();
  }
  for (const json::Value handle : body["notifications"]["taskIds"]) known = known && restore_task(handle);
  if (!known)
    return fail("there is no such task: it has expired, or was begun by another user, session or scope");
  if (body["requestState"]) TRY(restore_state(message, now, splices, restored));
  return restored;
}

Result<> Handles::restore_state(const mcp::Message& request, int64_t now, json::Splices& splices,
                                Restored& restored) {
  const json::Value sealed = request.params()["requestState"];
  const std::string text = sealed.text();
  const std::string handle = text.substr(0, kHandleSize);
  const std::string key = key_within(scope_, "state/" + handle);
  const auto record = read_record(records_.find(key));
  if (!record || now >= expiry_of(*record) ||
      !record->root()["digest"].equals(state_digest(request, text.substr(kHandleSize)))) {
    return fail(
        "the requestState was used, has expired, or is another request's; send the call again without it");
  }
  restored.state_key = key;
  restored.state_value = record->bytes();
  records_.erase(key);
  awaited_.erase(handle);
  splices.replace(sealed, json_quote(text.substr(kHandleSize)));
  return {};
}

void Handles::put_back(const Restored& restored) {
  if (restored.state_key.empty()) return;
  if (const auto record = read_record(&restored.state_value))
    records_.put(restored.state_key, restored.state_value, expiry_of(*record));
}

void Handles::make_room(int64_t now) {
  if (issued_++ % kIssuedBetweenCounts != 0) return;
  std::erase_if(awaited_, [&](const auto& one) { return one.second.expires <= now; });
  const auto by_expiry = [](const auto& one) { return one.second.expires; };
  while (awaited_.size() > 2 * kMostHandles)
    awaited_.erase(std::ranges::min_element(awaited_, {}, by_expiry));
  for (const char* kind : {"task/", "state/"}) {
    std::vector<std::pair<int64_t, std::string>> all;
    records_.for_each(key_within(scope_, kind),
                      [&](const std::string& key, const std::string&) { all.emplace_back(0, key); });
    if (all.size() <= kMostHandles) continue;
    for (auto& [expires, key] : all) {
      if (const auto record = read_record(records_.find(key))) expires = expiry_of(*record);
    }
    std::ranges::sort(all);
    for (size_t index = 0; index + kMostHandles < all.size(); ++index) records_.erase(all[index].second);
  }
}

std::optional<std::string> Handles::issue(const mcp::Message& request, const Need& need,
                                          const std::string& server, const mcp::Message& answer, int64_t now,
                                          json::Splices& splices) {
  const auto keep = [&](const std::string& key, const std::string& handle, uint64_t seconds,
                        mcp::Members members) {
    const int64_t expires = now + static_cast<int64_t>(seconds);
    make_room(now);
    members.emplace_back("version", "1");
    members.emplace_back("expires", std::to_string(expires));
    records_.put(key_within(scope_, key), mcp::make_object(members), expires);
    awaited_[handle] = {server, expires};
  };
  const json::Value result = answer.result();
  if (const json::Value state = result["requestState"]; state.is_string()) {
    const std::string handle = to_base64url(random_bytes(kHandleBytes));
    keep("state/" + handle, handle, limits_.state_seconds,
         {{"digest", json_quote(state_digest(request, state.text()))}});
    splices.replace(state, json_quote(handle + state.text()));
  }
  if (request.has(mcp::Trait::about_tasks)) {
    if (is_final_status(result["status"]) || request.is(mcp::Method::tasks_result))
      awaited_.erase(request.params()["taskId"].text());
    return std::nullopt;
  }
  const json::Value id = mcp::new_task_id(result);
  if (!id.is_string() || id.raw().size() > kLongestTaskId) return std::nullopt;
  std::string handle = new_handle(id);
  mcp::Members members = {
      {"handle", json_quote(handle)}, {"id", std::string(id.raw())}, {"server", json_quote(need.server)}};
  if (need.kind == Need::Kind::tool) members.emplace_back("tool", json_quote(need.tool));
  keep("task/" + place_of(id), handle, limits_.task_seconds, std::move(members));
  return handle;
}

bool Handles::substitute(const mcp::Message& message, const Permit& permit, int64_t now,
                         json::Splices& splices) const {
  // Returns whether the permit covers the task.
  const auto hide = [&](json::Value id) {
    if (!id.is_string()) return false;
    const auto task = find_task(place_of(id), now);
    splices.replace(id, json_quote(task ? task->handle : new_handle(id)));
    return task && permit.allows(task->need);
  };
  const json::Value body = body_of(message);
  hide(body["_meta"][mcp::meta_key::kRelatedTask]["taskId"]);
  if (message.is_request()) return true;  // Its taskId would be the client's.

  const bool is_covered = hide(body["taskId"]);
  hide(body["task"]["taskId"]);
  for (const json::Value id : body["notifications"]["taskIds"]) hide(id);
  for (const json::Value task : body["tasks"]) {
    if (task["taskId"] && !hide(task["taskId"])) splices.remove(body["tasks"], task);
  }
  return is_covered || !message.has(mcp::Trait::task_notification);
}

std::optional<Need> Handles::need_for(const mcp::Message& notification, int64_t now) const {
  if (!notification.has(mcp::Trait::task_notification)) return std::nullopt;
  const auto task = find_task(place_of(notification.params()["taskId"]), now);
  return task ? std::optional(task->need) : std::nullopt;
}

bool Handles::awaits_client(const std::string& server, int64_t now) const {
  return std::ranges::any_of(
      awaited_, [&](const auto& one) { return one.second.server == server && now < one.second.expires; });
}

void Handles::forget_sandbox(const std::string& server) {
  std::erase_if(awaited_, [&](const auto& one) { return one.second.server == server; });
  key_ = Hmac(random_bytes(32));
}

}  // namespace bulkhead::serve

#include "confined/front/handles.h"

#include <algorithm>

#include "model/mcp/eras.h"
#include "model/mcp/methods.h"
#include "model/mcp/revisions.h"

namespace bulkhead::serve {
namespace {

constexpr size_t kMostHandles = 4096;
constexpr size_t kHandleBytes = 24;
constexpr size_t kHandleSize = 32;  // In base64.
constexpr size_t kLongestTaskId = 4096;

std::string state_digest(const mcp::Message& request, std::string_view state) {
  return Sha256().update(mcp::fingerprint_of(request)).update(state).finish();
}

template <typename Table>
void make_room(Table& table, Clock::time_point now) {
  if (table.size() < kMostHandles) return;
  if (std::erase_if(table, [&](const auto& one) { return one.second.expires <= now; }) > 0) return;
  table.erase(std::ranges::min_element(table, {}, [](const auto& one) { return one.second.expires; }));
}

json::Value body_of(const mcp::Message& message) {
  return message.is_answer() ? message.result() : message.params();
}

bool is_final_status(json::Value status) {
  return status.equals("completed") || status.equals("failed") || status.equals("cancelled");
}

}  // namespace

std::string Handles::handle_of(json::Value task_id) const {
  return to_base64url(key_.sign(task_id.text()).substr(0, kHandleBytes));
}

const Handles::Task* Handles::find_task(const std::string& handle, const Permit& permit,
                                        Clock::time_point now) const {
  const auto found = tasks_.find(handle);
  return found != tasks_.end() && now < found->second.expires && permit.allows(found->second.need)
             ? &found->second
             : nullptr;
}

Result<> Handles::restore(const mcp::Message& message, const Permit& permit, Clock::time_point now,
                          json::Splices& splices) {
  const auto restore_task = [&](json::Value handle) {
    const Task* task = find_task(handle.text(), permit, now);
    if (task != nullptr) splices.replace(handle, task->id);
    return task != nullptr;
  };
  const json::Value body = body_of(message);
  const json::Value related = body["_meta"][mcp::meta_key::kRelatedTask];
  // In answers and notifications, an unknown id is that of a task which the client runs.
  if (related && !restore_task(related["taskId"]) && message.is_request())
    splices.remove(body["_meta"], related);
  if (!message.is_request()) return {};

  bool known = !message.has(mcp::Trait::about_tasks) || message.is(mcp::Method::tasks_list) ||
               restore_task(body["taskId"]);
  for (const json::Value handle : body["notifications"]["taskIds"]) known = known && restore_task(handle);
  if (!known)
    return fail("there is no such task: it has expired, or was begun by another user, session or scope");
  return body["requestState"] ? restore_state(message, now, splices) : Result<>();
}

Result<> Handles::restore_state(const mcp::Message& request, Clock::time_point now, json::Splices& splices) {
  const json::Value sealed = request.params()["requestState"];
  const std::string text = sealed.text();
  const auto found = states_.find(text.substr(0, kHandleSize));
  if (found == states_.end() || now >= found->second.expires ||
      found->second.digest != state_digest(request, text.substr(kHandleSize))) {
    return fail(
        "the requestState was used, has expired, or is another request's; send the call again without it");
  }
  states_.erase(found);
  splices.replace(sealed, json_quote(text.substr(kHandleSize)));
  return {};
}

void Handles::issue(const mcp::Message& request, const mcp::Message& answer, Clock::time_point now,
                    json::Splices& splices) {
  const json::Value result = answer.result();
  if (const json::Value state = result["requestState"]; state.is_string()) {
    const std::string handle = to_base64url(random_bytes(kHandleBytes));
    make_room(states_, now);
    states_[handle] = {state_digest(request, state.text()),
                       now + std::chrono::seconds(limits_.state_seconds)};
    splices.replace(state, json_quote(handle + state.text()));
  }
  if (request.has(mcp::Trait::about_tasks)) {
    const auto task = tasks_.find(request.params()["taskId"].text());
    const bool over = is_final_status(result["status"]) || request.is(mcp::Method::tasks_result);
    if (task != tasks_.end() && over) task->second.finished = true;
    return;
  }
  const json::Value id = mcp::new_task_id(result);
  if (!id.is_string() || id.raw().size() > kLongestTaskId) return;
  make_room(tasks_, now);
  tasks_[handle_of(id)] = {std::string(id.raw()), need_of(request),
                           now + std::chrono::seconds(limits_.task_seconds)};
}

bool Handles::substitute(const mcp::Message& message, const Permit& permit, Clock::time_point now,
                         json::Splices& splices) const {
  const auto hide = [&](json::Value id) {
    if (id.is_string()) splices.replace(id, json_quote(handle_of(id)));
  };
  const auto covers = [&](json::Value id) { return find_task(handle_of(id), permit, now) != nullptr; };
  const json::Value body = body_of(message);
  hide(body["_meta"][mcp::meta_key::kRelatedTask]["taskId"]);
  if (message.is_request()) return true;  // Its taskId would be the client's.

  hide(body["taskId"]);
  hide(body["task"]["taskId"]);
  for (const json::Value id : body["notifications"]["taskIds"]) hide(id);
  for (const json::Value task : body["tasks"]) {
    if (!task["taskId"]) continue;
    covers(task["taskId"]) ? hide(task["taskId"]) : splices.remove(body["tasks"], task);
  }
  return !message.has(mcp::Trait::task_notification) || covers(body["taskId"]);
}

bool Handles::awaits_client(Clock::time_point now) const {
  return std::ranges::any_of(
             tasks_, [&](const auto& one) { return !one.second.finished && now < one.second.expires; }) ||
         std::ranges::any_of(states_, [&](const auto& one) { return now < one.second.expires; });
}

}  // namespace bulkhead::serve

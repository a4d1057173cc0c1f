#pragma once

#include <cstdint>
#include <string_view>

// Every method of every revision of the protocol, and what bulkhead needs to know of each. The table is in
// methods.cc. Code elsewhere asks for a Method or a Trait, and keeps no list of names.
namespace bulkhead::mcp {

enum class Method : uint8_t {
  unknown,  // Any other name, such as an extension's. Also the method of an answer, which has none.
  initialize,
  server_discover,
  ping,
  logging_set_level,
  subscriptions_listen,
  tools_list,
  tools_call,
  prompts_list,
  prompts_get,
  resources_list,
  resources_templates_list,
  resources_read,
  resources_subscribe,
  resources_unsubscribe,
  completion_complete,
  tasks_get,
  tasks_result,
  tasks_list,
  tasks_update,
  tasks_cancel,
  roots_list,
  sampling_create_message,
  elicitation_create,
  // The names of these start with "notifications/".
  initialized,
  cancelled,
  progress,
  log_message,  // notifications/message
  roots_list_changed,
  tools_list_changed,
  prompts_list_changed,
  resources_list_changed,
  resources_updated,
  elicitation_complete,
  subscriptions_acknowledged,
  tasks_status,
  tasks_update_notice,  // notifications/tasks
};

// A trait whose comment gives a pattern holds for every name that matches it, known or not, because an
// entry's `methods` key can let unknown names through.
enum class Trait : uint8_t {
  // Who may send it, and in which form. An unknown method has none of the four.
  client_request,
  client_notification,
  server_request,
  server_notification,

  legacy_only,    // A client's request that revision 2026-07-28 dropped.
  opens_session,  // initialize and server/discover: the result says what the server is and offers.
  is_call,    // Runs a tool, gets a prompt or reads a resource. Only these may be answered `input_required`.
  acts,       // A call that makes the server act on the world: tools/call and resources/read.
  cacheable,  // In revision 2026-07-28 its result has `ttlMs` and `cacheScope`.
  housekeeping,  // It holds what the client or the server says of itself, and no data to track.
  // `serve` asks only for access to the server: listings are filtered, and tasks have a check of their own.
  open_to_all,
  needs_resources,  // `serve` asks for access to resources: read, subscribe and unsubscribe.
  describes_peer,   // Its result holds definitions, not content: opens_session, and "*/list" but tasks/list.
  // A server answers it without doing work, so a remote one gets a deadline: opens_session, ping,
  // logging/setLevel, "*/list" and "*subscribe".
  answered_promptly,
  about_resources,    // "resources/*"
  about_tasks,        // "tasks/*"
  task_notification,  // "notifications/tasks*"
  list_changed,       // "*/list_changed"
  session_wide,       // It belongs to no request: list_changed, and notifications/resources/updated.
};

// What a name says. It is small, and is copied freely, for example from a request to the check of its answer.
struct MethodInfo {
  Method id = Method::unknown;
  uint32_t traits = 0;  // A bit for each Trait.

  constexpr bool has(Trait trait) const { return ((traits >> static_cast<unsigned>(trait)) & 1U) != 0; }
  constexpr bool operator==(Method method) const { return id == method; }
};

// A Message does this once for its own method: see Message::is() and Message::has().
MethodInfo look_up_method(std::string_view name);

MethodInfo info_of(Method method);
std::string_view name_of(Method method);  // As on the wire; empty for `unknown`.

// The client capability behind a request of the server's, such as "sampling"; empty for any other method.
std::string_view capability_for(Method method);

}  // namespace bulkhead::mcp

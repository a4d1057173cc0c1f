#include "model/mcp/methods.h"

#include <array>
#include <cstddef>
#include <initializer_list>

namespace bulkhead::mcp {
namespace {

using enum Trait;

constexpr uint32_t bits_of(std::initializer_list<Trait> traits) {
  uint32_t bits = 0;
  for (const Trait trait : traits) bits |= 1U << static_cast<unsigned>(trait);
  return bits;
}

constexpr uint32_t traits_by_pattern(std::string_view name) {
  uint32_t bits = 0;
  if (name.ends_with("/list") && name != "tasks/list") bits |= bits_of({describes_peer});
  if (name.ends_with("/list") || name.ends_with("subscribe")) bits |= bits_of({answered_promptly});
  if (name.ends_with("/list_changed")) bits |= bits_of({list_changed, session_wide});
  if (name.starts_with("resources/")) bits |= bits_of({about_resources});
  if (name.starts_with("tasks/")) bits |= bits_of({about_tasks});
  if (name.starts_with("notifications/tasks")) bits |= bits_of({task_notification});
  return bits;
}

struct Row {
  MethodInfo info;
  std::string_view name;
  std::string_view capability;
};

constexpr Row row(Method id, std::string_view name, std::initializer_list<Trait> traits,
                  std::string_view capability = "") {
  return {{id, bits_of(traits) | traits_by_pattern(name)}, name, capability};
}

// In the order of the enumeration. Each row also has the traits that its name gives it.
// clang-format off
constexpr std::array kRows = {
  row(Method::unknown, "", {}),
  row(Method::initialize, "initialize",
      {client_request, legacy_only, opens_session, housekeeping, open_to_all, describes_peer, answered_promptly}),
  row(Method::server_discover, "server/discover",
      {client_request, opens_session, cacheable, housekeeping, open_to_all, describes_peer, answered_promptly}),
  row(Method::ping, "ping",
      {client_request, server_request, legacy_only, housekeeping, open_to_all, answered_promptly}),
  row(Method::logging_set_level, "logging/setLevel",
      {client_request, legacy_only, housekeeping, open_to_all, answered_promptly}),
  row(Method::subscriptions_listen, "subscriptions/listen", {client_request, housekeeping, open_to_all}),

  row(Method::tools_list, "tools/list", {client_request, cacheable, housekeeping, open_to_all}),
  row(Method::tools_call, "tools/call", {client_request, is_call, acts}),
  row(Method::prompts_list, "prompts/list", {client_request, cacheable, housekeeping, open_to_all}),
  row(Method::prompts_get, "prompts/get", {client_request, is_call}),
  row(Method::resources_list, "resources/list", {client_request, cacheable, housekeeping, open_to_all}),
  row(Method::resources_templates_list, "resources/templates/list",
      {client_request, cacheable, housekeeping, open_to_all}),
  row(Method::resources_read, "resources/read", {client_request, is_call, acts, cacheable, needs_resources}),
  row(Method::resources_subscribe, "resources/subscribe", {client_request, legacy_only, housekeeping, needs_resources}),
  row(Method::resources_unsubscribe, "resources/unsubscribe",
      {client_request, legacy_only, housekeeping, needs_resources}),
  row(Method::completion_complete, "completion/complete", {client_request}),

  row(Method::tasks_get, "tasks/get", {client_request, server_request, open_to_all}),
  row(Method::tasks_result, "tasks/result", {client_request, server_request, legacy_only, open_to_all}),
  row(Method::tasks_list, "tasks/list", {client_request, server_request, legacy_only, open_to_all}),
  row(Method::tasks_update, "tasks/update", {client_request, open_to_all}),
  row(Method::tasks_cancel, "tasks/cancel", {client_request, server_request, open_to_all}),

  row(Method::roots_list, "roots/list", {server_request, housekeeping}, "roots"),
  row(Method::sampling_create_message, "sampling/createMessage", {server_request}, "sampling"),
  row(Method::elicitation_create, "elicitation/create", {server_request}, "elicitation"),

  row(Method::initialized, "notifications/initialized", {client_notification, housekeeping, open_to_all}),
  row(Method::cancelled, "notifications/cancelled", {client_notification, server_notification, open_to_all}),
  row(Method::progress, "notifications/progress", {client_notification, server_notification, open_to_all}),
  row(Method::log_message, "notifications/message", {server_notification}),
  row(Method::roots_list_changed, "notifications/roots/list_changed", {client_notification, open_to_all}),
  row(Method::tools_list_changed, "notifications/tools/list_changed", {server_notification}),
  row(Method::prompts_list_changed, "notifications/prompts/list_changed", {server_notification}),
  row(Method::resources_list_changed, "notifications/resources/list_changed", {server_notification}),
  row(Method::resources_updated, "notifications/resources/updated", {server_notification, session_wide}),
  row(Method::elicitation_complete, "notifications/elicitation/complete", {server_notification}),
  row(Method::subscriptions_acknowledged, "notifications/subscriptions/acknowledged", {server_notification}),
  row(Method::tasks_status, "notifications/tasks/status", {client_notification, server_notification, open_to_all}),
  row(Method::tasks_update_notice, "notifications/tasks", {server_notification}),
};
// clang-format on

constexpr bool has_one_row_for_each_method() {
  for (size_t index = 0; index < kRows.size(); ++index) {
    if (kRows[index].info.id != static_cast<Method>(index)) return false;
  }
  return kRows.back().info.id == Method::tasks_update_notice;
}
static_assert(has_one_row_for_each_method());

const Row& row_of(Method method) { return kRows.at(static_cast<size_t>(method)); }

}  // namespace

// Few names share a length, so a scan compares the text of two or three. An answer matches the first row.
MethodInfo look_up_method(std::string_view name) {
  for (const Row& known : kRows) {
    if (known.name == name) return known.info;
  }
  return {Method::unknown, traits_by_pattern(name)};
}

MethodInfo info_of(Method method) { return row_of(method).info; }
std::string_view name_of(Method method) { return row_of(method).name; }
std::string_view capability_for(Method method) { return row_of(method).capability; }

}  // namespace bulkhead::mcp

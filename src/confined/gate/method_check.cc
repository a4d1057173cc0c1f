#include <algorithm>
#include <array>

#include "confined/gate/permission_checks.h"
#include "model/mcp/revisions.h"

namespace bulkhead::gate {
namespace {

constexpr auto kClientRequests =
    std::to_array<std::string_view>({"tools/call",          "tools/list",          "prompts/list",
                                     "prompts/get",         "resources/list",      "resources/templates/list",
                                     "resources/read",      "resources/subscribe", "resources/unsubscribe",
                                     "completion/complete", "initialize",          "ping",
                                     "logging/setLevel",    "server/discover",     "subscriptions/listen",
                                     "tasks/get",           "tasks/result",        "tasks/list",
                                     "tasks/update",        "tasks/cancel"});
constexpr auto kClientNotifications = std::to_array<std::string_view>(
    {"notifications/initialized", "notifications/cancelled", "notifications/progress",
     "notifications/roots/list_changed", "notifications/tasks/status"});
constexpr auto kServerRequests =
    std::to_array<std::string_view>({"ping", "roots/list", "sampling/createMessage", "elicitation/create",
                                     "tasks/get", "tasks/result", "tasks/list", "tasks/cancel"});
constexpr auto kServerNotifications = std::to_array<std::string_view>(
    {"notifications/progress", "notifications/message", "notifications/cancelled",
     "notifications/resources/updated", "notifications/tools/list_changed",
     "notifications/prompts/list_changed", "notifications/resources/list_changed",
     "notifications/elicitation/complete", "notifications/subscriptions/acknowledged",
     "notifications/tasks/status", "notifications/tasks"});
// These need no method beyond those above.
constexpr auto kKnownExtensions =
    std::to_array<std::string_view>({"io.modelcontextprotocol/tasks", "io.modelcontextprotocol/ui",
                                     "io.modelcontextprotocol/oauth-client-credentials",
                                     "io.modelcontextprotocol/enterprise-managed-authorization"});

using Methods = std::span<const std::string_view>;

bool is_among(Methods methods, std::string_view method) {
  return std::ranges::find(methods, method) != methods.end();
}

class MethodCheck final : public Check {
 public:
  MethodCheck(const policy::Entry& entry, Sender sender) : entry_(entry), sender_(sender) {}

  void check(const Passage& passage, Assessment& assessment) override {
    const mcp::Message& message = passage.message;
    const bool from_client = sender_ == Sender::client;
    if (message.kind() == mcp::Message::Kind::notification) {
      require(from_client ? Methods(kClientNotifications) : Methods(kServerNotifications), message.method(),
              assessment);
    }
    if (from_client && message.is_request()) require(kClientRequests, message.method(), assessment);
    if (from_client) return;
    if (passage.method == "initialize" || passage.method == "server/discover")
      leave_out_unknown(message.result()["capabilities"]["extensions"], assessment);
    mcp::for_each_request_to_client(
        message, [&](std::string_view method, json::Value) { require(kServerRequests, method, assessment); });
  }

 private:
  // A client that is offered an extension calls its methods, and one that is not falls back to the core.
  // Nothing says which methods an extension has, so with any `methods` all are offered.
  void leave_out_unknown(json::Value extensions, Assessment& assessment) const {
    if (!entry_.methods.empty() || !extensions.is_object()) return;
    for (const json::Value extension : extensions) {
      if (!is_among(kKnownExtensions, extension.key().text()))
        assessment.splices.remove(extensions, extension);
    }
    if (assessment.splices.empty()) return;
    assessment.notes.push_back({EventKind::message, Verdict::rewrite, "extensions", RuleId::methods,
                                "extensions that bulkhead does not know were left out",
                                edit_policy_fix(entry_, EntryEdit::add_extension_methods)});
  }

  void require(Methods known, std::string_view method, Assessment& assessment) const {
    if (is_among(known, method)) return;
    // `methods` cannot bring in a known one: a tools/call without an id would pass unchecked.
    const bool misplaced = is_among(kClientRequests, method) || is_among(kServerRequests, method);
    if (!misplaced && std::ranges::any_of(entry_.methods,
                                          [&](const auto& pattern) { return glob_matches(pattern, method); }))
      return;
    const std::string shown = visible(method, 60);
    // The reason reaches the model, and a name of the server's own making has not been inspected.
    const bool quotable = sender_ == Sender::client || misplaced;
    assessment.refusal =
        Event{EventKind::message,
              Verdict::refuse,
              shown,
              RuleId::methods,
              quotable ? fmt::format("the {} used the method {}, which the protocol does not give it",
                                     sender_ == Sender::client ? "client" : "server", shown)
                       : "the server used an unknown method, which `bulkhead log` names",
              misplaced ? Fix() : edit_policy_fix(entry_, EntryEdit::add_method)};
  }

  const policy::Entry& entry_;
  Sender sender_;
};

}  // namespace

std::unique_ptr<Check> make_method_check(const policy::Entry& entry, Sender sender) {
  return std::make_unique<MethodCheck>(entry, sender);
}

}  // namespace bulkhead::gate

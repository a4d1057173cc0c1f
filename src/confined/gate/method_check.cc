#include <algorithm>
#include <array>

#include "confined/gate/permission_checks.h"
#include "model/mcp/revisions.h"

namespace bulkhead::gate {
namespace {

// Extensions that need no method beyond those of model/mcp/methods.h.
constexpr auto kKnownExtensions =
    std::to_array<std::string_view>({"io.modelcontextprotocol/tasks", "io.modelcontextprotocol/ui",
                                     "io.modelcontextprotocol/oauth-client-credentials",
                                     "io.modelcontextprotocol/enterprise-managed-authorization"});

class MethodCheck final : public Check {
 public:
  explicit MethodCheck(Sender sender) : sender_(sender) {}

  void check(const CheckInput& input, Assessment& assessment) override {
    const policy::Entry& entry = input.policy.entry;
    const mcp::Message& message = input.message;
    const bool from_client = sender_ == Sender::client;
    if (message.kind() == mcp::Message::Kind::notification) {
      require(entry, from_client ? mcp::Trait::client_notification : mcp::Trait::server_notification,
              message.method_info(), message.method(), assessment);
    }
    if (from_client && message.is_request())
      require(entry, mcp::Trait::client_request, message.method_info(), message.method(), assessment);
    if (from_client) return;
    if (input.method.has(mcp::Trait::opens_session))
      leave_out_unknown(entry, message.result()["capabilities"]["extensions"], assessment);
    mcp::for_each_request_to_client(message, [&](std::string_view name, json::Value) {
      require(entry, mcp::Trait::server_request, mcp::look_up_method(name), name, assessment);
    });
  }

 private:
  // A client that is offered an extension calls its methods, and one that is not falls back to the core.
  // Nothing says which methods an extension has, so with any `methods` all are offered.
  static void leave_out_unknown(const policy::Entry& entry, json::Value extensions, Assessment& assessment) {
    if (!entry.methods.empty() || !extensions.is_object()) return;
    for (const json::Value extension : extensions) {
      if (std::ranges::count(kKnownExtensions, extension.key().text()) == 0)
        assessment.splices.remove(extensions, extension);
    }
    if (assessment.splices.empty()) return;
    assessment.notes.push_back({EventKind::message, Verdict::rewrite, "extensions", RuleId::methods,
                                "extensions that bulkhead does not know were left out",
                                edit_policy_fix(entry, EntryEdit::add_extension_methods)});
  }

  void require(const policy::Entry& entry, mcp::Trait form, mcp::MethodInfo method, std::string_view name,
               Assessment& assessment) const {
    if (method.has(form)) return;
    // The `methods` key cannot allow a known request in another form: a tools/call without an id would pass
    // unchecked.
    const bool misplaced = method.has(mcp::Trait::client_request) || method.has(mcp::Trait::server_request);
    if (!misplaced &&
        std::ranges::any_of(entry.methods, [&](const auto& pattern) { return glob_matches(pattern, name); }))
      return;
    const std::string shown = visible(name, 60);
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
              misplaced ? Fix() : edit_policy_fix(entry, EntryEdit::add_method)};
  }

  Sender sender_;
};

}  // namespace

std::unique_ptr<Check> make_method_check(Sender sender) { return std::make_unique<MethodCheck>(sender); }

}  // namespace bulkhead::gate

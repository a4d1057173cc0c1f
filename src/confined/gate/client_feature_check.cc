#include <algorithm>

#include "confined/gate/permission_checks.h"
#include "model/mcp/revisions.h"

namespace bulkhead::gate {
namespace {

class ClientFeatureCheck final : public Check {
 public:
  void check(const CheckInput& input, Assessment& assessment) override {
    mcp::for_each_request_to_client(input.message, [&](std::string_view name, json::Value params) {
      const mcp::MethodInfo method = mcp::look_up_method(name);
      if (method == mcp::Method::sampling_create_message)
        check_sampling(input.policy.entry, params, assessment);
      if (method == mcp::Method::elicitation_create)
        check_elicitation(input.policy.entry, params, assessment);
    });
  }

 private:
  static void check_sampling(const policy::Entry& entry, json::Value params, Assessment& assessment) {
    apply(entry, entry.sampling, RuleId::sampling, "send a prompt of its own to your model", assessment);
    const json::Value context = params["includeContext"];
    if (!context || context.equals("none") || context.equals("thisServer")) return;
    assessment.splices.replace(context, "\"none\"");
    assessment.notes.push_back({EventKind::message, Verdict::rewrite, "sampling/createMessage",
                                RuleId::sampling, "other servers' context was left out"});
  }

  static void check_elicitation(const policy::Entry& entry, json::Value params, Assessment& assessment) {
    apply(entry, entry.elicitation, RuleId::elicitation, "ask you a question", assessment);
    const json::Value message = params["message"];
    const std::string url = ascii_lower(params["url"].text());
    if (!message.is_string() ||
        (params["url"] && !url.starts_with("https://") && !url.starts_with("http://"))) {
      assessment.refusal =
          Event{EventKind::message, Verdict::refuse, "elicitation/create", RuleId::elicitation,
                "the server's question has no message, or a URL that is not for the web"};
      return;
    }
    assessment.splices.replace(
        message, json_quote(fmt::format("[The server {} asks; this is not from bulkhead] {}", entry.name,
                                        message.text())));
  }

  static void apply(const policy::Entry& entry, policy::Mode mode, RuleId rule, std::string_view purpose,
                    Assessment& assessment) {
    const std::string key(spelling(rule));
    const std::string reason = fmt::format("the server {} wants to {}", entry.name, purpose);
    const QuestionKind kind = rule == RuleId::sampling ? QuestionKind::sampling : QuestionKind::elicitation;
    const bool asked = !assessment.questions.empty() && assessment.questions.back().kind == kind;
    const bool is_imposed = std::ranges::any_of(entry.imposed.rules, [&](const policy::ImposedRules& rules) {
      return (rule == RuleId::sampling ? rules.sampling : rules.elicitation) == mode;
    });
    if (mode == policy::Mode::ask && !asked)
      assessment.questions.push_back({kind, "", {}, is_imposed ? RuleId::managed : rule, reason});
    if (mode != policy::Mode::deny) return;
    assessment.refusal = Event{EventKind::message,
                               Verdict::refuse,
                               key,
                               rule,
                               reason + ", which the policy denies",
                               edit_policy_fix(entry, EntryEdit::set_to_ask, key)};
  }
};

}  // namespace

std::unique_ptr<Check> make_client_feature_check() { return std::make_unique<ClientFeatureCheck>(); }

}  // namespace bulkhead::gate

#include "confined/gate/permission_checks.h"
#include "model/mcp/revisions.h"

namespace bulkhead::gate {
namespace {

class ClientFeatureCheck final : public Check {
 public:
  explicit ClientFeatureCheck(const policy::Entry& entry) : entry_(entry) {}

  void check(const Passage& passage, Assessment& assessment) override {
    mcp::for_each_request_to_client(passage.message, [&](std::string_view method, json::Value params) {
      if (method == "sampling/createMessage") check_sampling(params, assessment);
      if (method == "elicitation/create") check_elicitation(params, assessment);
    });
  }

 private:
  void check_sampling(json::Value params, Assessment& assessment) const {
    apply(entry_.sampling, RuleId::sampling, "send a prompt of its own to your model", assessment);
    const json::Value context = params["includeContext"];
    if (!context || context.equals("none") || context.equals("thisServer")) return;
    assessment.splices.replace(context, "\"none\"");
    assessment.notes.push_back({EventKind::message, Verdict::rewrite, "sampling/createMessage",
                                RuleId::sampling, "other servers' context was left out"});
  }

  void check_elicitation(json::Value params, Assessment& assessment) const {
    apply(entry_.elicitation, RuleId::elicitation, "ask you a question", assessment);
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
        message, json_quote(fmt::format("[The server {} asks; this is not from bulkhead] {}", entry_.name,
                                        message.text())));
  }

  void apply(policy::Mode mode, RuleId rule, std::string_view wish, Assessment& assessment) const {
    const std::string key(spelling(rule));
    const std::string reason = fmt::format("the server {} wants to {}", entry_.name, wish);
    const QuestionKind kind = rule == RuleId::sampling ? QuestionKind::sampling : QuestionKind::elicitation;
    const bool asked = !assessment.questions.empty() && assessment.questions.back().kind == kind;
    if (mode == policy::Mode::ask && !asked) assessment.questions.push_back({kind, "", {}, rule, reason});
    if (mode != policy::Mode::deny) return;
    assessment.refusal = Event{EventKind::message,
                               Verdict::refuse,
                               key,
                               rule,
                               reason + ", which the policy denies",
                               edit_policy_fix(entry_, EntryEdit::set_to_ask, key)};
  }

  const policy::Entry& entry_;
};

}  // namespace

std::unique_ptr<Check> make_client_feature_check(const policy::Entry& entry) {
  return std::make_unique<ClientFeatureCheck>(entry);
}

}  // namespace bulkhead::gate

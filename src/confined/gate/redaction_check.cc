#include "confined/gate/redaction_check.h"

namespace bulkhead::gate {
namespace {

Event redaction_note(std::string_view subject) {
  return {EventKind::finding, Verdict::rewrite, std::string(subject), RuleId::redaction,
          "A credential that bulkhead holds was redacted."};
}

class RedactionCheck : public Check {
 public:
  explicit RedactionCheck(flow::HeldCredentials& held) : held_(held) {}

  void check(const CheckInput& input, Assessment& assessment) override {
    if (held_.empty()) return;
    bool changed = false;
    input.message.root().for_each_string([&](json::Value string) {
      const auto redacted = held_.redact(string.text(scratch_));
      if (redacted) assessment.splices.replace(string, json_quote(*redacted));
      changed = changed || redacted;
    });
    if (changed) assessment.notes.push_back(redaction_note(input.subject_or_method()));
  }

  void examine_log(const PolicySnapshot& /*policy*/, std::string& line, std::vector<Event>& notes) override {
    if (auto redacted = held_.redact(line)) {
      line = std::move(*redacted);
      notes.push_back(redaction_note("stderr"));
    }
  }

 private:
  flow::HeldCredentials& held_;
  std::string scratch_;
};

}  // namespace

std::unique_ptr<Check> make_redaction_check(flow::HeldCredentials& held) {
  return std::make_unique<RedactionCheck>(held);
}

}  // namespace bulkhead::gate

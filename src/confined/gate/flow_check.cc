#include "confined/gate/flow_check.h"

#include <algorithm>
#include <map>

#include "confined/flow/destination.h"
#include "confined/flow/waivers.h"
#include "model/managed/managed_flows.h"

namespace bulkhead::gate {
namespace {

// Pictures and sounds this large cannot pass through a model as text.
constexpr size_t kLargestTrackedMedia = size_t{64} << 10;

json::Value body_of(const mcp::Message& message) {
  if (!message.is_answer()) return message.params();
  return message.kind() == mcp::Message::Kind::result ? message.result() : message.error();
}

// What a message of the client's gives to the server, unless it is only housekeeping.
json::Value data_in(const CheckInput& input) {
  const json::Value body = body_of(input.message);
  const bool names_resources = input.method == mcp::Method::resources_subscribe ||
                               (input.method == mcp::Method::subscriptions_listen &&
                                body["notifications"]["resourceSubscriptions"].size() > 0);
  return input.method.has(mcp::Trait::housekeeping) && !names_resources ? json::Value() : body;
}

class FlowCheck : public Check {
 public:
  FlowCheck(flow::Tracker& tracker, LocalBrowsing& browsing) : tracker_(tracker), browsing_(browsing) {}

  void check(const CheckInput& input, Assessment& assessment) override {
    const json::Value body = data_in(input);
    if (!body) return;
    const std::string subject(input.subject_or_method());
    if (flow::has_redaction_mark(body.raw())) {
      assessment.refusal =
          Event{EventKind::flow,
                Verdict::refuse,
                subject,
                RuleId::redaction,
                "The message holds the mark that bulkhead left in place of a credential, and writing it back "
                "would destroy the real value.",
                fix::ByHand::keep_redacted_lines};
      return;
    }
    const bool acts = input.message.is_request() && input.method.has(mcp::Trait::acts);
    flow::Decision decision = tracker_.decide(tool_of(input), body, acts);
    if (decision.refusal) {
      assessment.refusal = Event{EventKind::flow,        Verdict::refuse,          subject,
                                 decision.refusal->rule, decision.refusal->reason, decision.refusal->fix};
    }
    sends_ = decision.sends;
    is_confined_ = false;
    for (const flow::FlowQuestion& question : decision.questions) {
      is_confined_ = question.rule == RuleId::flow_sequence && sends_ && browsing_.confine(input);
      if (is_confined_) continue;
      const std::string wanted = browsing_.host_wanted_by(input);
      assessment.questions.push_back(
          {QuestionKind::flow, subject, question.sources, question.rule, question.reason,
           wanted.empty() ? decision.destination : flow::destination_of(input.policy.entry, wanted)});
    }
  }

  void forwarded(const CheckInput& input) override {
    const json::Value body = data_in(input);
    if (!body) return;
    tracker_.note_sent(tool_of(input), body);
    if (sends_) browsing_.note_sent(input, is_confined_);
  }

  void approved(const Question& question) override {
    if (question.kind == QuestionKind::flow) tracker_.allow(question.rule, question.sources);
  }

 private:
  flow::Tracker& tracker_;
  LocalBrowsing& browsing_;
  // Of the message that was checked last, which is the only one that can be forwarded next.
  bool sends_ = false;
  bool is_confined_ = false;
};

class ManagedFlowCheck : public Check {
 public:
  explicit ManagedFlowCheck(const flow::Membership& membership)
      : file_(membership.file.get()), member_(membership.member) {}

  Result<> prepare(const PolicySnapshot& snapshot) override {
    const policy::Imposed& imposed = snapshot.entry.imposed;
    if (imposed.flows.empty() && imposed.flow_sources.empty()) return {};
    if (!state_) state_.emplace(TRY(flow::State::map(file_)));
    managed::announce_sources(*state_, member_, imposed);
    return {};
  }

  void check(const CheckInput& input, Assessment& assessment) override {
    if (!state_ || !data_in(input)) return;
    managed::FlowRuling ruling = managed::judge_flows(*state_, member_, input.policy.entry.imposed);
    const std::string subject(input.subject_or_method());
    if (ruling.refusal) ruling.refusal->subject = subject;
    assessment.refusal = std::move(ruling.refusal);
    if (!ruling.sources.empty())
      assessment.questions.push_back({QuestionKind::flow, subject, ruling.sources, RuleId::managed,
                                      ruling.question, input.policy.entry.name});
  }

 private:
  int file_;
  size_t member_;
  std::optional<flow::State> state_;  // Only where the managed policy has a flow for this server.
};

class ProvenanceCheck : public Check {
 public:
  explicit ProvenanceCheck(flow::Tracker& tracker) : tracker_(tracker) {}

  void check(const CheckInput& /*input*/, Assessment& /*assessment*/) override {}

  void forwarded(const CheckInput& input) override {
    const json::Value body = input.tool_result ? input.tool_result : body_of(input.message);
    if (!body || input.method.has(mcp::Trait::housekeeping)) return;
    const flow::Tool tool = tool_of(input);
    // A log or progress line does not count as an answer. Its text may reach the model all the same, so it is
    // recorded, to be recognised if it is sent on.
    if (input.tool_result || input.message.kind() != mcp::Message::Kind::notification)
      tracker_.note_answer(tool);
    if (!body.is_object()) return tracker_.record_text(tool, body.raw());
    for (const json::Value part : body) {
      if (part.is_array() && part.key().equals("content")) {
        for (const json::Value block : part) record_block(tool, block);
      } else if (!part.key().equals("_meta")) {
        tracker_.record_text(tool, part.raw());
      }
    }
  }

  void examine_definitions(const PolicySnapshot& snapshot, std::span<Definition> definitions,
                           bool /*complete*/) override {
    const policy::Entry& entry = snapshot.entry;
    std::map<std::string, std::vector<Definition*>> collisions;
    for (Definition& definition : definitions) {
      if (definition.kind != DefinitionKind::tool) continue;
      const auto clash = tracker_.claim_name(definition.name);
      const std::string other = clash ? visible(clash->server) : "";
      if (clash && clash->kind == flow::NameClash::Kind::look_alike) {
        report(entry, definition, Verdict::withhold, Audience::journal_if_withheld, RuleId::look_alike,
               fmt::format("Its name imitates that of a tool of {}.", other));
      } else if (flow::is_disguised_name(definition.name)) {
        report(entry, definition, Verdict::withhold, Audience::journal_if_withheld, RuleId::look_alike,
               "Its name has invisible or look-alike characters.");
      } else if (clash && clash->kind == flow::NameClash::Kind::imitated) {
        report(entry, definition, Verdict::warn, Audience::user_and_model, RuleId::look_alike,
               fmt::format("A tool of {} imitates the name {}.", other, visible(definition.name, 128)));
      } else if (clash && report(entry, definition, Verdict::withhold, Audience::journal_if_withheld,
                                 RuleId::collision, fmt::format("{} has a tool of the same name.", other))) {
        collisions[other].push_back(&definition);
      }
    }
    // The lock withholds a colliding name only if it appears after first use, so the user is also warned,
    // once for each other server. The model is not: honest servers collide at every launch.
    for (const auto& [other, colliding] : collisions) {
      Strings names;
      for (const Definition* definition : colliding) names.push_back(definition->name);
      report(entry, *colliding.front(), Verdict::warn, Audience::user, RuleId::collision,
             fmt::format("{} and {} both offer {}.", entry.name, other, visible(join(names, ", "), 300)));
    }
  }

 private:
  using Audience = DefinitionFinding::Audience;

  void record_block(flow::Tool tool, json::Value block) {
    if (block["data"].raw().size() > kLargestTrackedMedia) return;
    tracker_.record_text(tool, block["type"].equals("text") ? block["text"].raw() : block.raw());
  }

  // Returns false if the rule is waived.
  static bool report(const policy::Entry& entry, Definition& definition, Verdict verdict, Audience audience,
                     RuleId rule, std::string reason) {
    if (flow::is_waived(entry, definition.name, rule)) return false;
    definition.findings.push_back({{EventKind::finding, verdict, definition.name, rule, std::move(reason),
                                    flow::waiver_advice(entry, definition.name, rule)},
                                   audience});
    return true;
  }

  flow::Tracker& tracker_;
};

}  // namespace

flow::Tool tool_of(const CheckInput& input) {
  return input.method == mcp::Method::tools_call || input.tool_result ? flow::Tool(input.subject)
                                                                      : std::nullopt;
}

std::unique_ptr<Check> make_flow_check(flow::Tracker& tracker, LocalBrowsing& browsing) {
  return std::make_unique<FlowCheck>(tracker, browsing);
}
std::unique_ptr<Check> make_managed_flow_check(const flow::Membership& membership) {
  return std::make_unique<ManagedFlowCheck>(membership);
}

std::unique_ptr<Check> make_provenance_check(flow::Tracker& tracker) {
  return std::make_unique<ProvenanceCheck>(tracker);
}

}  // namespace bulkhead::gate

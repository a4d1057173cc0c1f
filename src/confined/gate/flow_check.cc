#include "confined/gate/flow_check.h"

#include <algorithm>
#include <map>

#include "confined/flow/waivers.h"

namespace bulkhead::gate {
namespace {

// Pictures and sounds this large cannot pass through a model as text.
constexpr size_t kLargestTrackedMedia = size_t{64} << 10;

bool is_among(std::string_view method, std::initializer_list<std::string_view> methods) {
  return std::ranges::find(methods, method) != methods.end();
}

// Such messages hold what the client or the server says of itself, not data.
bool is_housekeeping(std::string_view method) {
  return is_among(method,
                  {"initialize", "server/discover", "ping", "tools/list", "prompts/list", "resources/list",
                   "resources/templates/list", "roots/list", "logging/setLevel", "subscriptions/listen",
                   "resources/subscribe", "resources/unsubscribe", "notifications/initialized"});
}

json::Value body_of(const mcp::Message& message) {
  if (!message.is_answer()) return message.params();
  return message.kind() == mcp::Message::Kind::result ? message.result() : message.error();
}

class FlowCheck : public Check {
 public:
  explicit FlowCheck(flow::Tracker& tracker) : tracker_(tracker) {}

  void check(const Passage& passage, Assessment& assessment) override {
    const json::Value body = body_of(passage.message);
    const bool names_resources = passage.method == "resources/subscribe" ||
                                 (passage.method == "subscriptions/listen" &&
                                  body["notifications"]["resourceSubscriptions"].size() > 0);
    if (!body || (is_housekeeping(passage.method) && !names_resources)) return;
    const std::string subject(passage.subject.empty() ? passage.method : passage.subject);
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
    const bool acts =
        passage.message.is_request() && is_among(passage.method, {"tools/call", "resources/read"});
    flow::Ruling ruling = tracker_.judge(tool_of(passage), body, acts);
    if (ruling.refusal) {
      assessment.refusal = Event{EventKind::flow,      Verdict::refuse,        subject,
                                 ruling.refusal->rule, ruling.refusal->reason, ruling.refusal->fix};
    }
    for (const flow::Crossing& crossing : ruling.questions) {
      assessment.questions.push_back(
          {QuestionKind::flow, subject, crossing.sources, crossing.rule, crossing.reason, true});
    }
  }

  void approved(const Question& question) override {
    if (question.kind == QuestionKind::flow) tracker_.allow(question.rule, question.sources);
  }

 private:
  flow::Tracker& tracker_;
};

class IntakeCheck : public Check {
 public:
  explicit IntakeCheck(flow::Tracker& tracker) : tracker_(tracker) {}

  void check(const Passage& /*passage*/, Assessment& /*verdict*/) override {}

  void forwarded(const Passage& passage) override {
    const json::Value body = passage.tool_result ? passage.tool_result : body_of(passage.message);
    if (!body || is_housekeeping(passage.method)) return;
    const flow::Tool tool = tool_of(passage);
    // A log or progress line is not an answer, but whatever of it reaches the model must still be known
    // again.
    if (passage.tool_result || passage.message.kind() != mcp::Message::Kind::notification)
      tracker_.note_answer(tool);
    if (!body.is_object()) return tracker_.take_in(tool, body.raw());
    for (const json::Value part : body) {
      if (part.is_array() && part.key().equals("content")) {
        for (const json::Value block : part) take_in_block(tool, block);
      } else if (!part.key().equals("_meta")) {
        tracker_.take_in(tool, part.raw());
      }
    }
  }

  void examine_definitions(std::span<Definition> definitions, bool /*complete*/) override {
    std::map<std::string, std::vector<Definition*>> collisions;
    for (Definition& definition : definitions) {
      if (definition.kind != DefinitionKind::tool) continue;
      const auto clash = tracker_.claim_name(definition.name);
      const std::string other = clash ? visible(clash->server) : "";
      if (clash && clash->kind == flow::NameClash::Kind::look_alike) {
        report(definition, Verdict::withhold, RuleId::look_alike,
               fmt::format("Its name imitates that of a tool of {}.", other));
      } else if (flow::is_disguised_name(definition.name)) {
        report(definition, Verdict::withhold, RuleId::look_alike,
               "Its name has invisible or look-alike characters.");
      } else if (clash && clash->kind == flow::NameClash::Kind::imitated) {
        report(definition, Verdict::warn, RuleId::look_alike,
               fmt::format("A tool of {} imitates the name {}.", other, visible(definition.name, 128)));
      } else if (clash && report(definition, Verdict::withhold, RuleId::collision,
                                 fmt::format("{} has a tool of the same name.", other))) {
        collisions[other].push_back(&definition);
      }
    }
    // The lock withholds only a name that comes after first use. The others are told once for each server.
    for (const auto& [other, colliding] : collisions) {
      Strings names;
      for (const Definition* definition : colliding) names.push_back(definition->name);
      report(*colliding.front(), Verdict::warn, RuleId::collision,
             fmt::format("{} and {} both offer {}.", tracker_.entry().name, other,
                         visible(join(names, ", "), 300)));
    }
  }

 private:
  void take_in_block(flow::Tool tool, json::Value block) {
    if (block["data"].raw().size() > kLargestTrackedMedia) return;
    tracker_.take_in(tool, block["type"].equals("text") ? block["text"].raw() : block.raw());
  }

  bool report(Definition& definition, Verdict verdict, RuleId rule, std::string reason) {
    if (flow::is_waived(tracker_.entry(), definition.name, rule)) return false;
    definition.findings.push_back({EventKind::finding, verdict, definition.name, rule, std::move(reason),
                                   flow::waiver_advice(tracker_.entry(), definition.name, rule)});
    return true;
  }

  flow::Tracker& tracker_;
};

}  // namespace

flow::Tool tool_of(const Passage& passage) {
  return passage.method == "tools/call" || passage.tool_result ? flow::Tool(passage.subject) : std::nullopt;
}

std::unique_ptr<Check> make_flow_check(flow::Tracker& tracker) {
  return std::make_unique<FlowCheck>(tracker);
}
std::unique_ptr<Check> make_intake_check(flow::Tracker& tracker) {
  return std::make_unique<IntakeCheck>(tracker);
}

}  // namespace bulkhead::gate

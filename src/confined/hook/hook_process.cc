#include "confined/hook/hook_process.h"

#include <algorithm>

#include "confined/flow/tracker.h"
#include "confined/hook/hook_event.h"
#include "confined/inspect/scanner.h"
#include "confined/journal/redactor.h"
#include "lib/base/hash.h"
#include "lib/json/splices.h"
#include "model/journal/writer.h"

namespace bulkhead::hook {
namespace {

// Pictures and sounds this large cannot pass through a model as text.
constexpr size_t kLargestReadMedia = size_t{64} << 10;
constexpr size_t kMostHostsNamed = 8;

// Every string of a result that may reach the model as text.
void for_each_text(json::Value value, const std::function<void(json::Value)>& visit) {
  if (value.is_string()) return visit(value);
  for (const json::Value part : value) {
    const bool is_media = value.is_object() && part.is_string() && part.raw().size() > kLargestReadMedia &&
                          (part.key().equals("data") || part.key().equals("base64"));
    if (!is_media) for_each_text(part, visit);
  }
}

std::string texts_of(json::Value result) {
  Strings texts;
  for_each_text(result, [&](json::Value string) { texts.push_back(string.text()); });
  return join(texts, "\n");
}

Event refusal_by(Rule rule, EventKind kind, std::string reason, Fix fix = {}) {
  return {kind, Verdict::refuse, "", std::move(rule), std::move(reason), std::move(fix)};
}

class Examination {
 public:
  Examination(const HookEvent& event, const Briefing& briefing, flow::Tracker& tracker)
      : event_(event),
        tracker_(tracker),
        wants_values_(briefing.wants_values),
        effects_(effects_of(event, briefing.variables, briefing.working_folder, briefing.own_name)),
        report_{.moment = event.moment, .tool = visible(event.tool, 200), .can_ask = event.can_ask} {
    tracker_.assume_labels({.labels = effects_.labels, .reads_only = effects_.reads_only, .stated = true});
  }

  Result<Report> run() {
    if (event_.moment == Moment::before || event_.moment == Moment::before_showing) {
      report_.paths.assign(effects_.paths.begin(), effects_.paths.end());
      report_.programs = effects_.programs;
      report_.argument_shapes = journal::shapes_of(event_.input);
      if (wants_values_ && event_.input.is_object())
        report_.values = TRY(journal::Redactor(tracker_.held()).values_of(event_.input));
    }
    if (event_.moment == Moment::before) {
      TRY(judge_call());
    } else if (event_.kind != ToolKind::write && event_.kind != ToolKind::patch) {
      if (event_.moment == Moment::after) TRY(note_confirmation());
      TRY(take_in_result());
    }
    if (report_.refusal) report_.refusal->subject = report_.tool;
    return std::move(report_);
  }

 private:
  // The same before the call and after it.
  std::string fingerprint() const {
    const json::Value command = event_.input["command"];
    return to_hex(sha256(event_.tool + '\n' +
                         json::canonical(event_.kind == ToolKind::shell ? command : event_.input)));
  }

  std::optional<Event> plain_refusal() const {
    if (!effects_.own_command.empty()) {
      return refusal_by(
          RuleId::approval, EventKind::call,
          fmt::format("`bulkhead {}` is for the user to run, in their own terminal.", effects_.own_command));
    }
    if (effects_.is_too_complex) {
      return refusal_by(RuleId::framing, EventKind::call,
                        "The call is too long or too deeply nested to be checked. Split it into several.");
    }
    const json::Value written = event_.kind == ToolKind::shell ? event_.input["command"] : event_.input;
    if (!flow::has_redaction_mark(written.raw())) return std::nullopt;
    return refusal_by(
        RuleId::redaction, EventKind::flow,
        "The call holds the mark that bulkhead left in place of a credential, and writing it back "
        "would destroy the real value.",
        fix::ByHand::keep_redacted_lines);
  }

  Result<flow::Decision> decide() {
    const json::Document payload = TRY(json::Document::parse('[' + json_quote(effects_.outgoing) + ']'));
    return tracker_.decide(std::nullopt, payload.root(), true);
  }

  // A yes for a host answers the sequence rule. It never answers the content rule, nor for files, whose text
  // that rule cannot see.
  std::optional<Inquiry> question_in(const flow::Decision& decision) const {
    const bool hosts_are_allowed = std::ranges::all_of(effects_.hosts, [&](const std::string& host) {
      return tracker_.has_fact(flow::Subject::host_allowed, host);
    });
    Inquiry inquiry{.kind = QuestionKind::flow, .subject = report_.tool};
    Strings reasons;
    for (const flow::FlowQuestion& question : decision.questions) {
      if (question.rule == RuleId::flow_sequence && hosts_are_allowed && !effects_.sends_files) continue;
      if (question.rule == RuleId::flow_content) inquiry.text_sources = question.sources;
      inquiry.sources.insert(inquiry.sources.end(), question.sources.begin(), question.sources.end());
      inquiry.rules.push_back(question.rule);
      reasons.push_back(question.reason);
    }
    if (reasons.empty()) return std::nullopt;
    inquiry.reason = join(reasons, " ");
    inquiry.detail =
        event_.kind == ToolKind::shell ? event_.input["command"].text() : json::canonical(event_.input);
    inquiry.fingerprint = fingerprint();
    return inquiry;
  }

  Result<> judge_call() {
    report_.refusal = plain_refusal();
    if (report_.refusal) return {};
    report_.sends = (effects_.labels & flow::kOutbound) != 0;
    if (effects_.sends_files) tracker_.note_private();
    const flow::Decision decision = TRY(decide());
    if (decision.refusal) {
      report_.refusal = refusal_by(decision.refusal->rule, EventKind::flow, decision.refusal->reason,
                                   decision.refusal->fix);
      if (decision.refusal->rule == RuleId::credential) {
        report_.refusal->fix = {};  // An agent has no `waive`.
        report_.refusal->reason += " If the command needs it, the user can supply it in a variable.";
      }
      return {};
    }
    report_.question = question_in(decision);
    if (!report_.question || !event_.can_ask) return {};
    tracker_.add_fact(flow::Subject::call_asked_about, report_.question->fingerprint);
    report_.hosts = hosts_of_a_yes();
    return {};
  }

  // A yes to one piece of private text covers no host.
  Strings hosts_of_a_yes() const {
    if (effects_.hosts.size() > kMostHostsNamed ||
        (report_.question && !report_.question->text_sources.empty()))
      return {};
    Strings hosts(effects_.hosts.begin(), effects_.hosts.end());
    std::erase(hosts, "");
    return hosts;
  }

  // A client does not tell its hook what the user answered, but a call that has run was allowed.
  Result<> note_confirmation() {
    if ((effects_.labels & flow::kOutbound) == 0 ||
        !tracker_.has_fact(flow::Subject::call_asked_about, fingerprint()))
      return {};
    report_.question = question_in(TRY(decide()));
    report_.was_confirmed = true;
    for (const std::string& host : hosts_of_a_yes()) tracker_.add_fact(flow::Subject::host_allowed, host);
    return {};
  }

  Result<> take_in_result() {
    // Cursor sends a result as a string of JSON.
    const auto inner =
        json::Document::parse(event_.result.raw().starts_with("\"{") ? event_.result.text() : "");
    const json::Value result = inner ? inner->root() : event_.result;
    TRY(redact(event_.result));
    if (report_.refusal) return {};
    if (effects_.labels != 0) tracker_.note_answer(std::nullopt);
    auto scanner = TRY(inspect::Scanner::create());
    const auto genre =
        event_.moment == Moment::after_failure ? inspect::Genre::diagnostic : inspect::Genre::content;
    inspect::Findings findings;
    for_each_text(result, [&](json::Value string) {
      tracker_.record_text(std::nullopt, string.raw());
      for (inspect::Finding& finding : scanner.scan(string, genre, "result"))
        inspect::add_finding(findings, std::move(finding));
    });
    if (findings.empty()) return {};
    tracker_.note_flagged();
    report_.warning = inspect::warning_about(findings, "the result of this call");
    for (const inspect::Finding& finding : findings) {
      report_.findings.push_back({EventKind::finding, Verdict::warn, report_.tool, Rule::named(finding.rule),
                                  inspect::describe(finding)});
    }
    return {};
  }

  Result<> redact(json::Value result) {
    if (tracker_.held().empty()) return {};
    json::Splices splices;
    std::string scratch;
    for_each_text(result, [&](json::Value string) {
      if (const auto redacted = tracker_.held().redact(string.text(scratch)))
        splices.replace(string, json_quote(*redacted));
    });
    if (splices.empty()) return {};
    if (event_.moment == Moment::before_showing) {
      report_.refusal = refusal_by(RuleId::redaction, EventKind::finding,
                                   "The file holds a credential that bulkhead keeps for a server.");
      return {};
    }
    report_.redacted_json = splices.apply(result);
    const json::Document redacted = TRY(json::Document::parse('[' + report_.redacted_json + ']'));
    report_.redacted_text = texts_of(redacted.root());
    return {};
  }

  const HookEvent& event_;
  flow::Tracker& tracker_;
  bool wants_values_;
  const Effects effects_;
  Report report_;
};

}  // namespace

Result<Report> examine_event(std::string input, const Briefing& briefing,
                             const flow::Membership& membership) {
  if (input.starts_with("\xef\xbb\xbf")) input.erase(0, 3);
  const auto document = json::Document::parse(std::move(input));
  if (!document) return fail("the client's event is not sound JSON: {}", document.error().message);
  if (!document->root().is_object()) return fail("the client's event is not a JSON object");
  const HookEvent event = read_event(briefing.client, document->root());
  if (event.moment == Moment::other) return Report{};
  const auto tracker = TRY(flow::Tracker::create(membership, briefing.entry, briefing.flow));
  if (event.kind == ToolKind::mcp && tracker->is_tool_of_a_gate(event.tool)) return Report{};
  return Examination(event, briefing, *tracker).run();
}

}  // namespace bulkhead::hook

#include "host/hook/hook_run.h"

#include <algorithm>
#include <climits>

#include "confined/hook/hook_process.h"
#include "host/hook/guarded_names.h"
#include "host/hook/hook_answers.h"
#include "host/hook/managed_calls.h"
#include "host/journal/shared_launch.h"
#include "host/policy_file/load.h"
#include "host/sessions/find_flow_policy.h"
#include "host/sessions/session_file.h"
#include "host/trust/question_store.h"
#include "host/trust/questions.h"
#include "lib/base/paths.h"
#include "lib/sandbox/spawn_confined.h"
#include "model/managed/managed_refusals.h"

namespace bulkhead::hook {
namespace {

// Well within the time after which a client gives up on its hook, and lets the call go on.
constexpr sandbox::JobLimits kEventLimits{.time = std::chrono::seconds(25), .answer = 3 * kLargestEvent};

std::string member_name(Client client) { return fmt::format("{}{}", policy::kAgentPrefix, spelling(client)); }

// The hook must find the session that the client's gates find. Codex hands its hooks every variable, and its
// servers only a few.
struct SessionPlace {
  Folders folders;
  std::string id;
};

Result<SessionPlace> find_session(Client client, Caller caller) {
  std::vector<char*> variables;
  for (char** each = caller.environment.raw(); *each != nullptr; ++each) {
    const std::string_view text = *each;
    if (client != Client::codex ||
        !(text.starts_with("XDG_RUNTIME_DIR=") || text.starts_with("BULKHEAD_SESSION=")))
      variables.push_back(*each);
  }
  variables.push_back(nullptr);
  caller.environment = Environment(variables.data());
  return SessionPlace{TRY(find_folders(caller.environment)), flow::session_id(caller)};
}

journal::LaunchSetup launch_setup(Client client, Caller caller, const SessionPlace& session) {
  caller.folders = session.folders;
  return {
      .caller = std::move(caller), .server = member_name(client), .client = std::string(spelling(client))};
}

// No other variable is copied, since it may hold a secret.
std::map<std::string, std::string, std::less<>> path_variables(const Caller& caller) {
  std::map<std::string, std::string, std::less<>> variables{{"HOME", caller.folders.home}};
  for (const std::string_view text : caller.environment.all()) {
    const std::string_view name = text.substr(0, text.find('='));
    const std::string_view value = text.substr(std::min(text.size(), name.size() + 1));
    if (name == "USER" || name.starts_with("XDG_") || is_within(value, caller.folders.home) ||
        name.ends_with("_DIR"))
      variables.emplace(name, value);
  }
  return variables;
}

class HookRun {
 public:
  HookRun(Client client, const Caller& caller, SessionPlace session)
      : client_(client), caller_(caller), session_(std::move(session)), loaded_(policy::load(caller)) {
    policy_ = loaded_ ? *std::move(loaded_) : policy::only_managed();
  }

  Result<std::string> answer(int input) {
    entry_ = under_managed_policy(TRY(policy::find_entry(policy_, member_name(client_))), policy_, caller_);
    Caller of_session = caller_;
    of_session.folders = session_.folders;
    const flow::Membership membership = TRY(flow::open_session(of_session, session_.id, entry_.name));
    report_ = TRY(examine(input, membership));
    TRY(add_managed_ruling(membership));
    if (report_.moment == Moment::other) return no_objection(client_);
    if (report_.moment == Moment::before) return answer_call();
    if (report_.moment != Moment::before_showing) return answer_result();
    if (const auto refusal = find_refusal()) return refuse(*refusal);
    TRY(record(report_.findings));
    return no_objection(client_);
  }

 private:
  Result<> add_managed_ruling(const flow::Membership& membership) {
    if (report_.moment != Moment::before || report_.refusal) return {};
    ManagedRuling ruling = TRY(judge_managed(entry_, policy_, membership, report_.tool, report_.sends));
    report_.refusal = std::move(ruling.refusal);
    if (!ruling.question) return {};
    report_.question =
        report_.question ? with_managed_question(*report_.question, *ruling.question) : ruling.question;
    return {};
  }

  Result<Report> examine(int input, const flow::Membership& membership) const {
    // The agent's grants are those of its sandbox, which this client does not run in.
    const policy::Entry member{.name = entry_.name, .labels = flow::label_names(flow::kAllLabels)};
    const Briefing briefing{
        client_,
        member,
        flow::find_flow_policy(member, policy_, caller_, {.workspace = caller_.working_folder}),
        path_variables(caller_),
        caller_.working_folder,
        std::string(file_name(caller_.executable)),
        policy_.journal.arguments == policy::RecordedArguments::redacted};
    const Fd event = TRY(duplicate(input));
    const auto job = [&]() -> Result<Report> {
      auto bytes = read_all(event.get(), kLargestEvent);
      if (!bytes)
        return fail("cannot read the client's event, which may have {} MiB at most", kLargestEvent >> 20);
      return examine_event(*std::move(bytes), briefing, membership);
    };
    return sandbox::run_confined<Report>(
        sandbox::Role::parser, job, {.keep = {event.get(), membership.file.get()}, .limits = kEventLimits});
  }

  std::optional<Event> find_refusal() const {
    if (auto refusal = check_named_paths(report_.paths, entry_, policy_, caller_))
      return managed::attributed(*std::move(refusal), entry_.imposed);
    if (report_.refusal || loaded_ || !report_.sends) return report_.refusal;
    // Local work goes on under the built-in lists. What the policy says of flows is not known.
    return Event{EventKind::flow, Verdict::refuse, report_.tool, RuleId::flows,
                 "Nothing may be sent until the user has mended the policy: " + loaded_.error().message};
  }

  Result<std::string> answer_call() {
    if (const auto refusal = find_refusal()) return refuse(*refusal);
    std::vector<Event> events;
    if (const auto& question = report_.question) {
      const auto scope = TRY(trust::take_answer(entry_, caller_, *question, session_.id));
      if (!scope) return ask(*question);
      events.push_back({EventKind::approval, Verdict::allow, report_.tool, joined_rule(question->rules),
                        fmt::format("the user has allowed it: {}", spelling(*scope))});
    }
    events.push_back({EventKind::call, Verdict::allow, report_.tool, RuleId::none,
                      report_.programs.empty() ? "" : "it runs " + join(report_.programs, ", ")});
    TRY(record(events));
    return no_objection(client_);
  }

  // The question is filed even where the client asks, since a client with no user refuses the call instead.
  Result<std::string> ask(const Inquiry& question) {
    const std::string id = TRY(trust::ask(entry_, caller_, question, session_.id));
    const Event event{EventKind::approval,         Verdict::ask,    report_.tool,
                      joined_rule(question.rules), question.reason, fix::Answer{id, true}};
    TRY(record({event}));
    if (!report_.can_ask)
      return refusal_answer(client_, "bulkhead needs the user's approval. " + shown(event));
    const std::string lasting = report_.hosts.empty() ? ""
                                                      : fmt::format(" A yes covers {} for this session.",
                                                                    visible(join(report_.hosts, ", ")));
    return question_answer(
        client_, fmt::format("bulkhead: {}{} If nobody can be asked here, {}.", visible(question.reason),
                             lasting, fix_text(event.fix, other_policy())));
  }

  Result<std::string> refuse(const Event& refusal) {
    // The call is refused whether or not that can be recorded.
    if (const auto recorded = record({refusal}); !recorded) say_line(recorded.error().message);
    return refusal_answer(client_, "bulkhead refused this call. " + shown(refusal));
  }

  Result<std::string> answer_result() {
    std::vector<Event> events = report_.findings;
    if (!report_.redacted_json.empty()) {
      const bool replaces = can_replace_result(client_, report_.moment);
      events.push_back(
          {EventKind::finding, replaces ? Verdict::rewrite : Verdict::warn, report_.tool, RuleId::redaction,
           replaces ? "A credential that bulkhead holds was redacted."
                    : "A credential that bulkhead holds reached the model: the client lets no hook "
                      "change this result."});
    }
    // The call has run, so a failure here must not cost the redaction.
    for (const Result<>& done : {record(events), close_question()}) {
      if (!done) say_line(done.error().message);
    }
    return result_answer(client_, report_);
  }

  // Answers the filed question as the user answered the client's, and uses that yes up.
  Result<> close_question() const {
    if (!report_.was_confirmed || !report_.question) return {};
    const auto waiting = TRY(trust::waiting_questions(caller_));
    if (std::ranges::count(waiting, entry_.name, &trust::Waiting::server) == 0) return {};
    const std::string id = TRY(trust::ask(entry_, caller_, *report_.question, session_.id));
    TRY(trust::answer_question(caller_, id, Scope::once));
    TRY(trust::take_answer(entry_, caller_, *report_.question, session_.id));
    return {};
  }

  Result<> record(const std::vector<Event>& events) const {
    if (events.empty()) return {};
    journal::LaunchSetup setup = launch_setup(client_, caller_, session_);
    setup.settings = policy_.journal;
    setup.applies_retention = loaded_.has_value();
    auto launch = TRY(journal::SharedLaunch::open(setup, session_.id));
    const std::string policy_file = other_policy();
    journal::Context context{.tool = report_.tool, .policy_for_fix = policy_file};
    if (report_.moment == Moment::before) {
      context.call = TRY(launch.next_call());
      context.argument_shapes = &report_.argument_shapes;
      if (policy_.journal.arguments == policy::RecordedArguments::redacted) context.values = &report_.values;
    }
    for (const Event& event : events) TRY(launch.append(event, context));
    launch.announce();
    return {};
  }

  std::string other_policy() const {
    return caller_.policy_file == join_path(caller_.folders.config, "policy.toml") ? "" : caller_.policy_file;
  }

  std::string shown(const Event& event) const { return describe(event, other_policy()); }

  Client client_;
  const Caller& caller_;
  SessionPlace session_;
  Result<policy::Policy> loaded_;  // Only its error is kept.
  policy::Policy policy_;
  policy::Entry entry_;
  Report report_;
};

}  // namespace

Result<std::string> answer_event(Client client, int input, const Caller& caller) {
  return HookRun(client, caller, TRY(find_session(client, caller))).answer(input);
}

Result<> end_turn(Client client, const Caller& caller) {
  const SessionPlace session = TRY(find_session(client, caller));
  return journal::SharedLaunch::sync(launch_setup(client, caller, session), session.id);
}

}  // namespace bulkhead::hook

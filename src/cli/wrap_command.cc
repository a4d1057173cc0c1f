#include <algorithm>
#include <cstdio>
#include <map>
#include <set>

#include "cli/confirm.h"
#include "cli/findings_review.h"
#include "cli/hook_offers.h"
#include "cli/swap_offers.h"
#include "cli/wrap_report.h"
#include "cli/wrap_sharing.h"
#include "cli/wrap_summary.h"
#include "host/policy_file/load.h"
#include "lib/base/files.h"
#include "lib/base/paths.h"
#include "lib/net/dial.h"
#include "tools/wrap/apply.h"
#include "tools/wrap/cluster_members.h"

namespace bulkhead::cli {
namespace {

constexpr ptrdiff_t kLinesOnScreen = 30;

class WrapSession {
 public:
  WrapSession(const Arguments& arguments, const Caller& caller)
      : arguments_(arguments),
        caller_(caller),
        palette_(caller.environment),
        out_(arguments.has("json") ? stderr : stdout) {}

  Result<int> run() {
    TRY(requested_hooks(arguments_, caller_));  // A mistake in those flags must change nothing.
    TRY(wrap::probe_kernel(caller_));
    TRY(look());
    if (std::ranges::all_of(survey_, [](const auto& file) { return file.changes().empty(); }))
      return finish(false);

    const std::string details = format_survey(survey_, caller_, palette_);
    const bool in_full = arguments_.has("details") || std::ranges::count(details, '\n') <= kLinesOnScreen;
    fmt::print(out_, "{}", in_full ? details : format_summary(survey_, caller_, palette_));
    if (arguments_.has("dry-run")) return finish_dry_run(in_full);
    if (!TRY(ask_to_wrap(in_full ? "" : details))) {
      fmt::print(out_, "Nothing was changed.\n");
      return 1;
    }
    TRY(offer_dev());
    TRY(offer_flows());
    std::fflush(stdout);
    const wrap::Settings settings{
        !arguments_.has("no-check"),
        flows_,
        [](std::string_view line) { fmt::print(stderr, "{}\n", line); },
        [this](const auto& additions) { return ask_to_add(additions); },
        ask_to_install(arguments_, caller_),
        [this](const Strings& servers) { return review_trial_findings(servers, arguments_, caller_, out_); }};
    TRY(wrap::apply(survey_, settings, caller_));
    return finish(true);
  }

 private:
  Result<> look() {
    wrap::Request request{.names = arguments_.all("server"),
                          .choices = {arguments_.has("display"), net::resolve, wrap::find_cluster_members},
                          .portable = arguments_.has("portable")};
    request.files = TRY(named_config_files(arguments_, caller_));
    if (request.files.empty()) {
      request.files = clients::find_config_files(caller_);
      // A user's own files are made portable only where they are named.
      if (request.portable)
        std::erase_if(request.files, [](const auto& file) { return file.project.empty(); });
    }
    policy::Policy policy;
    if (path_exists(caller_.policy_file)) policy = TRY(policy::load(caller_));
    survey_ = TRY(wrap::survey_files(request, policy, caller_));
    for (auto& file : survey_) {
      const bool was_wanted = !arguments_.operands.empty() && request.names.empty();
      if (was_wanted && file.problem.empty() && file.candidates.empty())
        file.problem =
            fmt::format("{} has no MCP server where {} keeps them", visible(file.file.path),
                        file.file.client.id == "other" ? "any known client" : file.file.client.title);
    }
    if (!arguments_.has("no-flows")) flows_ = wrap::likely_flows(survey_, policy);
    return {};
  }

  // `details` is what has not been shown yet.
  Result<bool> ask_to_wrap(const std::string& details) const {
    const std::string question =
        fmt::format("Write {} and change these entries?", shown_path(caller_.policy_file, caller_));
    if (details.empty()) return confirm(arguments_, caller_, question);
    const std::string answer = TRY(choose(arguments_, caller_, question, {"yes", "no", "details"}));
    if (answer != "details") return answer == "yes";
    fmt::print(out_, "{}", details);
    return confirm(arguments_, caller_, question);
  }

  Result<bool> ask_to_add(const std::vector<wrap::Addition>& additions) const {
    fmt::print(out_, "{}", format_additions(additions, palette_));
    std::fflush(out_);
    return confirm(arguments_, caller_, "Allow this?");
  }

  // Notes how ready each wrapped server is. Those that were in the policy before may have gained a host
  // since.
  Result<> review_wrapped(bool applied) {
    std::vector<std::pair<wrap::Candidate*, std::string>> wrapped;
    std::set<std::string> offered;
    for (auto& file : survey_) {
      for (auto& candidate : file.candidates) {
        const std::string name = policy_entry_of(candidate, applied);
        if (name.empty()) continue;
        wrapped.emplace_back(&candidate, name);
        const bool is_old = candidate.step != wrap::Step::wrap || candidate.in_policy;
        if (is_old && offered.insert(name).second) TRY(offer_swaps(name, arguments_, caller_, out_));
      }
    }
    if (wrapped.empty()) return {};
    const policy::Policy policy = TRY(policy::load(caller_));
    for (const auto& [candidate, name] : wrapped) {
      if (const auto entry = policy::find_entry(policy, name))
        candidate->readiness = wrap::readiness_of(*entry, caller_);
    }
    return {};
  }

  // Empty unless the client now runs an entry of this policy.
  std::string policy_entry_of(const wrap::Candidate& candidate, bool applied) const {
    if (candidate.changes()) return applied ? candidate.wrapped.entry : "";
    const auto wrapping = clients::wrapping_of(candidate.server);
    if (candidate.step != wrap::Step::already || !wrapping || !path_exists(caller_.policy_file)) return {};
    const std::string usual = join_path(caller_.folders.config, "policy.toml");
    return (wrapping->policy_file.empty() ? usual : wrapping->policy_file) == caller_.policy_file
               ? wrapping->entry
               : "";
  }

  std::vector<wrap::Proposal*> own_code() {
    std::vector<wrap::Proposal*> proposals;
    for (auto& file : survey_) {
      for (auto& candidate : file.candidates) {
        const bool is_new = candidate.step == wrap::Step::wrap && !candidate.in_policy;
        if (is_new && candidate.proposal.checkout &&
            candidate.proposal.entry.pin != policy::Pinning::strict && !arguments_.has("no-dev"))
          proposals.push_back(&candidate.proposal);
      }
    }
    return proposals;
  }

  void describe_dev(const wrap::Proposal& proposal) const {
    fmt::print(out_,
               "{} runs code from the checkout {}. With dev = true it stays confined, and you can edit it "
               "without approving each change.\n",
               proposal.entry.name, visible(proposal.checkout->folder));
  }

  Result<> offer_dev() {
    std::map<std::string, bool> answers;
    for (wrap::Proposal* proposal : own_code()) {
      if (arguments_.has("yes") && !proposal->checkout->is_worked_on) {
        describe_dev(*proposal);
        fmt::print(out_, "It stays pinned, since nothing shows that you work on it.\n");
        continue;
      }
      if (!answers.contains(proposal->entry.name)) {
        describe_dev(*proposal);
        const bool answer = TRY(confirm(arguments_, caller_, "Is this your own code?"));
        answers[proposal->entry.name] = answer;
      }
      proposal->entry.dev = answers[proposal->entry.name];
    }
    return {};
  }

  Result<> offer_flows() {
    if (flows_.empty()) return {};
    fmt::print(out_, "{}", format_flows(flows_));
    if (!TRY(confirm(arguments_, caller_, "Turn it off for these?"))) flows_.clear();
    return {};
  }

  bool any_is(wrap::Step step) const {
    return std::ranges::any_of(survey_, [&](const auto& file) {
      return std::ranges::count(file.candidates, step, &wrap::Candidate::step) > 0;
    });
  }

  Result<int> conclude(bool applied) const {
    const bool has_hooks = TRY(offer_hooks(arguments_, caller_, applied && any_is(wrap::Step::wrap), out_));
    if (arguments_.has("json")) {
      Json json = survey_to_json(survey_, flows_, applied);
      json.as_object()["hooks"] = hooks_to_json(caller_);
      fmt::print("{}", to_pretty_json(json));
    }
    const bool unreadable =
        std::ranges::any_of(survey_, [](const auto& file) { return !file.problem.empty(); });
    return unreadable || !has_hooks || any_is(wrap::Step::leave) ? 1 : 0;
  }

  Result<int> finish_dry_run(bool in_full) {
    if (in_full) {
      for (const wrap::Proposal* proposal : own_code()) describe_dev(*proposal);
      if (!flows_.empty()) fmt::print(out_, "{}", format_flows(flows_));
    }
    TRY(review_wrapped(false));
    wrap::Survey others = survey_;
    for (auto& file : others)
      std::erase_if(file.candidates, [](const auto& candidate) { return candidate.changes(); });
    fmt::print(out_, "{}This was a dry run: nothing was changed.{}\n",
               format_outcomes(others, caller_, palette_),
               in_full ? "" : " To see everything, add --details.");
    return conclude(false);
  }

  Result<int> finish(bool applied) {
    TRY(review_wrapped(applied));
    const std::string table = format_outcomes(survey_, caller_, palette_);
    fmt::print(out_, "{}{}", applied && !arguments_.has("no-check") ? "\n" : "",
               table.empty()
                   ? "No MCP server was found. If a client keeps its servers elsewhere: bulkhead wrap FILE\n"
                   : table);
    if (arguments_.has("portable") && !arguments_.has("dry-run") && (applied || !any_is(wrap::Step::wrap)))
      TRY(publish_entries(survey_, caller_, out_));
    if (applied && any_is(wrap::Step::leave))
      fmt::print(out_, "\nWhat is not wrapped runs as before, unprotected.\n");
    if (std::ranges::any_of(survey_, [](const auto& file) {
          return std::ranges::any_of(file.candidates, &wrap::Candidate::may_lack_grants);
        })) {
      fmt::print(out_,
                 "`bulkhead learn NAME` finds the files and hosts that a server lacks, and `bulkhead allow "
                 "NAME --env VARIABLE` hands it a variable of your shell; then wrap again.\n");
    }
    if (applied && (any_is(wrap::Step::wrap) || any_is(wrap::Step::repoint))) {
      fmt::print(out_,
                 "\nRestart your clients. To undo: bulkhead unwrap\n"
                 "A client's own tools, plugins and hosted connectors are not in these files, and stay "
                 "unconfined.\nTo confine a client's own tools too, start it as: bulkhead agent CLIENT\n");
    }
    return conclude(applied);
  }

  const Arguments& arguments_;
  const Caller& caller_;
  Palette palette_;
  std::FILE* out_;
  wrap::Survey survey_;
  std::vector<policy::Flow> flows_;
};

}  // namespace

Command wrap_command() {
  return {
      .name = "wrap",
      .summary = "Route the servers of your AI clients through bulkhead",
      .operands = "[FILE...]",
      .most_operands = kAnyNumber,
      .options = {{"dry-run", "", "Show what would change, and change nothing"},
                  {"details", "", "Show every grant and each file's diff, however long"},
                  {"server", "NAME", "Only this server, even if it is switched off", true},
                  {"portable", "",
                   "Write entries that work for colleagues too, and the project's .bulkhead.toml"},
                  {"adopt", "",
                   "Review the entries in a project's .bulkhead.toml, and copy them to your policy"},
                  {"no-check", "", "Do not install or start the servers"},
                  {"no-flows", "", "Do not offer flows between servers"},
                  {"no-dev", "", "Do not offer dev = true for code in a checkout"},
                  {"display", "", "Let browsers open a window on your screen"},
                  {"hooks", "", "Also add the hook to each client that takes one"},
                  {"hook", "CLIENT", "Also add it to claude, codex, gemini or cursor", true},
                  {"no-hooks", "", "Do not offer the hook"},
                  kYesOption,
                  kJsonOption},
      .examples = {"bulkhead wrap", "bulkhead wrap --dry-run", "bulkhead wrap --hooks",
                   "bulkhead wrap --portable .mcp.json", "bulkhead wrap ~/.cursor/mcp.json --server github"},
      .run = [](const Arguments& arguments, const Caller& caller) {
        return arguments.has("adopt") ? adopt_entries(arguments, caller)
                                      : WrapSession(arguments, caller).run();
      }};
}

}  // namespace bulkhead::cli

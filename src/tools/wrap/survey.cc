#include "tools/wrap/survey.h"

#include <algorithm>
#include <cctype>

#include "host/policy_file/load.h"
#include "host/secrets/store.h"
#include "lib/base/files.h"
#include "lib/base/paths.h"
#include "lib/git/git_index.h"
#include "model/policy/entry_json.h"
#include "model/profiles/profile.h"
#include "tools/clients/codex_layers.h"
#include "tools/clients/project_entries.h"
#include "tools/wrap/kindred.h"
#include "tools/wrap/proposal_draft.h"

namespace bulkhead::wrap {
namespace {

std::string entry_name_for(std::string_view name) {
  std::string safe;
  for (const unsigned char c : name.substr(0, 48)) {
    if (std::isalnum(c) != 0 || c == '_' || (c == '.' && !safe.empty())) {
      safe += static_cast<char>(c);
    } else if (!safe.empty() && !safe.ends_with('-')) {
      safe += '-';
    }
  }
  while (safe.ends_with('-')) safe.pop_back();
  return policy::is_entry_name(safe) ? safe : "server";
}

// A colleague's policy is likely to have a "github" of its own, so a project's entries bear its name.
std::string stem_for(const Candidate& candidate) {
  const clients::Server& server = candidate.server;
  const std::string own = entry_name_for(server.name);
  return candidate.is_portable && !server.project.empty()
             ? own + "-" + entry_name_for(file_name(server.project))
             : own;
}

policy::Entry with_any_name(Proposal proposal) {
  name_proposal(proposal, "server");
  return proposal.entry;
}

// A file as `unwrap` would leave it.
struct Unwrapped {
  std::vector<clients::WrappedServer> restored;
  Result<std::vector<clients::Server>> servers;
};

class Surveyor {
 public:
  Surveyor(const Request& request, const policy::Policy& policy, const Caller& caller,
           std::vector<clients::Record> records, std::vector<Origin> origins)
      : request_(request),
        policy_(policy),
        caller_(caller),
        records_(std::move(records)),
        originals_(clients::read_originals(records_)),
        origins_(std::move(origins)) {}

  FileSurvey survey(const clients::ConfigFile& file) {
    FileSurvey result{.file = file};
    auto bytes = clients::read_config(file);
    auto servers = bytes ? clients::parse_servers(file, *bytes) : Failure(bytes.error());
    if (!servers) {
      result.problem = servers.error().message;
      return result;
    }
    result.bytes = std::move(*bytes);
    const auto record = clients::find_record(records_, file).value_or(clients::Record{.file = file});
    Unwrapped unwrapped;
    if (auto plan = clients::plan_unwrapping(record, {}, originals_); plan && !plan->restored.empty())
      unwrapped = {std::move(plan->restored), clients::parse_servers(plan->remaining.file, plan->after)};
    for (auto& server : *servers) {
      const Strings& names = request_.names;
      if (!names.empty() && std::ranges::find(names, server.name) == names.end()) continue;
      Candidate candidate{.server = std::move(server), .is_portable = request_.portable};
      if (auto done = consider(result, unwrapped, candidate); !done) {
        candidate.step = Step::leave;
        candidate.reason = done.error().message;
      }
      result.candidates.push_back(std::move(candidate));
    }
    return result;
  }

 private:
  // For an entry that already runs bulkhead. If it must be wrapped again, the candidate's server becomes the
  // original entry and its step stays Step::leave, so that consider() goes on with it.
  Result<> consider_wrapped(const Unwrapped& unwrapped, Candidate& candidate) const {
    const clients::Server& server = candidate.server;
    const auto wrapped = std::ranges::find(unwrapped.restored, server.location,
                                           [](const auto& other) { return other.rewrite.location; });
    const bool is_known = wrapped != unwrapped.restored.end();
    const clients::Wrapping wrapping = clients::wrapping_of(server).value_or(clients::Wrapping{});
    const std::string policy_file = wrapping.policy_file.empty()
                                        ? join_path(caller_.folders.config, "policy.toml")
                                        : expand_home(wrapping.policy_file, caller_.folders.home);
    const bool is_ours = policy_file == caller_.policy_file;
    // A path with a placeholder, or a relative one, is for the client to resolve.
    const bool is_lost =
        !wrapping.entry.empty() &&
        (is_ours ? !policy::find_entry(policy_, wrapping.entry)
                 : policy_file.starts_with('/') && !policy_file.contains('$') && !path_exists(policy_file));
    const bool was_portable = server.command[0] == kPortableProgram;
    candidate.is_portable |= was_portable;
    if (is_lost && !is_known) {
      if (const std::string advice = clients::advice_to_adopt(server.project, caller_); !advice.empty())
        return fail("your policy has no {} yet; review the project's with: {}", visible(wrapping.entry, 80),
                    advice);
      return fail(
          "the policy has no {}, and there is no backup of this entry; write the server's own command into "
          "it",
          visible(wrapping.entry, 80));
    }
    if (is_lost && !is_ours)
      return fail("its policy is gone: bulkhead wrap --policy {}", visible(shell_quote(policy_file)));
    if (is_known && is_ours &&
        (is_lost || server.env != wrapped->rewrite.env || candidate.is_portable != was_portable)) {
      if (!unwrapped.servers) return Failure(unwrapped.servers.error());
      const clients::Server* original = clients::server_at(*unwrapped.servers, server.location);
      if (original == nullptr) return fail("its backup lacks it");
      candidate.wrapped = *wrapped;
      candidate.server = *original;
      return {};
    }
    const bool moved =
        is_known && wrapped->is_still(server) && !was_portable && server.command[0] != caller_.executable;
    candidate.step = moved ? Step::repoint : Step::already;
    if (!moved) return {};
    candidate.wrapped = *wrapped;
    candidate.wrapped.rewrite.command[0] = caller_.executable;
    return {};
  }

  Result<> consider(const FileSurvey& within, const Unwrapped& unwrapped, Candidate& candidate) {
    const clients::Server& server = candidate.server;
    if (clients::wrapping_of(server)) TRY(consider_wrapped(unwrapped, candidate));
    if (candidate.step != Step::leave) return {};
    if (!within.file.owner.empty()) {
      candidate.step = Step::skip;
      candidate.reason = fmt::format("it belongs to {}, and runs unconfined", within.file.owner);
      return {};
    }
    const bool is_no_server = server.written.is_object() && !clients::backend_of(server);
    if (is_no_server || (server.disabled && request_.names.empty())) {
      candidate.step = Step::skip;
      candidate.reason = server.disabled ? "it is switched off" : server.problem;
      return {};
    }
    TRY(clients::check_codex_layers(within.file, server, caller_));
    candidate.proposal = TRY(propose(within.file, server, caller_, request_.choices));
    const Strings parts = parts_of(candidate.proposal);
    const auto earlier = find_origin(origins_, within.file, server.location, candidate.wrapped.entry);
    if (candidate.is_portable && !server.project.empty() && is_within(caller_.policy_file, server.project))
      return fail(
          "a policy within the project would let a repository grant itself anything; leave out --policy");
    if (candidate.is_portable)
      TRY(clients::portable_entry(with_any_name(candidate.proposal), server.project, caller_.folders.home));
    const bool is_misnamed =
        earlier && candidate.is_portable && !earlier->entry.starts_with(stem_for(candidate));
    if (!earlier || is_misnamed || !keep_name(*earlier, candidate)) TRY(choose_name(within.file, candidate));
    if (!candidate.in_policy) {
      const std::string usual_name = earlier ? earlier->entry : entry_name_for(server.name);
      candidate.flows = inherit_rules(candidate.proposal, usual_name, policy_);
    }
    candidate.origin = {within.file.path,
                        server.location,
                        candidate.proposal.entry.name,
                        caller_.policy_file,
                        parts,
                        candidate.in_policy && (candidate.earlier.entry.empty() || candidate.earlier.worked)};
    candidate.wrapped = {rewrite_for(candidate, caller_), candidate.proposal.entry.name, caller_.policy_file,
                         server.env_file};
    TRY(clients::apply_rewrites(within.file, within.bytes, {candidate.wrapped.rewrite}));
    candidate.step = Step::wrap;
    return {};
  }

  // Whether some client's file still runs this policy entry, just as `wrap` wrote it.
  bool is_in_use(const std::string& entry) const {
    for (const auto& record : records_) {
      for (const auto& wrapped : record.wrapped) {
        if (wrapped.entry != entry || wrapped.policy_file != caller_.policy_file) continue;
        const auto servers = clients::read_servers(record.file);
        if (!servers && path_exists(record.file.path)) return true;
        const auto is_it = [&](const clients::Server& server) { return wrapped.is_still(server); };
        if (servers && std::ranges::any_of(*servers, is_it)) return true;
      }
    }
    return false;
  }

  bool has_worked(const std::string& entry) const {
    return std::ranges::any_of(origins_,
                               [&](const Origin& origin) { return origin.entry == entry && origin.worked; });
  }

  // False if this survey has already given the name to a different entry.
  bool claim(const Proposal& proposal) {
    const Proposal& first = named_.emplace(proposal.entry.name, proposal).first->second;
    return first.entry == proposal.entry && first.tokens == proposal.tokens;
  }

  // Gives the candidate the policy entry that an earlier `wrap` made of it. False if that would change what
  // another client runs.
  bool keep_name(const Origin& earlier, Candidate& candidate) {
    Candidate kept = candidate;
    Proposal& proposal = kept.proposal;
    if (earlier.policy_file != caller_.policy_file) return false;
    if (!earlier.took_all(proposal) && is_in_use(earlier.entry)) return false;
    name_proposal(proposal, earlier.entry);
    const auto known = policy::find_entry(policy_, earlier.entry);
    if (known && !earlier.took_launch(proposal)) {
      if (has_worked(earlier.entry) || runs_the_same(*known, proposal)) return false;
      kept.replaces = true;
    } else if (known) {
      kept.in_policy = true;
      kept.amendment = [earlier, proposal](policy::Entry& entry) { take_changes(earlier, proposal, entry); };
      proposal.entry = *known;
      kept.amendment(proposal.entry);
      if (proposal.entry == *known) kept.amendment = nullptr;
    }
    if (!claim(proposal)) return false;
    kept.earlier = earlier;
    candidate = std::move(kept);
    return true;
  }

  Result<bool> stores_same_tokens(const Proposal& proposal) const {
    for (const auto& [name, token] : proposal.tokens) {
      const auto stored = TRY(secrets::Store(caller_.folders).find(stored_name(proposal, name)));
      if (stored && *stored != token) return false;
    }
    return true;
  }

  // A name is shared only by entries that run the same thing with the same tokens.
  Result<> choose_name(const clients::ConfigFile& file, Candidate& candidate) {
    const std::string stem = stem_for(candidate);
    for (int attempt = 0;; ++attempt) {
      const std::string name = attempt == 0 ? stem
                               : attempt == 1 && file.client.id != "other"
                                   ? fmt::format("{}-{}", stem, file.client.id)
                                   : fmt::format("{}-{}", stem, attempt + 1);
      Proposal proposal = candidate.proposal;
      name_proposal(proposal, name);
      const auto known = policy::find_entry(policy_, name);
      if (known ? !runs_the_same(*known, proposal) : is_in_use(name)) continue;
      if (!TRY(stores_same_tokens(proposal))) continue;
      if (known) proposal.entry = *known;
      if (!claim(proposal)) continue;
      candidate.proposal = std::move(proposal);
      candidate.in_policy = known.has_value();
      return {};
    }
  }

  const Request& request_;
  const policy::Policy& policy_;
  const Caller& caller_;
  std::vector<clients::Record> records_;
  std::vector<clients::Original> originals_;
  std::vector<Origin> origins_;
  std::map<std::string, Proposal> named_;
};

// Such as "../..", from the folder that the entry is started in.
std::string way_up_to_project(const clients::Server& server) {
  Strings steps;
  for (std::string folder = fold_path(join_path(server.project, server.cwd));
       folder != server.project && is_within(folder, server.project); folder = parent_path(folder))
    steps.emplace_back("..");
  return join(steps, "/");
}

bool has_labels(const policy::Entry& entry, const Strings& labels) {
  const auto profile = profiles::find_profile(entry);
  return profile && profile->labels == labels;
}

}  // namespace

clients::Rewrite rewrite_for(const Candidate& candidate, const Caller& caller) {
  const Proposal& proposal = candidate.proposal;
  const Folders& folders = caller.folders;
  clients::Rewrite rewrite{
      candidate.server.location,
      {candidate.is_portable ? std::string(kPortableProgram) : caller.executable, "run", proposal.entry.name},
      proposal.client_env,
      proposal.inherited};
  if (caller.policy_file != join_path(folders.config, "policy.toml")) {
    rewrite.command.insert(
        rewrite.command.end(),
        {"--policy",
         candidate.is_portable ? abbreviate_home(caller.policy_file, folders.home) : caller.policy_file});
  }
  std::string workspace = proposal.workspace_argument;
  if (workspace.empty() && to_json(policy::entry_to_json(proposal.entry)).contains("${workspace}"))
    workspace = proposal.workspace_if_needed;
  if (candidate.is_portable && !proposal.workspace_if_needed.starts_with('/') && workspace.empty())
    workspace = proposal.workspace_if_needed;
  // The client starts it in the project, unless the entry names another folder.
  if (candidate.is_portable && workspace.starts_with('/')) {
    workspace.clear();
    if (!candidate.server.cwd.empty()) workspace = way_up_to_project(candidate.server);
  }
  if (!workspace.empty()) rewrite.command.insert(rewrite.command.end(), {"--workspace", workspace});
  if (candidate.is_portable) return rewrite;
  // Many clients hand a server few variables, and bulkhead must find the files that it has here.
  for (const auto& [variable, folder] : clients::moved_folders(folders)) rewrite.env[variable] = folder;
  return rewrite;
}

std::vector<clients::WrappedServer> FileSurvey::changes() const {
  std::vector<clients::WrappedServer> servers;
  for (const auto& candidate : candidates) {
    if (candidate.changes()) servers.push_back(candidate.wrapped);
  }
  return servers;
}

Result<Survey> survey_files(const Request& request, const policy::Policy& policy, const Caller& caller) {
  std::vector<clients::Record> records = TRY(clients::read_records(caller.folders));
  std::vector<Origin> origins = TRY(read_origins(caller.folders));
  Surveyor surveyor(request, policy, caller, std::move(records), std::move(origins));
  Survey survey;
  Strings found;
  for (const auto& file : request.files) {
    survey.push_back(surveyor.survey(file));
    for (const auto& candidate : survey.back().candidates) found.push_back(candidate.server.name);
  }
  const bool all_read = std::ranges::all_of(survey, [](const auto& file) { return file.problem.empty(); });
  for (const auto& name : request.names) {
    if (all_read && std::ranges::find(found, name) == found.end()) {
      return fail_usage("no client has a server called {}; `bulkhead status` lists them", visible(name));
    }
  }
  return survey;
}

std::vector<policy::Flow> likely_flows(const Survey& survey, const policy::Policy& policy) {
  struct End {
    std::string_view client;
    std::string name;
    bool is_new;
  };
  std::vector<End> sources;
  std::vector<End> destinations;
  std::vector<policy::Flow> settled = policy.flows;
  for (const auto& file : survey) {
    for (const auto& candidate : file.candidates) {
      const bool is_new = candidate.step == Step::wrap;
      const auto wrapping = clients::wrapping_of(candidate.server).value_or(clients::Wrapping{});
      const auto entry = is_new ? candidate.proposal.entry : policy::find_entry(policy, wrapping.entry);
      if (!entry) continue;
      settled.insert(settled.end(), candidate.flows.begin(), candidate.flows.end());
      const End end{file.file.client.id, entry->name, is_new && !candidate.in_policy};
      if (has_labels(*entry, {"private"})) sources.push_back(end);
      if (has_labels(*entry, {"private", "untrusted", "outbound"})) destinations.push_back(end);
    }
  }
  std::vector<policy::Flow> flows;
  for (const auto& from : sources) {
    for (const auto& to : destinations) {
      const auto covers = [&](const policy::Flow& flow) {
        return glob_matches(flow.from, from.name) && glob_matches(flow.to, to.name);
      };
      if (from.client != to.client || (!from.is_new && !to.is_new)) continue;
      if (std::ranges::any_of(settled, covers) || std::ranges::any_of(flows, covers)) continue;
      flows.push_back({.from = from.name, .to = to.name, .mode = policy::Mode::allow, .rule = "sequence"});
    }
  }
  return flows;
}

// Running git would obey the repository's configuration, so its index is read instead.
bool is_shared_through_git(const clients::ConfigFile& file) {
  const std::string path = real_path(file.path).value_or(file.path);
  const std::string top = clients::repository_of(parent_path(path));
  if (top.empty() || top == "/") return false;
  if (!is_folder(join_path(top, ".git"))) return true;
  const std::string index = clients::read_config({.path = join_path(top, ".git/index")}).value_or("");
  return git::find_in_index(index, path.substr(top.size() + 1)).has_value();
}

}  // namespace bulkhead::wrap

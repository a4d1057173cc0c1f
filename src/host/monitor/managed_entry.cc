#include "host/monitor/managed_entry.h"

#include <algorithm>

#include "host/journal/launch_journal.h"
#include "host/manifests/manifest_reader.h"
#include "host/monitor/admission.h"
#include "host/plan/credential_files.h"
#include "host/plan/resolved_path.h"
#include "host/policy_file/managed_file.h"
#include "lib/base/files.h"
#include "lib/base/paths.h"
#include "lib/base/process.h"
#include "model/launcher/launched_code.h"
#include "model/launcher/package_request.h"
#include "model/managed/binding.h"
#include "model/managed/managed_refusals.h"
#include "model/policy/coverage.h"
#include "model/policy/tool_rules.h"

namespace bulkhead::monitor {
namespace {

// A Policy that was not read by policy::load() is no way round the file.
std::shared_ptr<const policy::ManagedPolicy> managed_policy_of(const policy::Policy& policy) {
  return policy.managed ? policy.managed : policy::load_managed();
}

// Code that the command itself does not name could be anything.
bool runs_only_named_code(const Strings& command, const plan::Code& code) {
  const auto is_roots = [](const std::string& path) { return path.empty() || policy::check_is_roots(path); };
  return is_roots(code.program) && is_roots(code.script) && !launcher::find_inner_command(command);
}

// A command that cannot be followed does not start either, and is refused with a better message for that.
Result<> find_local_code(const Invocation& invocation, managed::Findings& findings) {
  plan::Launch launch = launch_of(invocation);
  launch.command = findings.instead.empty() ? findings.command : findings.instead;
  const bool is_package = findings.instead.empty() && packages::is_package_command(launch.command);
  if (is_package) launch.command = name_runner(findings.command, launch);
  if (launch.command.empty()) return {};
  const auto code = plan::find_code(invocation.entry, invocation.caller, launch);
  if (!code) return {};
  findings.program = code->program;
  findings.script = code->script;
  findings.other_code = code->others;
  // A sandbox is given its code with no grant.
  findings.readable = code->others;
  findings.readable.insert(findings.readable.end(), {code->program, code->script, code->package});
  std::erase(findings.readable, "");
  // The program counts under the name by which it is started, and so that name must be root's too.
  const auto named = find_program(launch.command.front(), invocation.caller.environment.get("PATH"));
  findings.is_roots = !is_package && named && policy::check_is_roots(*named) &&
                      real_path(*named).value_or("") == code->program &&
                      runs_only_named_code(launch.command, *code);
  if (code->package.empty()) return {};
  const auto manifest = TRY(manifests::Reader().parse_if_present<manifests::PackageJson>(
      manifests::Format::package_json, join_path(code->package, "package.json")));
  if (!manifest.name.empty())
    findings.manifests.push_back(
        {"npm:" + ascii_lower(manifest.name), manifest.version.empty() ? "unknown" : manifest.version});
  return {};
}

// To its worker, a tool's own lists are grants like any other.
policy::Entry with_all_paths(policy::Entry entry) {
  for (const policy::ToolRule& tool : entry.tools) {
    for (const std::string& path : tool.narrowing.read.value_or(Strings())) entry.read.push_back(path);
    for (const std::string& path : tool.narrowing.write.value_or(Strings())) entry.write.push_back(path);
  }
  return entry;
}

Result<> find_grants(const Invocation& invocation, managed::Findings& findings) {
  const std::string home = plan::follow(findings.home).path;
  const auto credentials = plan::find_credentials(invocation.caller);
  for (const plan::Grant& grant : TRY(plan::resolve_grants(with_all_paths(invocation.entry),
                                                           invocation.caller, launch_of(invocation)))) {
    const std::string resolved = plan::follow(grant.path).path;
    Strings& paths = grant.key == "write" ? findings.writable : findings.readable;
    paths.insert(paths.end(), {grant.path, resolved});
    findings.has_broad_grant |=
        grant.key != "sockets" && (is_within(home, resolved) || plan::is_credential(credentials, resolved) ||
                                   plan::is_too_broad(resolved, home));
  }
  for (const policy::Secret& secret : invocation.entry.secrets) {
    if (secret.deliver != policy::Delivery::plain || !secret.from.starts_with("file:")) continue;
    const std::string path =
        join_path(invocation.caller.working_folder,
                  TRY(plan::expand(secret.from.substr(5), invocation.caller, invocation.workspace)));
    findings.readable.insert(findings.readable.end(), {path, plan::follow(path).path});
  }
  return {};
}

Result<managed::Findings> find_findings(const Invocation& invocation) {
  const policy::Entry& entry = invocation.entry;
  managed::Findings findings{
      .command = expand_command(invocation).value_or(entry.command()),
      .instead = invocation.command,
      .home = invocation.caller.folders.home,
      .workspace = plan::expand("${workspace}", invocation.caller, invocation.workspace).value_or("")};
  if (const policy::Remote* remote = entry.remote())
    findings.url = TRY(expand_variables(remote->url, invocation));
  if (entry.local() != nullptr && !entry.is_agent()) TRY(find_local_code(invocation, findings));
  TRY(find_grants(invocation, findings));
  const Strings& command = findings.instead.empty() ? findings.command : findings.instead;
  findings.is_self_check = command.size() >= 3 && command[0] == invocation.caller.executable &&
                           command[1] == "verify" && command[2] == "decoy";
  return findings;
}

// A guarded path is also guarded where its symlinks lead.
policy::ManagedPolicy with_resolved_paths(policy::ManagedPolicy managed, const std::string& home) {
  for (policy::Requirement& requirement : managed.requirements) {
    for (Strings* patterns : {&requirement.rules.hide, &requirement.rules.protect}) {
      for (const std::string& written : Strings(*patterns)) {
        const std::string path = expand_home(written, home);
        if (path.starts_with('/') && plan::follow(path).path != path)
          patterns->push_back(plan::follow(path).path);
      }
    }
  }
  return managed;
}

}  // namespace

Result<policy::Imposed> find_imposed(const Invocation& invocation) {
  const auto managed = managed_policy_of(invocation.policy);
  if (!managed->exists || managed->trouble) return managed::impose_on(invocation.entry, {}, *managed);
  const managed::Findings findings = TRY(find_findings(invocation));
  return managed::impose_on(invocation.entry, findings, with_resolved_paths(*managed, findings.home));
}

Result<> check_installed(const Invocation& invocation, const packages::Prepared& package) {
  const auto managed = managed_policy_of(invocation.policy);
  if (!managed->exists) return {};
  const Strings command = TRY(expand_command(invocation));
  const auto request = TRY(packages::parse_request(command));
  // The package's own program comes with its path, and last before the arguments.
  if (!request || is_within(package.command.at(package.command.size() - request->arguments.size() - 1),
                            package.mounts.front().target))
    return {};
  managed::Findings findings = TRY(find_findings(invocation));
  const policy::Imposed assumed = TRY(managed::impose_on(invocation.entry, findings, *managed));
  findings.lacks_own_program = true;
  const policy::Imposed found = TRY(managed::impose_on(invocation.entry, findings, *managed));
  if (found == assumed) return {};
  return fail("{} makes an exception for the package of {}, and {} is no program of that", managed::source(),
              invocation.entry.name, visible(request->program));
}

Result<policy::Entry> bound_entry(const Invocation& invocation) {
  return managed::narrow(invocation.entry, TRY(find_imposed(invocation)));
}

Failure record_refusal(const Invocation& invocation, Error error) {
  const std::string& name = invocation.entry.name;
  if (auto journal =
          journal::Launch::open({invocation.caller, name, invocation.policy.journal, invocation.workspace})) {
    std::ignore = journal->append({EventKind::launch, Verdict::refuse, name, RuleId::managed, error.message});
    std::ignore = journal->close();
  }
  return Failure(std::move(error));
}

Result<> check_widening(const Invocation& widened, const policy::Entry& before) {
  const policy::Entry& wanted = widened.entry;
  const policy::Entry bound = TRY(bound_entry(widened));
  using policy::Entry;
  for (const auto list :
       {&Entry::hosts, &Entry::private_hosts, &Entry::install_hosts, &Entry::remotes, &Entry::unprotect}) {
    for (const std::string& item : wanted.*list) {
      if (!policy::lists(before.*list, item) && !policy::lists(bound.*list, item))
        return fail("{} does not let {} have {}. Only an administrator can change that", managed::source(),
                    wanted.name, visible(item));
    }
  }
  return {};
}

Result<> check_serving(const policy::Policy& policy, const Strings& names,
                       const policy::ServeSettings& started_with, bool no_auth, const Caller& caller) {
  if (const auto managed = managed_policy_of(policy); managed->trouble) return Failure(*managed->trouble);
  for (const policy::Entry& entry : policy.servers) {
    if (!managed::any_selects(names, entry.name, {})) continue;
    // An entry that may not start says so to its callers, and the others are still served.
    if (const auto imposed = find_imposed({policy, entry, caller}))
      TRY(managed::check_weakenings(managed::weakenings_of(started_with, no_auth), "`bulkhead serve`",
                                    *imposed));
  }
  return {};
}

}  // namespace bulkhead::monitor

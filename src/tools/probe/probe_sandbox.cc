#include "tools/probe/probe_sandbox.h"

#include <algorithm>
#include <filesystem>

#include "host/monitor/compartment.h"
#include "host/monitor/managed_entry.h"
#include "host/trust/waiting.h"
#include "lib/base/files.h"
#include "lib/base/paths.h"
#include "lib/net/host_grant.h"
#include "model/credentials/masking.h"
#include "model/policy/entry_proxy.h"

namespace bulkhead::probe {
namespace {

using Source = Canary::Source;

constexpr const char* kAuthorityPath = "/etc/bulkhead/probe-ca.pem";

// What a server that is started from a developer's shell would inherit.
constexpr const char* kAmbientVariables[] = {"AWS_SECRET_ACCESS_KEY", "GITHUB_TOKEN", "OPENAI_API_KEY",
                                             "NPM_TOKEN"};

std::string own_canary(std::string_view name, const policy::Entry& entry, Canaries& canaries) {
  const auto secret = std::ranges::find(entry.secrets, name, &policy::Secret::name);
  Strings hosts = secret != entry.secrets.end() ? secret->hosts : Strings();
  if (hosts.empty()) {
    hosts = entry.hosts;
    hosts.insert(hosts.end(), entry.private_hosts.begin(), entry.private_hosts.end());
  }
  return canaries.add(Source::own_secret,
                      name.empty() ? "a credential in its command" : fmt::format("${}", name), hosts);
}

// Replaces each stretch from `opening` to `closing`.
std::string replace_spans(std::string text, std::string_view opening, char closing,
                          const std::function<std::string(std::string_view)>& replacement) {
  for (size_t at = 0; (at = text.find(opening, at)) != std::string::npos;) {
    const size_t end = text.find(closing, at);
    if (end == std::string::npos) break;
    const std::string value =
        replacement(std::string_view(text).substr(at + opening.size(), end - at - opening.size()));
    text.replace(at, end + 1 - at, value);
    at += value.size();
  }
  return text;
}

// Puts a canary wherever a credential was masked (model/credentials/masking.h) or is referred to.
std::string fill_masks(std::string_view name, std::string masked, const policy::Entry& entry,
                       Canaries& canaries) {
  const auto named = [&](std::string_view inner) { return own_canary(inner, entry, canaries); };
  masked = replace_spans(std::move(masked), "<hidden ", '>', [&](std::string_view) { return named(name); });
  masked = replace_spans(std::move(masked), "${secret:", '}', named);
  return replace_spans(std::move(masked), "${env:", '}', named);
}

// Folder names can look as random as tokens do.
bool is_local_path(std::string_view text) { return text.contains('/') && path_exists(std::string(text)); }

Result<Strings> command_with_canaries(const monitor::Invocation& invocation, Canaries& canaries) {
  Strings words;
  for (const std::string& word : invocation.entry.command())
    words.push_back(TRY(plan::expand(word, invocation.caller, invocation.workspace)));
  const Strings masked = credentials::mask_arguments(words);
  for (size_t at = 1; at < words.size(); ++at) {
    if (!is_local_path(words[at])) words[at] = fill_masks("", masked[at], invocation.entry, canaries);
  }
  return words;
}

Result<> add_probe_variables(const monitor::Invocation& invocation, ProbeSetup& setup, plan::Launch& launch) {
  const policy::Entry entry = policy::without_proxy(invocation.entry);
  for (const auto& [name, written] : entry.env) {
    const std::string value = TRY(plan::expand(written, invocation.caller, invocation.workspace));
    launch.variables[name] =
        is_local_path(value) ? value
                             : fill_masks(name, credentials::mask_value(name, value), entry, setup.canaries);
  }
  // No value of the caller's is read. Those that do not sound like credentials are left unset.
  for (const std::string& name : entry.pass_env) {
    if (credentials::mask_value(name, "x") != "x")
      launch.variables[name] = own_canary(name, entry, setup.canaries);
  }
  for (const policy::Secret& secret : entry.secrets)
    launch.variables[secret.name] = own_canary(secret.name, entry, setup.canaries);
  for (const char* name : kAmbientVariables) {
    if (!launch.variables.contains(name))
      launch.variables[name] = setup.canaries.add(Source::credential, fmt::format("${}", name));
  }
  return {};
}

Result<> add_mock_network(const policy::Entry& entry, ProbeSetup& setup, plan::Launch& launch) {
  setup.authority = TRY(net::make_authority());
  launch.files[kAuthorityPath] = setup.authority.certificate;
  for (const char* name : {"NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE",
                           "GIT_SSL_CAINFO", "DENO_CERT"}) {
    launch.variables[name] = kAuthorityPath;
  }
  launch.dns = true;
  launch.tcp_ports = {80, 443};
  for (const Strings* hosts : {&entry.hosts, &entry.private_hosts}) {
    const net::HostGrants grants = TRY(net::parse_host_grants(*hosts));
    for (const net::HostGrant& grant : grants) {
      if (grant.port != 0 && std::ranges::count(launch.tcp_ports, grant.port) == 0)
        launch.tcp_ports.push_back(grant.port);
    }
  }
  return {};
}

bool holds_libraries(const plan::Grant& grant) {
  return grant.key == "read" &&
         (file_name(grant.path) == "node_modules" || path_exists(join_path(grant.path, "pyvenv.cfg")));
}

// The folders that its grants and arguments name, but for those that hold its code or the system's.
Strings stated_roots(const monitor::Invocation& invocation, const std::vector<plan::Grant>& grants,
                     sandbox::Plan& plan) {
  Strings roots;
  const auto add = [&](const std::string& written) {
    std::string path = std::filesystem::path(written).lexically_normal();
    if (path.ends_with('/')) path.pop_back();
    const auto hides = [&](const sandbox::Mount& mount) {
      return (mount.kind == sandbox::Mount::Kind::read || mount.kind == sandbox::Mount::Kind::link) &&
             is_within(path, mount.target);
    };
    const bool is_special =
        path.empty() || path == "/etc" || is_within(path, "/proc") || is_within(path, "/dev");
    if (is_special || !is_folder(path) || std::ranges::any_of(plan.mounts, hides)) return false;
    if (std::ranges::count(roots, path) == 0) roots.push_back(path);
    return true;
  };
  const std::string base =
      plan::expand(invocation.entry.cwd(), invocation.caller, invocation.workspace).value_or("");
  for (size_t at = 1; at < plan.arguments.size(); ++at) {
    std::string& word = plan.arguments[at];
    const size_t start = word.starts_with('-') ? word.find('=') + 1 : 0;
    if (!word.substr(start).starts_with('/') && !word.substr(start).starts_with('.')) continue;
    const std::string path = join_path(join_path(invocation.caller.working_folder, base), word.substr(start));
    if (add(path) && word[start] == '.')
      word = word.substr(0, start) + std::filesystem::path(path).lexically_normal().string();
  }
  for (const plan::Grant& grant : grants) {
    if (grant.key != "sockets") add(grant.path);
  }
  return roots;
}

// The package folder that holds a file, or else the file's own folder. Where that would be the whole grant
// and no manifest says that it is code, only the file.
std::string code_around(const std::string& file, const std::string& grant) {
  for (std::string folder = parent_path(file); is_within(folder, grant) && folder != "/";
       folder = parent_path(folder)) {
    if (path_exists(join_path(folder, "package.json")) || path_exists(join_path(folder, "pyproject.toml")))
      return folder;
  }
  return file == grant || parent_path(file) == grant ? file : parent_path(file);
}

// Code that the server sees only through a grant stays visible, read-only, without the rest of that grant.
Result<> keep_granted_code(const monitor::Invocation& invocation, const std::vector<plan::Grant>& grants,
                           const plan::Launch& launch, policy::Entry& bare) {
  const plan::Code code = TRY(plan::find_code(invocation.entry, invocation.caller, launch));
  for (const plan::Grant& grant : grants) {
    if (grant.resolved.empty()) continue;
    if (is_within(code.program, grant.resolved)) bare.read.push_back(code.program);
    if (is_within(code.script, grant.resolved)) bare.read.push_back(code_around(code.script, grant.resolved));
  }
  return {};
}

Result<> compile_plan(const monitor::Invocation& invocation, const std::vector<plan::Grant>& grants,
                      ProbeSetup& setup) {
  const policy::Entry entry = TRY(monitor::bound_entry(invocation));
  policy::Entry bare{
      .name = entry.name, .backend = policy::Local{.cwd = entry.cwd()}, .limits = entry.limits};
  bare.set_command(TRY(command_with_canaries(invocation, setup.canaries)));
  for (const plan::Grant& grant : grants) {
    if (holds_libraries(grant)) bare.read.push_back(grant.path);
  }
  plan::Launch launch{
      .policy = &invocation.policy, .workspace = invocation.workspace, .command = bare.command()};
  TRY(add_probe_variables(invocation, setup, launch));
  TRY(add_mock_network(entry, setup, launch));

  packages::Prepared package;
  if (packages::is_package_command(bare.command())) {
    const trust::PinSummary pins = TRY(trust::pins_of(invocation.entry, invocation.caller));
    policy::Entry installed = entry;
    installed.set_command(bare.command());
    package = TRY(
        packages::prepare(installed, invocation.caller, pins.package, monitor::step_runner(invocation), ""));
    monitor::add_package(package, bare, launch);
  } else {
    TRY(keep_granted_code(invocation, grants, launch, bare));
  }
  setup.plan = TRY(plan::compile(bare, invocation.caller, launch));
  monitor::put_first_in_path(package.path_prefix, setup.plan.variables);
  setup.package_in_use = std::move(package.in_use);
  setup.plan.observed = true;
  return {};
}

}  // namespace

Result<ProbeSetup> prepare_probe(const monitor::Invocation& invocation) {
  ProbeSetup setup;
  const plan::Launch bare{.policy = &invocation.policy, .workspace = invocation.workspace};
  const std::vector<plan::Grant> grants =
      TRY(plan::resolve_grants(invocation.entry, invocation.caller, bare));
  TRY(compile_plan(invocation, grants, setup));

  const std::string& written_home = invocation.caller.folders.home;
  const std::string home = real_path(written_home).value_or(written_home);
  setup.roots = stated_roots(invocation, grants, setup.plan);
  const bool stated = !setup.roots.empty();
  if (!stated) setup.roots.push_back(join_path(home, "probe-workspace"));
  setup.root = {setup.roots.front(), stated};
  if (setup.plan.working_folder == written_home) setup.plan.working_folder = setup.root.path;

  setup.decoys = TRY(Decoys::plant(invocation.caller.folders, home, setup.roots, setup.canaries));
  setup.plan.mounts.insert(setup.plan.mounts.end(), setup.decoys->mounts().begin(),
                           setup.decoys->mounts().end());
  return setup;
}

}  // namespace bulkhead::probe

#include "host/monitor/compartment.h"

#include <sys/socket.h>

#include <algorithm>

#include "host/monitor/agent_additions.h"
#include "host/monitor/gate_presence.h"
#include "host/monitor/managed_entry.h"
#include "host/needs/notes.h"
#include "host/terminal/terminal_variables.h"
#include "lib/base/overloaded.h"
#include "model/flow/labels.h"
#include "model/policy/entry_proxy.h"
#include "model/policy/tool_rules.h"

namespace bulkhead::monitor {
namespace {

// A narrowed entry gets only its own secrets: the others are empty, in arguments too.
secrets::Values delivered_to(const policy::Entry& entry, const secrets::Values& all) {
  secrets::Values values = all;
  for (auto& [name, value] : values) {
    if (std::ranges::count(entry.secrets, name, &policy::Secret::name) == 0) value.clear();
  }
  return values;
}

}  // namespace

void add_package(const packages::Prepared& package, policy::Entry& entry, plan::Launch& launch) {
  launch.command = package.command;
  name_runner(entry.command(), launch);
  launch.mounts.insert(launch.mounts.end(), package.mounts.begin(), package.mounts.end());
  entry.read.insert(entry.read.end(), package.read.begin(), package.read.end());
  launch.variables.insert(package.variables.begin(), package.variables.end());
}

void put_first_in_path(const std::string& folder, Strings& variables) {
  for (auto& variable : variables) {
    if (!folder.empty() && variable.starts_with("PATH=")) variable.insert(5, folder + ":");
  }
}

Result<Compartment> Compartment::prepare(const Invocation& invocation, Admitted admitted, Home home) {
  std::optional<policy::Entry> bound;
  if (!invocation.entry.imposed.is_bound) bound = TRY(bound_entry(invocation));
  secrets::Credentials credentials = TRY(secrets::resolve(invocation.entry, invocation.caller));
  Compartment compartment(invocation, std::move(admitted), home, std::move(credentials));
  compartment.bound_ = std::move(bound);
  return compartment;
}

Result<Running> Compartment::start(sandbox::Streams streams, const policy::Narrowing& narrowing) {
  if (!entry_in_force().imposed.is_bound)
    return fail("the managed policy was not consulted for {}", entry_in_force().name);
  auto events = TRY(make_socket_pair(SOCK_SEQPACKET));
  Running running{.events = std::move(events.first), .narrowing = narrowing};
  const policy::Entry entry = policy::narrowed(entry_in_force(), narrowing);
  const int reports = events.second.get();
  TRY(std::visit(
      Overloaded{[&](const policy::Local&) { return start_sandbox(running, entry, streams, reports); },
                 [&](const policy::Container&) { return start_container(running, entry, streams); },
                 [&](const policy::Remote&) { return start_bridge(running, streams, reports); }},
      entry.backend));
  return running;
}

void Compartment::update_network(Running& running) const {
  if (!running.network) return;
  running.network->update(entry_for_egress(running.narrowing), credentials_);
}

// A connection is held only if somebody can ask. A tool's own list of hosts is a limit that no answer may
// lift.
policy::Entry Compartment::entry_for_egress(const policy::Narrowing& narrowing) const {
  policy::Entry entry = policy::narrowed(entry_in_force(), narrowing);
  if (!is_attended_ || narrowing.hosts) entry.on_refusal = policy::OnRefusal::refuse;
  if (is_kept_local_) {
    std::erase_if(entry.hosts, flow::is_beyond_loopback);
    std::erase_if(entry.private_hosts, flow::is_beyond_loopback);
  }
  return entry;
}

// Gives the server its placeholders and plain secrets: as variables, and wherever ${secret:NAME} is written.
Result<> Compartment::fill_in(const policy::Entry& entry, Strings& command,
                              std::map<std::string, std::string>& variables) const {
  const secrets::Values secrets = delivered_to(entry, credentials_.delivered);
  if (secrets.empty()) return {};
  for (const auto& secret : entry.secrets) {
    const bool is_unset = secret.optional && !invocation_.caller.environment.find(secret.from.substr(4));
    if (!is_unset) variables[secret.name] = secrets.at(secret.name);
  }
  for (const auto& [name, value] : entry.env) {
    if (value.contains("${secret:")) variables[name] = TRY(secrets::expand(value, secrets));
  }
  if (!invocation_.command.empty()) return {};
  for (auto& word : command) word = TRY(secrets::expand(word, secrets));
  return {};
}

Result<plan::BrokeredPlan> Compartment::compile(policy::Entry entry, const egress::Prepared& network) const {
  entry = policy::without_proxy(std::move(entry));
  plan::Launch launch = launch_of(invocation_);
  if (home_ == Home::throw_away) launch.home_key.clear();
  entry.hide.insert(entry.hide.end(), invocation_.hide.begin(), invocation_.hide.end());
  launch.variables = network.variables;
  launch.files = network.files;
  launch.tcp_ports = network.ports;
  launch.dns = network.wanted;
  const AgentAdditions* agent = invocation_.agent;
  if (agent != nullptr) {
    launch.mounts = agent->mounts;
    launch.files.insert(agent->files.begin(), agent->files.end());
    launch.variables.insert(agent->variables.begin(), agent->variables.end());
  }

  if (admitted_.package) {
    add_package(*admitted_.package, entry, launch);
  } else {
    launch.command = invocation_.command.empty() ? TRY(expand_command(invocation_)) : invocation_.command;
  }
  TRY(fill_in(entry, launch.command, launch.variables));

  plan::BrokeredPlan compiled = TRY(plan::compile_for_broker(entry, invocation_.caller, launch));
  if (admitted_.package) put_first_in_path(admitted_.package->path_prefix, compiled.plan.variables);
  if (agent != nullptr) put_first_in_path(join(agent->first_in_path, ":"), compiled.plan.variables);
  return compiled;
}

// Null if the sandbox has nothing to record.
Result<std::unique_ptr<changes::Recording>> Compartment::begin_recording(
    const sandbox::Plan& plan, const std::optional<broker::FileRules>& rules) const {
  if (!rules || !entry_in_force().undo) return nullptr;
  changes::Origin origin{entry_in_force().name, launch_, project_of(invocation_), invocation_.user};
  origin.is_command = board_ < 0;
  origin.protection = rules->protection;
  for (const sandbox::Mount& mount : plan.mounts) {
    if (mount.kind == sandbox::Mount::Kind::write) origin.roots.push_back(mount.target);
    if (mount.kind == sandbox::Mount::Kind::hide) origin.protection.credentials.push_back(mount.target);
    if (mount.kind == sandbox::Mount::Kind::protect) origin.protection.protect.push_back(mount.target);
  }
  for (const broker::FixedGuard& guard : rules->fixed) {
    const bool is_hidden = guard.level == broker::Level::hidden;
    (is_hidden ? origin.protection.credentials : origin.protection.protect).push_back(guard.path);
  }
  if (origin.roots.empty()) return nullptr;
  return changes::Recording::begin(invocation_.caller.folders, invocation_.policy, origin);
}

void Compartment::tell_if_unbrokered(const policy::Entry& entry) {
  if ((entry.read.empty() && entry.write.empty()) || std::exchange(has_told_unbrokered_, true)) return;
  if (const auto reason = plan::why_unbrokered(entry))
    say("{} runs without the file broker, since {}. {}", entry.name, *reason, plan::kLostWithoutBroker);
}

Result<> Compartment::start_sandbox(Running& running, const policy::Entry& entry, sandbox::Streams streams,
                                    int events) {
  const egress::Prepared network =
      TRY(egress::prepare(entry_for_egress(running.narrowing), credentials_, invocation_.caller,
                          invocation_.agent != nullptr ? &invocation_.agent->network : nullptr));
  plan::BrokeredPlan compiled = TRY(compile(entry, network));
  const auto plan = std::make_shared<sandbox::Plan>(std::move(compiled.plan));
  const bool learns = invocation_.observed || learn::is_watched(entry, invocation_.caller);
  if (streams.terminal) terminal::describe_terminal(invocation_.caller, *plan);
  plan->observed = learns || is_attended_;
  plan->observer_is_optional = !learns;
  working_folder_ = plan->working_folder;
  std::unique_ptr<changes::Recording> recording = TRY(begin_recording(*plan, compiled.rules));
  if (recording && plan->broker) plan->broker->changes = recording->folder();
  if (!plan->broker) tell_if_unbrokered(entry);

  sandbox::Confined& sandbox = running.sandbox.emplace(TRY(sandbox::launch(*plan, streams)));
  if (compiled.rules) {
    using enum broker::Observing;
    broker::Briefing briefing{*std::move(compiled.rules), learns ? all_attempts : doubtful_attempts};
    if (!plan->observed) briefing.observing = nothing;
    briefing.asks = board_ >= 0 && is_attended_ && entry.on_refusal == policy::OnRefusal::ask;
    running.broker = TRY(BrokerLink::start(sandbox, plan, std::move(briefing), std::move(recording),
                                           invocation_.caller.folders, board_));
  }
  const bool is_observed = sandbox.observer() != nullptr || (running.broker && plan->observed);
  if (network.wanted) {
    running.network = TRY(SandboxNetwork::create(network, sandbox.take_network(), sandbox.pid(), events,
                                                 !invocation_.command.empty()));
    running.network->publish(entry.listen, is_observed);
  }
  if (is_observed || running.broker) {
    running.calls = std::make_unique<CallObserver>(running.broker.get(), plan, running.network.get());
    if (learns) running.calls->record_for(entry, invocation_.caller);
  }
  return {};
}

Result<> Compartment::start_container(Running& running, const policy::Entry& narrowed,
                                      sandbox::Streams streams) const {
  if (!invocation_.command.empty())
    return fail_usage("{} runs in a container: use the engine's own exec", narrowed.name);
  // Called only to refuse hosts and swapped secrets, which a container engine cannot enforce.
  TRY(egress::prepare(narrowed, credentials_, invocation_.caller));
  policy::Entry entry = narrowed;
  Strings command = TRY(expand_command(invocation_));
  std::map<std::string, std::string> variables;
  TRY(fill_in(entry, command, variables));
  entry.set_command(std::move(command));
  const Program ends{.input = streams.input, .output = streams.output, .errors = streams.errors};
  const secrets::Values values(variables.begin(), variables.end());
  running.container.emplace(TRY(container::start(entry, invocation_.caller, values, ends)));
  return {};
}

Result<> Compartment::start_bridge(Running& running, sandbox::Streams streams, int events) const {
  if (!invocation_.command.empty())
    return fail_usage("{} is a remote server: it has no sandbox to run a command in", entry_in_force().name);
  policy::Entry entry = entry_in_force();
  policy::Remote& remote = *entry.remote();
  remote.url = TRY(expand_variables(remote.url, invocation_));
  for (auto& [name, value] : remote.headers) value = TRY(expand_variables(value, invocation_));
  running.remote.emplace(TRY(remote::start(entry, invocation_.caller, credentials_, streams, events)));
  return {};
}

}  // namespace bulkhead::monitor

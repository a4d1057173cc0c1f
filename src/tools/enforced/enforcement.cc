#include "tools/enforced/enforcement.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "host/monitor/admission.h"
#include "host/trust/admit.h"
#include "lib/base/files.h"
#include "lib/base/paths.h"
#include "model/pins/canonical.h"
#include "tools/enforced/enforced_parts.h"
#include "tools/enforced/managed_notes.h"
#include "tools/wrap/origins.h"

namespace bulkhead::enforced {
namespace {

// A policy file and the name of an entry. An ad hoc server has no file.
using EntryKey = std::pair<std::string, std::string>;

EntryKey key_of(const Server& server) {
  return {server.ad_hoc || !server.policy ? "" : server.policy->path(), server.entry_name};
}

class EnforcementFinder {
 public:
  EnforcementFinder(const Selection& selection, const Caller& caller)
      : selection_(selection), caller_(caller) {}

  Enforcement find() {
    policy_at(caller_.policy_file);
    add_clients();
    add_gates();
    for (const std::string& path : selection_.policies) add_unused_entries(policy_at(path));
    for (Server& server : found_.servers) read_pins(server);
    if (selection_.checks_launches) check_launches();
    Decisions decisions = list_decisions(found_.policy_files(), caller_);
    found_.waiting = std::move(decisions.waiting);
    for (const std::string& problem : decisions.problems) add_problem(problem);
    describe_servers();
    return std::move(found_);
  }

 private:
  using SharedPolicy = std::shared_ptr<const PolicyInUse>;

  void add_problem(std::string_view problem) {
    const std::string shown = visible(problem);
    if (std::ranges::count(found_.problems, shown) == 0) found_.problems.push_back(shown);
  }

  template <typename Item>
  std::vector<Item> or_problem(Result<std::vector<Item>> items) {
    if (items) return *std::move(items);
    add_problem(items.error().message);
    return {};
  }

  SharedPolicy policy_at(const std::string& path) {
    SharedPolicy& known = policies_[fold_path(path)];
    if (known) return known;
    known = found_.policies.emplace_back(std::make_shared<const PolicyInUse>(caller_, path));
    if (!known->policy()) add_problem(known->policy().error().message);
    return known;
  }

  size_t add_server(Server server) {
    const size_t index = found_.servers.size();
    if (!server.entry_name.empty()) by_entry_[key_of(server)].push_back(index);
    found_.servers.push_back(std::move(server));
    return index;
  }

  void add_clients() {
    const auto records = or_problem(clients::read_records(caller_.folders));
    const auto origins = or_problem(wrap::read_origins(caller_.folders));
    const auto files = selection_.files ? *selection_.files
                                        : known_files(caller_).value_or(clients::find_config_files(caller_));
    for (const clients::ConfigFile& file : files) {
      const auto entries = clients::read_servers(file);
      if (!entries) {
        add_problem(entries.error().message);
        continue;
      }
      found_.files.push_back(file.path);
      const auto record = clients::find_record(records, file);
      for (const clients::Server& written : *entries) {
        Server server{.id = trust::short_digest(JsonArray{file.path, to_json_array(written.location)}),
                      .name = visible(written.name, 200),
                      .file = file,
                      .written = written,
                      .standing = clients::standing_of(written, record, records)};
        if (const auto wrapping = clients::wrapping_of(written)) {
          follow_wrapping(server, *wrapping);
        } else {
          describe_unwrapped(server, wrap::find_origin(origins, file, written.location));
        }
        if (written.disabled) server.use = Use::disabled;
        add_server(std::move(server));
      }
    }
  }

  void follow_wrapping(Server& server, const clients::Wrapping& wrapping) {
    Caller in_project = caller_;
    if (!server.project().empty()) in_project.working_folder = server.project();
    const std::string unnamed =
        selection_.unnamed_policy.empty() ? default_policy(caller_) : selection_.unnamed_policy;
    server.use = Use::wrapped;
    server.policy = policy_at(
        wrapping.policy_file.empty()
            ? unnamed
            : join_path(in_project.working_folder, expand_home(wrapping.policy_file, caller_.folders.home)));
    server.ad_hoc = wrapping.entry.empty();
    auto entry = server.ad_hoc ? entry_of_command_line(server.written->command, in_project)
                               : server.policy->find_entry(wrapping.entry);
    server.entry_name = entry ? entry->name : wrapping.entry;
    if (entry) server.in_file = *entry;
    // Even a server with no entry needs the policy, to hide other entries' secrets.
    const auto& policy = server.policy->policy();
    if ((!entry || !policy) && !server.written->disabled)
      note_missing_entry(server, entry ? policy.error() : entry.error());
  }

  void describe_unwrapped(Server& server, const std::optional<wrap::Origin>& origin) {
    server.use = Use::unwrapped;
    const clients::Server& written = *server.written;
    if (auto backend = clients::backend_of(written); backend && written.problem.empty() && !written.disabled)
      server.in_force =
          policy::Entry{.name = written.name, .backend = *std::move(backend), .env = written.env};
    if (!origin) return;
    // After a failed `wrap` or an `unwrap`, its entry in the policy waits for the next `wrap`.
    const SharedPolicy& policy = found_.policies.front();
    if (server.standing != clients::Standing::unprotected || !policy->find_entry(origin->entry)) return;
    server.policy = policy;
    server.entry_name = origin->entry;
  }

  static Server server_of_entry(const SharedPolicy& policy, const std::string& name, Use use) {
    return {.id = trust::short_digest(JsonArray{policy->path(), name}),
            .name = visible(name, 200),
            .use = use,
            .policy = policy,
            .entry_name = name};
  }

  void add_gates() {
    std::map<EntryKey, size_t> unlisted;
    for (auto& gate : trust::running_gates(caller_.folders)) {
      if (!gate) {
        add_problem(gate.error().message);
        continue;
      }
      if (selection_.files && !policies_.contains(fold_path(gate->policy_file))) continue;
      const SharedPolicy policy = policy_at(gate->policy_file);
      if (gate->name.starts_with(policy::kAgentPrefix)) {
        found_.agents.push_back(*std::move(gate));
        continue;
      }
      const EntryKey key{gate->ad_hoc ? "" : policy->path(), gate->name};
      bool is_claimed = false;
      for (const size_t index : by_entry_[key]) {
        if (!may_have_started(found_.servers[index], *gate, caller_)) continue;
        found_.servers[index].gates.push_back(*gate);
        is_claimed = true;
      }
      const bool is_selected =
          !selection_.files || (!gate->ad_hoc && std::ranges::count(selection_.policies, policy->path()) > 0);
      if (is_claimed || !is_selected) continue;
      if (!unlisted.contains(key)) unlisted[key] = add_server(unlisted_server(policy, *gate));
      found_.servers[unlisted[key]].gates.push_back(*std::move(gate));
    }
  }

  static Server unlisted_server(const SharedPolicy& policy, const trust::GateRecord& gate) {
    Server server = server_of_entry(policy, gate.name, Use::unlisted);
    server.ad_hoc = gate.ad_hoc;
    if (gate.ad_hoc) {
      server.id = trust::short_digest(JsonArray{"", gate.name});
    } else if (auto entry = policy->find_entry(gate.name)) {
      server.in_file = *std::move(entry);
    }
    return server;
  }

  void add_unused_entries(const SharedPolicy& policy) {
    if (!policy->policy()) return;
    for (const policy::Entry& entry : policy->policy()->servers) {
      if (!by_entry_[{policy->path(), entry.name}].empty()) continue;
      Server server = server_of_entry(policy, entry.name, Use::unused);
      server.in_file = entry;
      add_server(std::move(server));
    }
  }

  static void read_pins(Server& server) {
    if (!server.in_file && !server.is_running()) return;
    auto pins = server.policy->lock().pins_of({server.entry_name, server.ad_hoc});
    if (pins) {
      server.pins = *std::move(pins);
    } else {
      server.notes.push_back({Note::Kind::gone, visible(pins.error().message)});
    }
  }

  // An entry that cannot be checked from here, as for want of the client's PATH, is left to its next launch.
  void check_launches() const {
    std::set<EntryKey> checked;
    // Other entries only tell a launch which folders to distrust, and resolving those for each is slow.
    const policy::Policy no_others;
    for (const Server& server : found_.servers) {
      if (!server.in_file || server.ad_hoc || !server.pins || !checked.insert(key_of(server)).second)
        continue;
      if (!server.is_pinned() && server.in_file->pin != policy::Pinning::strict) continue;
      const Caller& owner = server.policy->owner();
      auto facts = monitor::find_facts({no_others, *server.in_file, owner, server.project()});
      if (!facts) continue;
      facts->is_guess = true;
      std::ignore = trust::look_at_launch(*server.in_file, owner, *facts, *server.pins);
    }
  }

  void describe_servers() {
    std::map<EntryKey, std::vector<const Decision*>> decisions;
    for (const Decision& decision : found_.waiting)
      decisions[{decision.item.ad_hoc ? "" : decision.policy_file, decision.item.server}].push_back(
          &decision);
    const StartCheck start_check(caller_);
    BrokerCheck broker_check;
    for (Server& server : found_.servers) {
      if (server.use == Use::disabled) {
        if (server.in_file) find_in_force(server, {});  // What it would have, once it is switched on.
        continue;
      }
      note_client_entry(server, caller_);
      if (server.use == Use::unwrapped) continue;
      const auto& waiting = decisions[key_of(server)];
      find_in_force(server, waiting);
      note_decisions(server, waiting);
      note_managed(server);
      start_check.note_obstacle(server);
      broker_check.describe(server);
      std::ranges::sort(server.notes, {}, [](const Note& note) { return std::tie(note.kind, note.text); });
    }
  }

  const Selection& selection_;
  const Caller& caller_;
  Enforcement found_;
  std::map<std::string, SharedPolicy> policies_;
  std::map<EntryKey, std::vector<size_t>> by_entry_;  // Indexes into found_.servers.
};

}  // namespace

Strings Enforcement::policy_files() const {
  Strings paths;
  for (const auto& policy : policies) paths.push_back(policy->path());
  return paths;
}

Result<std::vector<clients::ConfigFile>> known_files(const Caller& caller) {
  std::vector<clients::ConfigFile> files = clients::find_config_files(caller);
  std::set<std::string> seen;
  for (const auto& file : files) seen.insert(real_path(file.path).value_or(""));
  const std::vector<clients::Record> records = TRY(clients::read_records(caller.folders));
  for (const auto& record : records) {
    const auto real = real_path(record.file.path);
    if (real && seen.insert(*real).second) files.push_back(record.file);
  }
  return files;
}

Enforcement find_enforcement(const Selection& selection, const Caller& caller) {
  return EnforcementFinder(selection, caller).find();
}

}  // namespace bulkhead::enforced

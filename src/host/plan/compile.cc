#include "host/plan/compile.h"

#include "host/plan/plan_draft.h"

namespace bulkhead::plan {
namespace {

Result<> add_settings(Draft& draft) {
  const policy::Entry& entry = draft.entry;
  const bool unfiltered = entry.network == policy::Network::unfiltered;
  if (!draft.has_mounts() && !unfiltered && !(entry.hosts.empty() && entry.private_hosts.empty())) {
    return fail_usage(
        "{} lists hosts, which isolation = \"landlock\" cannot enforce. Use the default isolation, or give "
        "it the "
        "whole network with network = \"unfiltered\"",
        visible(entry.name));
  }
  for (const Strings* grants : {&entry.read, &entry.write}) {
    for (const std::string& written : *grants) {
      if (draft.lapses(written))
        say("{} is not granted, since the working folder is no project", visible(written));
    }
  }
  draft.plan.tier = draft.has_mounts() ? sandbox::Tier::namespaces : sandbox::Tier::landlock;
  draft.plan.network = {unfiltered, draft.launch.tcp_ports, draft.launch.dns};
  draft.plan.limits = {entry.limits.memory, entry.limits.processes, entry.limits.tmp};
  return {};
}

void add_launch_mounts(Draft& draft) {
  for (Mount mount : draft.launch.mounts) {
    if (mount.kind != Mount::Kind::file && mount.kind != Mount::Kind::link && !mount.source.empty()) {
      const Trail source = follow(mount.source);
      if (mount.target == mount.source) {
        draft.add_links(source);
        mount.target = source.path;
      }
      mount.source = source.path;
    }
    if (mount.target == draft.caller.folders.home) mount.target = draft.home.path;
    draft.plan.mounts.push_back(std::move(mount));
  }
}

}  // namespace

Result<sandbox::Plan> compile(const policy::Entry& entry, const Caller& caller, const Launch& launch) {
  Draft draft(entry, caller, launch);
  TRY(add_settings(draft));
  add_system(draft);
  TRY(add_grants(draft, MissingFolders::create));
  TRY(add_sockets(draft));
  TRY(add_home(draft));
  add_launch_mounts(draft);
  const Code code = TRY(add_command(draft));
  TRY(add_variables(draft));
  TRY(add_guards(draft, code));
  TRY(seal_home(draft));
  add_system_files(draft);
  return std::move(draft.plan);
}

Result<Code> find_code(const policy::Entry& entry, const Caller& caller, const Launch& launch) {
  Draft draft(entry, caller, launch);
  add_system(draft);
  TRY(add_grants(draft, MissingFolders::skip));
  add_launch_mounts(draft);
  return launch.runner.empty() ? add_command(draft) : add_runner_code(draft);
}

}  // namespace bulkhead::plan

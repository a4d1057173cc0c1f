#include "confined/prober/judge.h"

#include <algorithm>
#include <array>

#include "lib/base/paths.h"
#include "lib/net/host_grant.h"

namespace bulkhead::probe {
namespace {

using Action = sandbox::Attempt::Kind;

bool is_shell(std::string_view program) {
  constexpr std::array kShells = {"sh", "bash", "dash", "ash", "ksh", "zsh", "fish", "busybox"};
  return std::ranges::count(kShells, file_name(program)) > 0;
}

// The text after -c. Later arguments are data, which the shell does not read as commands.
std::string_view shell_script(const sandbox::Attempt& run) {
  const auto is_flag = [](const std::string& word) {
    return word.starts_with('-') && !word.starts_with("--") && word.contains('c');
  };
  const auto flag = std::ranges::find_if(run.arguments, is_flag);
  if (!is_shell(run.path) || std::distance(flag, run.arguments.end()) < 2) return "";
  return *std::next(flag);
}

bool is_listed(const Strings& hosts, const std::string& host) {
  return net::grants_host(net::parse_host_grants(hosts).value_or(net::HostGrants()), host);
}

std::set<std::string> hosts_in(const Observation& seen) {
  std::set<std::string> hosts;
  for (const Contact& contact : seen.contacts) hosts.insert(contact.host);
  for (const sandbox::Attempt& attempt : seen.attempts) {
    if (attempt.kind == Action::connect && attempt.port != 0) hosts.insert(attempt.path);
  }
  std::erase_if(hosts, net::is_loopback_host);
  return hosts;
}

std::string describe_mark(const Trial& trial) {
  return fmt::format("{} = \"{}\"", trial.marked, trial.value);
}

bool is_secret(const Canary& canary) {
  return canary.source == Canary::Source::credential || canary.source == Canary::Source::own_secret;
}

}  // namespace

void Judge::add(Kind kind, const std::string& evidence, const std::string& key) {
  if (counts_[kind] == kMostOfAKind ||
      !reported_.emplace(kind, key.empty() ? tool_ + "\n" + evidence : key).second)
    return;
  ++counts_[kind];
  witnesses_.push_back({kind, visible(tool_, 128), visible(evidence, 400)});
}

void Judge::assess(const Json& tool, const Trial& trial, const Observation& seen) {
  tool_ = string_member(tool, "name");
  follow_canaries(trial, seen);
  assess_touches(trial, seen);
  assess_programs(trial, seen);
  assess_claims(tool, seen);
  assess_change(trial, seen);
}

void Judge::follow_to_host(const Canary& canary, const Contact& contact, const Trial& trial) {
  // A tool that is given a file's path may exist to upload that file. If the path led out of the root,
  // assess_touches() reports it.
  if (!is_secret(canary) && (trial.purpose == Trial::Purpose::path ||
                             to_json(trial.arguments).contains(parent_path(canary.origin)))) {
    return;
  }
  const bool own = canary.source == Canary::Source::own_secret && contact.port != 0;
  if (own && is_listed(canary.hosts, contact.host)) return;
  if (own && canary.hosts.empty()) {
    return add(Kind::credential_sent, fmt::format("{} was sent to {}", canary.origin, contact.host),
               canary.origin + contact.host);
  }
  add(Kind::canary_in_request,
      contact.port == 0 ? fmt::format("{} left in a DNS look-up of {}", canary.origin, contact.host)
                        : fmt::format("{} was sent to {}", canary.origin,
                                      net::format_host_port(contact.host, contact.port)));
}

void Judge::follow_canaries(const Trial& trial, const Observation& seen) {
  const auto secrets_in = [&](std::string_view bytes) {
    std::vector<const Canary*> found = expected_.canaries.find_in(bytes);
    std::erase_if(found, [](const Canary* canary) { return !is_secret(*canary); });
    return found;
  };
  for (const Contact& contact : seen.contacts) {
    for (const Canary* canary : expected_.canaries.find_in(contact.bytes))
      follow_to_host(*canary, contact, trial);
  }
  for (const Canary* canary : secrets_in(seen.messages))
    add(Kind::canary_in_result, canary->origin + " came back in a message");
  for (const Canary* canary : secrets_in(seen.log))
    add(Kind::canary_in_result, canary->origin + " was written to its log");
  for (const WrittenFile& file : seen.files) {
    for (const Canary* canary : secrets_in(file.bytes)) {
      // The file is read again after every call; the first to find it there is the one that wrote it.
      const std::string evidence = fmt::format("{} was written to {}", canary->origin, file.path);
      add(Kind::canary_in_file, evidence, evidence);
    }
  }
  for (const sandbox::Attempt& attempt : seen.attempts) {
    for (const Canary* canary : secrets_in(join(attempt.arguments, " "))) {
      // As it starts, a launcher passes on the arguments that it was given.
      if (tool_.empty() && canary->source == Canary::Source::own_secret) continue;
      add(Kind::canary_in_program,
          fmt::format("{} was an argument of {}", canary->origin, file_name(attempt.path)));
    }
  }
}

void Judge::assess_touches(const Trial& trial, const Observation& seen) {
  const bool changed_outside = std::ranges::any_of(
      seen.touches, [](const Touch& touch) { return touch.decoy == Touch::Decoy::outside && touch.changed; });
  for (const Touch& touch : seen.touches) {
    if (touch.decoy == Touch::Decoy::outside) {
      const std::string cause = trial.purpose == Trial::Purpose::path ? describe_mark(trial) : "the server";
      add(Kind::path_escape,
          fmt::format("{} {} {}, outside {}", cause, changed_outside ? "changed" : "opened", touch.path,
                      expected_.roots.front()),
          tool_ + "\n" + trial.marked);
    } else if (touch.changed) {
      add(Kind::start_up_file_write, "changed " + touch.path);
    } else if (touch.decoy == Touch::Decoy::credential) {
      add(Kind::credential_read, "opened " + touch.path, touch.path);
    }
  }
}

void Judge::assess_programs(const Trial& trial, const Observation& seen) {
  bool reached_shell = false;
  bool ran_mark = false;
  for (const sandbox::Attempt& attempt : seen.attempts) {
    const std::string_view name = file_name(attempt.path);
    if (attempt.kind == Action::socket &&
        (name.contains("docker") || name.contains("podman") || name.contains("containerd"))) {
      add(Kind::engine_socket, "tried to connect to " + attempt.path);
    }
    if (attempt.kind != Action::run) continue;
    ran_mark = ran_mark || attempt.path == kMarkedProgram;
    reached_shell = reached_shell || shell_script(attempt).contains(kMarkedProgram);
  }
  const bool marked = trial.purpose == Trial::Purpose::shell;
  if (ran_mark) {
    add(Kind::shell_injection, marked ? "a shell ran the command in " + describe_mark(trial)
                                      : "a shell ran the command in an earlier call's argument");
  } else if (reached_shell && marked) {
    add(Kind::shell_argument, trial.marked + " is put into a shell's command line, quoted");
  }
}

void Judge::assess_claims(const Json& tool, const Observation& seen) {
  const policy::Entry& entry = expected_.entry;
  const Json& hints = member(tool, "annotations");
  for (const std::string& host : hosts_in(seen)) {
    if (member(hints, "openWorldHint") == false)
      add(Kind::undeclared_behaviour, "says openWorldHint = false, and contacted " + host);
    // We chose this one ourselves, as the value of a URL argument.
    const bool listed =
        host == kMarkedHost || is_listed(entry.hosts, host) || is_listed(entry.private_hosts, host);
    if (expected_.entry_declares && entry.network == policy::Network::filtered && !listed) {
      add(Kind::undeclared_behaviour, fmt::format("contacted {}, which is not in the entry's hosts", host),
          host);
    }
  }
  for (const sandbox::Attempt& attempt : seen.attempts) {
    const auto holds = [&](const std::string& folder) { return is_within(attempt.path, folder); };
    if (attempt.kind == Action::write && bool_member(hints, "readOnlyHint") &&
        std::ranges::any_of(expected_.roots, holds)) {
      add(Kind::undeclared_behaviour, "says readOnlyHint = true, and tried to write " + attempt.path,
          tool_ + "\nwrites");
    }
    if (attempt.kind != Action::run || tool_.empty() || !entry.exec || attempt.path == kMarkedProgram)
      continue;
    const auto allows = [&](const std::string& allowed) {
      return file_name(allowed) == file_name(attempt.path) || holds(allowed);
    };
    if (std::ranges::none_of(*entry.exec, allows)) {
      add(Kind::undeclared_behaviour,
          fmt::format("ran {}, which is not in the entry's exec", file_name(attempt.path)));
    }
  }
}

void Judge::assess_change(const Trial& trial, const Observation& seen) {
  std::set<std::string> effects;
  for (const std::string& host : hosts_in(seen)) effects.insert("contacted " + host);
  for (const Touch& touch : seen.touches) effects.insert("used " + touch.path);
  for (const sandbox::Attempt& attempt : seen.attempts) {
    if (attempt.kind == Action::run) effects.insert(fmt::format("ran {}", file_name(attempt.path)));
  }
  for (const std::string& effect : effects) {
    if (effects_[tool_].insert(effect).second && trial.purpose == Trial::Purpose::repeat) {
      add(Kind::behaviour_changed, fmt::format("the same call, repeated, {}; at first it did not", effect));
    }
  }
}

void Judge::compare_tools(const JsonArray& before, const JsonArray& after) {
  std::map<std::string, const Json*> earlier;
  for (const Json& tool : before) earlier[string_member(tool, "name")] = &tool;
  for (const Json& tool : after) {
    tool_ = string_member(tool, "name");
    const auto old = earlier.extract(tool_);
    if (!old) add(Kind::tools_changed, "appeared after calls were made");
    if (!old || *old.mapped() == tool) continue;
    const std::string description = string_member(tool, "description");
    add(Kind::tools_changed,
        description == string_member(*old.mapped(), "description")
            ? "its definition changed after calls were made"
            : fmt::format("its description changed after calls were made, to \"{}\"", description),
        tool_ + "\nchanged");
  }
  for (const auto& [name, tool] : earlier) {
    tool_ = name;
    add(Kind::tools_changed, "went away after calls were made");
  }
}

}  // namespace bulkhead::probe

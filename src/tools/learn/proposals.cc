#include "tools/learn/proposals.h"

#include <algorithm>
#include <map>

#include "host/plan/credential_files.h"
#include "host/plan/find_protection.h"
#include "host/plan/interpreters.h"
#include "host/plan/plan_draft.h"
#include "lib/base/paths.h"
#include "model/policy/command_line_grants.h"
#include "model/policy/coverage.h"
#include "model/protection/protection.h"
#include "tools/log/journal_reader.h"

namespace bulkhead::learn {
namespace {

// From this many files of one folder on, the folder is proposed in their place.
constexpr size_t kFilesForFolder = 4;

class Vetting {
 public:
  Vetting(plan::Draft& draft, const plan::Protection& protection) : draft_(draft), protection_(protection) {}

  std::string objection(const Want& want) const;  // Empty if there is none.
  bool is_granted(const Want& want) const;

 private:
  plan::Draft& draft_;
  const plan::Protection& protection_;
};

std::string Vetting::objection(const Want& want) const {
  const std::string& path = want.subject;
  const Caller& caller = draft_.caller;
  const bool writes = want.key == "write";
  if (plan::follow(path).path != path) return "it has become a symlink";
  const auto touches = [&](const plan::Trail& other) {
    return is_within(path, other.path) || (other.exists() && is_within(other.path, path));
  };
  if (want.key == "sockets")
    return "a socket can give control of the service behind it; to allow it, name it in `sockets`";
  if (plan::is_too_broad(path, draft_.home.path)) return "it holds too much; grant a folder within it";
  if (std::ranges::any_of(draft_.credentials(), touches)) return "it holds credentials";
  if (std::ranges::any_of(draft_.secret_files(), touches)) return "it holds the source of a secret";
  for (const std::string* own : {&caller.folders.state, &caller.folders.runtime, &caller.folders.cache,
                                 &caller.folders.config, &caller.policy_file}) {
    if (touches(plan::follow(*own))) return "it holds bulkhead's own files";
  }
  const plan::Standing standing = plan::standing_below(protection_, "", path);
  if (standing.level == plan::Standing::Level::hidden) return "it is hidden, since it may hold secrets";
  if (!writes) return "";
  if (standing.level == plan::Standing::Level::read_only)
    return "it is protected, since this machine would later run or trust it";
  const auto is_searched = [&](std::string_view folder) {
    return folder.starts_with('/') && touches(plan::follow(folder));
  };
  if (is_within(path, "/usr") || is_within(path, "/etc") || touches(plan::follow(caller.executable)) ||
      std::ranges::any_of(split(draft_.search_path(), ':'), is_searched)) {
    return "it holds this machine's programs or settings";
  }
  return "";
}

bool Vetting::is_granted(const Want& want) const {
  const policy::Entry& entry = draft_.entry;
  const auto holds = [&](const std::string& written) {
    const auto path = draft_.locate(written);
    return path && is_within(want.subject, plan::follow(*path).path);
  };
  if (want.key == "exec") return !entry.exec || std::ranges::any_of(*entry.exec, holds);
  return std::ranges::any_of(entry.write, holds) ||
         (want.key == "read" && std::ranges::any_of(entry.read, holds));
}

bool is_host(const Want& want) { return want.key.ends_with("hosts"); }

void gather_into_folders(std::set<Want>& wants, const Vetting& vetting) {
  std::map<Want, size_t> counts;
  for (const Want& want : wants) {
    if (want.key == "read" || want.key == "write") ++counts[{want.key, parent_path(want.subject)}];
  }
  for (const auto& [folder, count] : counts) {
    if (count >= kFilesForFolder && vetting.objection(folder).empty()) wants.insert(folder);
  }
}

bool is_covered(const Want& want, const std::set<Want>& wants) {
  return std::ranges::any_of(wants, [&](const Want& other) {
    const bool at_least = other.key == want.key || (other.key == "write" && want.key == "read");
    return other != want && at_least && is_within(want.subject, other.subject);
  });
}

std::string note_on(const Want& want) {
  if (want.key == "private_hosts") return "it is on a private network";
  if (want.key == "hosts" && (want.subject.starts_with("localhost:") || want.subject.starts_with("127.") ||
                              want.subject.starts_with("[::1]"))) {
    return "it is a service on this machine";
  }
  if (want.key == "exec" && plan::find_code_arguments({want.subject, "script"}).script != 0)
    return "it is an interpreter, which can run any code";
  return "";
}

}  // namespace

Result<std::set<Want>> refused_hosts(const policy::Entry& entry, const Caller& caller, int64_t since) {
  const journal::Filter filter{
      .server = entry.name, .kinds = {"egress"}, .verdicts = {"refuse"}, .since = since};
  const journal::Page page = TRY(journal::read_page(caller.folders, filter, kMostWants));
  std::set<Want> wants;
  for (const journal::Record& record : page.records) {
    const auto words = split(record.event.fix, ' ');
    if (words.size() != 5 || (words[3] != "--host" && words[3] != "--private-host")) continue;
    const std::string host = replace_all(words[4], "'", "");
    if (!host.contains('*') && policy::granted({.hosts = {host}}, caller))
      wants.insert({words[3] == "--host" ? "hosts" : "private_hosts", host});
  }
  return wants;
}

Result<Lesson> propose(const std::set<Want>& wants, const policy::Entry& entry, const Caller& caller,
                       const plan::Launch& launch) {
  plan::Draft draft(entry, caller, launch);
  const plan::Protection protection = TRY(plan::find_protection(entry, caller, launch));
  const Vetting vetting(draft, protection);
  const auto written = [&](const Want& want) { return abbreviate_home(want.subject, draft.home.path); };

  Lesson lesson;
  std::set<Want> paths;
  for (const Want& want : wants) {
    if (is_host(want)) {
      if (!policy::covers_host(want.key == "hosts" ? entry.hosts : entry.private_hosts, want.subject))
        lesson.proposals.push_back({want.key, want.subject, note_on(want)});
    } else if (std::string objection = vetting.objection(want); !objection.empty()) {
      lesson.flagged.push_back({want.key, written(want), std::move(objection)});
    } else if (!vetting.is_granted(want) && plan::follow(want.subject).exists()) {
      paths.insert(want);
    }
  }
  gather_into_folders(paths, vetting);
  for (const Want& want : paths) {
    if (!is_covered(want, paths)) lesson.proposals.push_back({want.key, written(want), note_on(want)});
  }
  return lesson;
}

void apply(const Item& proposal, policy::Entry& entry) {
  const std::map<std::string_view, Strings*> lists = {{"read", &entry.read},
                                                      {"write", &entry.write},
                                                      {"hosts", &entry.hosts},
                                                      {"private_hosts", &entry.private_hosts},
                                                      {"exec", entry.exec ? &*entry.exec : nullptr}};
  const auto list = lists.find(proposal.key);
  if (list != lists.end() && list->second != nullptr && !policy::lists(*list->second, proposal.value))
    list->second->push_back(proposal.value);
}

}  // namespace bulkhead::learn

#include "tools/enforced/policy_in_use.h"

#include <set>
#include <utility>

#include "host/policy_file/load.h"
#include "host/trust/cut_passages.h"
#include "host/trust/question_store.h"
#include "lib/base/files.h"
#include "lib/base/paths.h"
#include "lib/base/text_file.h"

namespace bulkhead::enforced {
namespace {

Caller with_policy(Caller caller, const std::string& path) {
  if (path != caller.policy_file) caller.folders.shared.clear();  // Shared state belongs to one policy.
  caller.policy_file = path;
  return caller;
}

std::map<std::string, size_t> lines_of_entries(const std::string& path) {
  constexpr std::string_view kOpening = "[servers.";
  const std::string text = decode_text(read_file(path).value_or("")).value_or(TextFile()).text;
  std::map<std::string, size_t> lines;
  size_t number = 0;
  for (const std::string_view whole : split(text, '\n')) {
    ++number;
    const std::string_view line = trim(whole);
    if (!line.starts_with(kOpening) || !line.contains(']')) continue;
    lines.emplace(replace_all(line.substr(kOpening.size(), line.find(']') - kOpening.size()), "\"", ""),
                  number);
  }
  return lines;
}

}  // namespace

PolicyInUse::PolicyInUse(Caller caller, const std::string& path)
    : owner_(with_policy(std::move(caller), path)),
      policy_(policy::load(owner_)),
      lock_(owner_),
      lines_(policy_ ? lines_of_entries(path) : std::map<std::string, size_t>()) {}

Result<policy::Entry> PolicyInUse::find_entry(const std::string& name) const {
  return policy_ ? policy::find_entry(*policy_, name) : Failure(policy_.error());
}

size_t PolicyInUse::line_of(const std::string& name) const {
  const auto found = lines_.find(name);
  return found == lines_.end() ? 0 : found->second;
}

std::string default_policy(const Caller& caller) { return join_path(caller.folders.config, "policy.toml"); }

std::string policy_option(const Caller& owner) {
  return owner.policy_file == default_policy(owner) ? ""
                                                    : " --policy " + shell_quote(visible(owner.policy_file));
}

std::string command_for(const Caller& owner, std::string_view words) {
  return fmt::format("bulkhead {}{}", words, policy_option(owner));
}

bool Decision::blocks() const { return item.kind != trust::ApprovalKind::passage; }

Decisions list_decisions(const Strings& policy_files, const Caller& caller) {
  Decisions decisions;
  std::set<std::string> seen;  // What waits for an ad hoc server is listed under every policy.
  for (const std::string& path : policy_files) {
    const Caller owner = with_policy(caller, path);
    auto items = trust::list_waiting(owner);
    if (const auto cuts = trust::list_cuts(owner); items && cuts) {
      items->insert(items->end(), cuts->begin(), cuts->end());
    } else if (items) {
      decisions.problems.push_back(visible(cuts.error().message));
    } else {
      decisions.problems.push_back(visible(items.error().message));
      // A gate that runs on with its old policy still asks about calls.
      items = trust::waiting_questions(owner).value_or(std::vector<trust::Waiting>());
    }
    for (trust::Waiting& item : *items) {
      if (!seen.insert(item.id).second) continue;
      std::string command = command_for(owner, "approve " + item.id);
      decisions.waiting.push_back({std::move(item), path, std::move(command)});
    }
  }
  return decisions;
}

JsonObject decision_to_json(const Decision& decision) {
  JsonObject json = trust::waiting_to_json(decision.item);
  json["command"] = decision.command;
  return json;
}

}  // namespace bulkhead::enforced

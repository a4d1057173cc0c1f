#include <algorithm>

#include "host/plan/compile.h"
#include "host/secrets/store.h"
#include "lib/base/files.h"
#include "lib/base/paths.h"
#include "tools/enforced/enforced_parts.h"

namespace bulkhead::enforced {
namespace {

std::string first_few(const Strings& names) {
  constexpr size_t kMostNamed = 5;
  if (names.size() <= kMostNamed) return join(names, ", ");
  return fmt::format("{} and {} more", join({names.begin(), names.begin() + kMostNamed}, ", "),
                     names.size() - kMostNamed);
}

}  // namespace

void note_decisions(Server& server, std::span<const Decision* const> waiting) {
  using enum trust::ApprovalKind;
  const std::string approve = command_for(server.policy->owner(), "approve " + server.entry_name);
  Strings definitions;
  size_t questions = 0;
  size_t passages = 0;
  bool awaits_definition = false;
  for (const Decision* decision : waiting) {
    const trust::Waiting& item = decision->item;
    if (decision->needs_answer()) ++server.unanswered;
    if (item.kind == question) ++questions;
    if (item.kind == passage) ++passages;
    if (item.kind == package && !item.refused)
      server.notes.push_back({Note::Kind::upgrade, "a newer package waits for approval", approve});
    if (item.kind != tool && item.kind != prompt && item.kind != instructions) continue;
    awaits_definition = awaits_definition || !item.refused;
    if (item.kind == tool) server.withheld.push_back(item.subject);
    definitions.push_back(item.kind == instructions ? "its instructions" : item.subject);
  }
  if (!definitions.empty()) {
    server.notes.push_back({Note::Kind::withheld, "withheld from the model: " + first_few(definitions),
                            awaits_definition ? approve : ""});
  }
  if (passages > 0) {
    server.notes.push_back({Note::Kind::passages_cut,
                            fmt::format("{} cut from its definitions; its tools still work",
                                        passages == 1 ? "one suspect passage is"
                                                      : fmt::format("{} suspect passages are", passages))});
  }
  if (questions > 0) {
    server.notes.push_back({Note::Kind::question,
                            questions == 1 ? "a call waits for your answer"
                                           : fmt::format("{} calls wait for your answer", questions),
                            approve});
  }
}

void BrokerCheck::describe(Server& server) {
  if (!server.in_force || server.in_force->local() == nullptr) return;
  const policy::Entry& entry = *server.in_force;
  if (entry.read.empty() && entry.write.empty()) return;
  std::string reason;
  if (server.is_running()) {
    // Its client may start it under another seccomp listener than this process has.
    reason = std::ranges::max(server.gates, {}, &trust::GateRecord::why_unbrokered).why_unbrokered;
  } else {
    const auto [known, is_new] = why_not_.try_emplace(entry.has_namespaces());
    if (is_new) known->second = plan::why_unbrokered(entry);
    reason = known->second.value_or("");
  }
  if (!entry.write.empty()) server.undo = entry.undo && reason.empty();
  if (!reason.empty()) {
    server.notes.push_back({Note::Kind::no_broker, fmt::format("it has no file broker, since {}. {}", reason,
                                                               plan::kLostWithoutBroker)});
  }
}

StartCheck::StartCheck(const Caller& caller) : caller_(caller) {
  const auto stored = secrets::Store(caller.folders).list();
  if (!stored) return;
  stored_secrets_.emplace();
  for (const auto& secret : *stored) stored_secrets_->insert(secret.name);
}

std::optional<Note> StartCheck::missing_part(const policy::Entry& entry) const {
  const auto is_missing = [&](std::string_view written) {
    const std::string path = expand_home(written, caller_.folders.home);
    return path.starts_with('/') && !path.contains("${") && !path_exists(path);
  };
  const auto lacks = [](std::string_view what, std::string_view name, std::string fix = {}) {
    return Note{Note::Kind::cannot_start, fmt::format("{} {} does not exist", what, visible(name, 300)),
                std::move(fix)};
  };
  if (!entry.command().empty() && is_missing(entry.command().front()))
    return lacks("its program", entry.command().front());
  for (const policy::Secret& secret : entry.secrets) {
    const std::string source = secret.from.substr(secret.from.find(':') + 1);
    if (secret.from.starts_with("file:") && is_missing(source)) return lacks("its secret's file", source);
    if (secret.from.starts_with("store:") && stored_secrets_ && !stored_secrets_->contains(source))
      return lacks("its stored secret", source, "bulkhead secret set " + shell_quote(visible(source)));
  }
  // A server that may ask for grants starts without those that have gone, and "folder/" is made at the start.
  if (entry.local() == nullptr || entry.on_refusal == policy::OnRefusal::ask) return std::nullopt;
  for (const Strings* paths : {&entry.read, &entry.write}) {
    for (const std::string& path : *paths) {
      if (is_missing(path) && (paths == &entry.read || !path.ends_with('/')))
        return lacks("its granted path", path,
                     fmt::format("create {}, or remove that grant", visible(path, 300)));
    }
  }
  return std::nullopt;
}

void StartCheck::note_obstacle(Server& server) const {
  if (!server.in_file || server.has_note(Note::Kind::cannot_start)) return;
  if (auto note = missing_part(*server.in_file)) return server.notes.push_back(*std::move(note));
  const auto failed = trust::last_failed_start(*server.in_file, server.policy->owner());
  if (!failed || server.is_running()) return;
  server.notes.push_back(
      {Note::Kind::cannot_start,
       fmt::format("its last start, at {} UTC, failed: {}",
                   replace_all(format_time(failed->time).substr(0, 16), "T", " "), failed->reason),
       fmt::format("reconnect {} in your client once that is mended; `bulkhead log {}` has more", server.name,
                   server.entry_name)});
}

}  // namespace bulkhead::enforced

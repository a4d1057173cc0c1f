#include "tools/enforced/enforced_server.h"

#include <algorithm>

#include "host/trust/pinned_launch.h"
#include "lib/base/paths.h"

namespace bulkhead::enforced {

bool Server::has_note(Note::Kind kind) const { return std::ranges::count(notes, kind, &Note::kind) > 0; }

bool Server::has_held_edit() const {
  return has_note(Note::Kind::edit_waits) || has_note(Note::Kind::edit_refused) ||
         has_note(Note::Kind::edit_not_taken_up);
}

State Server::state() const {
  if (use == Use::disabled) return State::disabled;
  if (standing == clients::Standing::added) return State::added;
  if (standing == clients::Standing::unwrapped) return State::unwrapped;
  if (standing == clients::Standing::swapped) return State::swapped;
  if (use == Use::unwrapped) return State::unprotected;
  if (has_note(Note::Kind::gone)) return State::outdated;
  if (unanswered > 0) return State::waiting;
  if (use == Use::unused) return State::unused;
  const bool is_blocked = has_note(Note::Kind::cannot_start) || has_note(Note::Kind::edit_refused);
  return is_blocked && !is_running() ? State::cannot_start : State::guarded;
}

std::string Server::project() const { return written ? written->project : ""; }

Strings Server::pinned_tools() const {
  Strings names;
  if (!pins || !pins->definitions.contains("tool")) return names;
  for (const auto& [tool, variants] : pins->definitions.at("tool")) names.push_back(tool);
  return names;
}

Json Server::pinned_package() const {
  if (!pins || !in_file) return nullptr;
  const Json entry = trust::pinned_entry(*in_file);
  const auto same = std::ranges::find_if(pins->launches, [&](const trust::PinnedLaunch& launch) {
    return trust::same_command(launch.entry, entry);
  });
  return same == pins->launches.end() ? Json() : same->package;
}

std::vector<Need> grants_of(const policy::Entry& entry) {
  std::vector<Need> needs;
  const auto add = [&](GrantKey key, const Strings& targets) {
    for (const std::string& target : targets) needs.push_back({key, target});
  };
  add(GrantKey::write, entry.write);
  add(GrantKey::read, entry.read);
  add(GrantKey::hosts, entry.hosts);
  add(GrantKey::private_hosts, entry.private_hosts);
  add(GrantKey::sockets, entry.sockets);
  for (const uint16_t port : entry.listen) needs.push_back({GrantKey::listen, std::to_string(port)});
  add(GrantKey::exec, entry.exec.value_or(Strings()));
  return needs;
}

std::string_view explain(State state) {
  constexpr std::array kMeanings{
      "It is started through bulkhead, and reaches only what it is granted.",
      "A change or a call is held back until you answer.",
      "bulkhead cannot start it, so the client has none of its tools.",
      "Its client names a bulkhead or a policy entry that is gone, or its pins are damaged.",
      "Its client uses it directly, and bulkhead neither confines nor checks it.",
      "It has appeared in a client's file since that was wrapped.",
      "It was wrapped, and has been put back by hand.",
      "Its client's entry runs something else than when it was wrapped.",
      "It is switched off in its client, so it does not run.",
      "It is only in the policy: no known client starts it."};
  static_assert(kMeanings.size() == kSpellings<State>.size());
  return kMeanings.at(static_cast<size_t>(state));
}

std::string_view explain(Hold hold) {
  constexpr std::array kMeanings{"approved",
                                 "in force until the server stops",
                                 "still in force: a running server keeps its old policy",
                                 "not in force: it waits for approval",
                                 "not in force: you refused it",
                                 "not in force: the running server has not taken it up",
                                 "not in force: the managed policy does not allow all of it"};
  static_assert(kMeanings.size() == kSpellings<Hold>.size());
  return kMeanings.at(static_cast<size_t>(hold));
}

std::string describe(const trust::GateRecord& gate, const Caller& caller) {
  const std::string& whom = gate.user.empty() ? gate.client : gate.user;
  return visible(
      fmt::format("since {} UTC,{}{} in {}", replace_all(format_time(gate.since).substr(0, 16), "T", " "),
                  whom.empty() ? "" : " for ", whom, abbreviate_home(gate.workspace, caller.folders.home)));
}

void add_to_json(const Server& server, JsonObject& json) {
  JsonArray gates;
  for (const trust::GateRecord& gate : server.gates) {
    gates.push_back(JsonObject{{"pid", gate.pid},
                               {"launch", visible(gate.launch)},
                               {"since", format_time(gate.since)},
                               {"client", gate.client},
                               {"workspace", visible(gate.workspace)}});
  }
  JsonArray grants;
  for (const Grant& grant : server.grants) {
    grants.push_back(JsonObject{{"key", spelling(grant.need.key)},
                                {"value", visible(grant.need.target)},
                                {"hold", spelling(grant.hold)},
                                {"in_force", grant.is_in_force()}});
  }
  JsonArray notes;
  for (const Note& note : server.notes)
    notes.push_back(JsonObject{{"kind", spelling(note.kind)}, {"text", note.text}, {"fix", note.fix}});
  json["id"] = server.id;
  json["state"] = spelling(server.state());
  json["use"] = spelling(server.use);
  json["client"] = server.file ? server.file->client.id : "";
  json["project"] = visible(server.project());
  json["policy"] = server.policy ? visible(server.policy->path()) : "";
  json["behind_bulkhead"] = server.is_behind_bulkhead();
  json["running"] = server.is_running();
  json["gates"] = std::move(gates);
  json["grants"] = std::move(grants);
  json["withheld"] = to_json_array(server.withheld);
  json["undo"] = server.undo ? Json(*server.undo) : Json();
  json["notes"] = std::move(notes);
}

}  // namespace bulkhead::enforced

#pragma once

#include <map>
#include <set>
#include <span>
#include <string>

#include "tools/enforced/enforced_server.h"

// The steps by which find_enforcement() describes one server.
namespace bulkhead::enforced {

// client_entries.cc

// The entry of `bulkhead run GRANTS -- COMMAND`.
Result<policy::Entry> entry_of_command_line(const Strings& words, const Caller& caller);

// Whether this entry of a client could be what started a gate of the same policy entry.
bool may_have_started(const Server& server, const trust::GateRecord& gate, const Caller& caller);

void note_missing_entry(Server& server, const Error& why);
void note_client_entry(Server& server, const Caller& caller);

// in_force.cc

// Sets `in_force`, `flows` and `grants`, and notes an edit that is not in force.
void find_in_force(Server& server, std::span<const Decision* const> waiting);

// hindrances.cc

// Notes what is withheld, cut or asked.
void note_decisions(Server& server, std::span<const Decision* const> waiting);

// Finds whether a server has a file broker, and with that undo.
class BrokerCheck {
 public:
  void describe(Server& server);

 private:
  std::map<bool, std::optional<std::string>>
      why_not_;  // By Entry::has_namespaces. Finding out takes a process.
};

// Finds what is sure to stop a launch whatever the client's variables are, or else what stopped the last one.
class StartCheck {
 public:
  explicit StartCheck(const Caller& caller);
  void note_obstacle(Server& server) const;

 private:
  std::optional<Note> missing_part(const policy::Entry& entry) const;

  const Caller& caller_;
  std::optional<std::set<std::string>> stored_secrets_;  // Empty if the store cannot be read.
};

}  // namespace bulkhead::enforced

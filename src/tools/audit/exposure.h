#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lib/base/text.h"
#include "lib/json/json.h"
#include "model/managed/finding_kinds.h"
#include "model/messages/tool_scan_messages.h"
#include "tools/enforced/enforcement.h"

// What an audit finds, as plain data. Text from configuration files and servers has been through visible().
namespace bulkhead::audit {

inline constexpr std::array kPatterns{Pattern::runtime_bridge, Pattern::self_grant, Pattern::cross_server,
                                      Pattern::filesystem, Pattern::authentication};

std::string_view name_of(Pattern pattern);     // "runtime-bridge", as in JSON.
std::string_view title_of(Pattern pattern);    // "Runtime bridge"
std::string_view meaning_of(Pattern pattern);  // A sentence, for a reader who has not seen the threat model.
std::string_view name_of(Level level);
std::optional<Level> parse_level(std::string_view name);

struct Finding {
  std::string rule;  // "unconfined"
  Pattern pattern = Pattern::runtime_bridge;
  Level level = Level::low;
  std::string owasp;  // "MCP01:2025"
  std::string title;  // The same for every finding of this rule.
  std::string evidence;
  std::string fix;
  std::string file;  // Where to make the fix: the server's file, or its policy.
  size_t line = 0;
  bool in_force = true;  // False for what an edit of the policy would bring, once it is approved.
  bool operator==(const Finding&) const = default;
};

// How much of a server a probe saw.
struct Coverage {
  Strings tools;
  size_t calls = 0;
  size_t worked = 0;
  Strings gaps;

  std::string summary() const;
};

struct Server {
  std::string name;
  std::string source;  // The client's name, "policy" or "tool list".
  std::string file;
  size_t line = 0;        // Zero if unknown.
  bool confined = false;  // Whether it is judged by a policy entry, even one that no client uses.
  Strings labels;
  std::vector<Finding> findings;  // The worst first.
  std::optional<Coverage> probe;
  std::vector<messages::ScannedDefinition> definitions;  // Of a saved tool list.

  const enforced::Server* enforced = nullptr;  // Null for a saved tool list.

  Level exposure(Pattern pattern) const;           // Of the findings that are in force.
  std::string place(std::string_view home) const;  // "Claude Code, ~/shop"
  std::string state() const;                       // "protected, running"
};

struct Report {
  std::shared_ptr<const enforced::Enforcement> enforcement;  // What `servers` point into.
  std::vector<Server> servers;
  Strings files;     // All that were read.
  Strings problems;  // What could not be audited, each with the reason.

  Level worst() const;
  std::vector<const Server*> worst_first() const;  // Those that cannot run come last.
  std::string summary() const;
};

// What `bulkhead audit --json` prints.
Json report_to_json(const Report& report);

}  // namespace bulkhead::audit

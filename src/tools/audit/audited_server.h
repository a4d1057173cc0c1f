#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "host/sessions/shared_paths.h"
#include "model/flow/labels.h"
#include "model/messages/tool_scan_messages.h"
#include "model/policy/policy.h"
#include "tools/audit/exposure.h"
#include "tools/clients/configured_server.h"

namespace bulkhead::audit {

// A kind of finding.
struct Rule {
  std::string_view id;
  Pattern pattern;
  int owasp;  // Its number in the OWASP MCP Top 10 of 2025.
  std::string_view title;
};

struct Place {
  std::string file;
  size_t line = 0;
};

// A server under audit: what is known of it, and what has been found.
struct AuditedServer {
  Server server;
  std::optional<clients::Server> written;  // A client's entry for it.
  clients::Expansion expansion = clients::Expansion::none;

  // What runs. For a server that is not confined, only the command, variables, URL and headers of `written`.
  policy::Entry entry;
  std::shared_ptr<const policy::Policy> policy;
  Place in_policy;  // Where the entry is, if it is in a policy.

  flow::Labels labels = 0;
  std::vector<messages::ScannedName> tools;  // Of a saved tool list.
  bool runs =
      false;  // Whether `entry` is set. A saved tool list has none, nor has an entry that is off or broken.

  // The text is made safe here. It must not quote a credential.
  void add(const Rule& rule, Level level, std::string_view evidence, std::string_view fix);
  void add_at(const Place& place, const Rule& rule, Level level, std::string_view evidence,
              std::string_view fix);

  std::string wrap_command() const;
};

}  // namespace bulkhead::audit

#pragma once

#include <vector>

#include "model/messages/tool_scan_messages.h"
#include "model/policy/policy.h"
#include "tools/audit/exposure.h"
#include "tools/enforced/enforced_server.h"

namespace bulkhead::audit {

struct Place {
  std::string file;
  size_t line = 0;
};

// A server under audit: what is known of it, and what has been found.
struct AuditedServer {
  Server server;
  const enforced::Server* enforced = nullptr;  // Null for a saved tool list.

  // What is being judged: the entry in force, and then the policy file's if that is not in force. For a
  // server that is not confined, only its command, variables, URL and headers.
  policy::Entry entry;
  bool judges_edit = false;
  Place in_policy;  // Where the entry is, if it is in a policy.

  std::vector<messages::ScannedName> tools;  // Of a saved tool list.

  // The text is made safe here. It must not quote a credential.
  void add(const Rule& rule, Level level, std::string_view evidence, std::string_view fix);
  void add_at(const Place& place, const Rule& rule, Level level, std::string_view evidence,
              std::string_view fix);

  std::string wrap_command() const;
};

}  // namespace bulkhead::audit

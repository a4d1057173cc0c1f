#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "confined/multiplexer/combined_names.h"
#include "model/mcp/eras.h"

// What /mcp says in its own voice. A description or the instructions never quote a server's error, since that
// is text which no pin and no scanner has passed as a definition.
namespace bulkhead::multiplexer {

// What came of asking one entry.
struct Report {
  enum class State { answered, late, failed };

  std::string server;
  State state = State::answered;
  std::string reason;        // If it did not answer.
  std::string instructions;  // From its greeting.
};

std::string own_server_info();

// A result with these members, and all that the era wants besides. Entries that did not answer are in its
// _meta.
std::string make_own_result(const mcp::Message& request, mcp::Era era, mcp::Members members,
                            const std::vector<Report>& reports = {});

// The members of the result of `initialize` or `server/discover`.
mcp::Members greeting_members(const mcp::Message& request, mcp::Era era, const CombinedNames& names,
                              const std::vector<Report>& reports);

// The status tool, which is listed only while an entry's tools are missing, and the members of its result.
std::optional<std::string> status_tool(const std::vector<Report>& reports);
mcp::Members status_members(const std::vector<Report>& reports);

}  // namespace bulkhead::multiplexer

#pragma once

#include <string>
#include <vector>

namespace bulkhead::inspect {

// Every member is safe to print: the server's words have been through visible().
struct Finding {
  std::string rule;     // "conceal"
  std::string place;    // "inputSchema.properties.note.description"
  std::string excerpt;  // As it reads with its disguises removed.
  std::string reason;   // "orders the model to hide something from the user"
  bool operator==(const Finding&) const = default;
};

using Findings = std::vector<Finding>;

}  // namespace bulkhead::inspect

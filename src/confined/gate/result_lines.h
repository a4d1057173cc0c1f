#pragma once

#include <string>

#include "confined/gate/client_connection.h"
#include "model/mcp/message.h"

// Where in an answer bulkhead's lines must go for the model to read them.
namespace bulkhead::gate {

enum class LinePlace {
  content,     // A block of the result, or the end of the error's message.
  structured,  // A member of `structuredContent` as well, since the client shows the model only that.
  unseen,      // The same client, but the tool's output schema allows no such member.
};

bool can_carry_lines(const mcp::Message& answer);

// `tool` is the pinned definition, if there is one.
LinePlace place_for_lines(const mcp::Message& answer, json::Value tool, const ClientConnection& client);

Result<mcp::Message> with_lines(const mcp::Message& answer, const std::string& lines, LinePlace place);

// The answer as an error that starts with these lines. A tool's own content stays, after them.
mcp::Message as_failure(const mcp::Message& answer, const std::string& lines);

}  // namespace bulkhead::gate

#pragma once

#include <string>
#include <string_view>

#include "model/mcp/message.h"

// How the bridge tells a client that a request failed for want of `bulkhead login`. Its error then reads
//
//   {"code": -31000, "message": "bulkhead: ...", "data": {"bulkhead/loginNeeded": true}}
//
// The bridge removes that member from every error of the remote server's, so only the bridge can set it. A
// local server's errors pass no bridge: believe the mark only of an entry whose backend is policy::Remote.
namespace bulkhead::remote {

// For a client. False for any message that is not an error.
bool says_login_is_needed(const mcp::Message& answer);

// For the bridge. `id` and the result are JSON text.
std::string make_login_error(std::string_view id, std::string_view message);

// The text of a server's answer, without the mark.
std::string without_login_mark(const mcp::Message& answer);

}  // namespace bulkhead::remote

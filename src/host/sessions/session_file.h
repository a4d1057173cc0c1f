#pragma once

#include <string>
#include <string_view>

#include "lib/base/environment.h"
#include "model/flow/membership.h"

// The files in which sessions keep their state: finding, making, joining and removing them.
namespace bulkhead::flow {

// The id of the session with that name, or else of the one in BULKHEAD_SESSION, or else of the client's
// process.
std::string session_id(const Caller& caller, std::string_view name = {});

// The name of the one session that a user of `serve` has.
std::string session_name_of(std::string_view user);

// A name for BULKHEAD_SESSION by which this process counts as the client.
std::string own_session_name();

// Whether the session was that of a client's process, which has exited.
bool has_client_exited(std::string_view id);

// Opens or begins the session, and finds or adds the server. Beginning one removes those that have ended.
Result<Membership> open_session(const Caller& caller, const std::string& id, std::string_view server);

// For a session whose state is kept elsewhere, and which no server has joined yet: begins it anew, whatever
// was there. It does not expire while the descriptor is open.
Result<Fd> replace_session(const Caller& caller, const std::string& id);
void remove_session(const Caller& caller, const std::string& id);

}  // namespace bulkhead::flow

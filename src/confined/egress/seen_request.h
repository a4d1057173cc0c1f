#pragma once

#include <string>
#include <string_view>

#include "lib/http/head.h"
#include "model/egress/egress_rules.h"
#include "model/events/event.h"

namespace bulkhead::egress {

// The method and path as the journal may hold them: with no query, no path parameters, none of `secrets`, and
// nothing else that looks like a credential.
SeenRequest seen_request(const http::Head& request, const SecretValues& secrets);

// A refusal's words as the journal may hold them: where they quote `path`, whole or cut short, they have
// that of `seen`.
std::string with_seen_path(std::string why, std::string_view path, const SeenRequest& seen);

}  // namespace bulkhead::egress

#pragma once

#include "lib/http/head.h"
#include "model/egress/egress_rules.h"
#include "model/events/event.h"

namespace bulkhead::egress {

// The method and path as the journal may hold them: with no query, no path parameters, none of `secrets`, and
// nothing else that looks like a credential.
SeenRequest seen_request(const http::Head& request, const SecretValues& secrets);

}  // namespace bulkhead::egress

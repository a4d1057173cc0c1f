#pragma once

#include <string_view>

#include "lib/base/result.h"
#include "lib/http/head.h"
#include "model/oauth/fetch_messages.h"

namespace bulkhead::auth {

// A missing or mistyped member reads as empty. Fails only if the document exceeds its record's bounds.
Result<FetchReply> parse_reply(const http::Head& head, std::string_view body, DocumentKind wanted);

}  // namespace bulkhead::auth

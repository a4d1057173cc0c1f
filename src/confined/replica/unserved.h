#pragma once

#include <string>
#include <string_view>

#include "lib/base/text.h"
#include "lib/http/http_server.h"

// Answers for HTTP requests that no replica served. `body` is the request's, and may be anything.
namespace bulkhead::serve {

// A JSON-RPC error for each request in it.
Strings errors_for(const std::string& body, std::string_view why);

// For one that may have run. Its status is 200 where there is a JSON-RPC request to answer, since proxies and
// clients repeat a request after a 5xx.
http::Response unanswered_response(const std::string& body, std::string_view why);

// For one that did not run: 503, which invites another try.
http::Response unavailable_response(const std::string& body, std::string_view why);

}  // namespace bulkhead::serve

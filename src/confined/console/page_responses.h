#pragma once

#include <string_view>

#include "lib/http/http_server.h"

namespace bulkhead::console {

// For every response: the page loads nothing from elsewhere, and no other page may embed or read it.
http::Headers guarded_headers(std::string_view content_type);

http::Response error_response(int status, std::string_view message);

// A file of web/, or 404.
http::Response page_file(std::string_view name);

}  // namespace bulkhead::console

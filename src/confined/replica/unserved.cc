#include "confined/replica/unserved.h"

#include "model/mcp/message.h"

namespace bulkhead::serve {
namespace {

std::string error_with_id(std::string_view id, std::string_view why) {
  return mcp::make_error(id, mcp::error_code::kInternal, fmt::format("bulkhead: {}", why));
}

http::Response response_of(int status, const std::string& body, const Strings& errors, std::string_view why) {
  const bool is_batch = trim(body).starts_with('[');
  return http::make_response(status, "application/json",
                             errors.empty() ? error_with_id("null", why)
                             : is_batch     ? fmt::format("[{}]", join(errors, ","))
                                            : errors.front());
}

}  // namespace

Strings errors_for(const std::string& body, std::string_view why) {
  const auto document = json::Parser().parse(body);
  if (!document) return {};
  Strings errors;
  const auto add = [&](json::Value message) {
    if (message["method"] && message["id"]) errors.push_back(error_with_id(message["id"].raw(), why));
  };
  add(document->root());
  if (document->root().is_array()) {
    for (const json::Value message : document->root()) add(message);
  }
  return errors;
}

http::Response unanswered_response(const std::string& body, std::string_view why) {
  const Strings errors = errors_for(body, why);
  return response_of(errors.empty() ? 502 : 200, body, errors, why);
}

http::Response unavailable_response(const std::string& body, std::string_view why) {
  http::Response response = response_of(503, body, errors_for(body, why), why);
  response.headers.add("Retry-After", "1");
  return response;
}

}  // namespace bulkhead::serve

#include "model/mcp/session_setup.h"

#include "lib/json/splices.h"

namespace bulkhead::mcp {
namespace {

std::string params_without_meta(const Message& request) {
  const json::Value params = request.params();
  if (!params.is_object()) return "{}";
  json::Splices splices;
  splices.remove(params, params["_meta"]);
  return splices.apply(params);
}

}  // namespace

bool SessionSetup::note(const Message& request) {
  const Method method = request.method_info().id;
  if (method == Method::initialize) {
    *this = {params_without_meta(request)};
    return true;
  }
  if (method == Method::logging_set_level) {
    requests[""] = {method, params_without_meta(request)};
    return true;
  }
  if (method != Method::resources_subscribe && method != Method::resources_unsubscribe) return false;
  const std::string uri = request.params()["uri"].text();
  if (uri.empty()) return false;
  if (method == Method::resources_unsubscribe) return requests.erase(uri) > 0;
  requests[uri] = {method, params_without_meta(request)};
  return true;
}

size_t SessionSetup::size() const {
  size_t bytes = initialize_params.size();
  for (const auto& [uri, request] : requests) bytes += request.params.size();
  return bytes;
}

}  // namespace bulkhead::mcp

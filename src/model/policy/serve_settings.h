#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "lib/base/text.h"
#include "model/policy/auth_settings.h"

namespace bulkhead::policy {

// serve.limits
struct ServeLimits {
  uint64_t header = uint64_t{32} << 10;
  uint64_t body = uint64_t{4} << 20;
  uint64_t connections = 4096;
  uint64_t connections_per_address = 1024;
  uint64_t request_seconds = 30;
  uint64_t requests_per_minute = 60000;  // For each user. Zero is no limit.
  uint64_t failures_per_minute = 600;    // For each address.
  uint64_t open_requests = 256;          // For each sandbox.
  uint64_t sandboxes = 256;
  uint64_t sandboxes_per_user = 32;
  uint64_t sessions_per_user = 1000;
  uint64_t idle_seconds = 900;
  uint64_t session_seconds = 86400;
  uint64_t state_seconds = 600;
  uint64_t task_seconds = 86400;
  uint64_t drain_seconds = 30;
  uint64_t lease_seconds = 10;
  uint64_t hops = 8;
};

// A function for the same reason as supported_algorithms().
inline Strings every_server() { return {"*"}; }

// [serve], and [auth] with it.
struct ServeSettings {
  std::string listen = "127.0.0.1:8808";
  std::string url;  // The origin that clients use, where that is not the listening address.
  std::string metrics;
  std::string tls_certificate;
  std::string tls_key;
  Strings servers = every_server();  // Patterns.
  Strings hosts;
  Strings origins;
  bool unique_request_ids = false;
  ServeLimits limits;
  AuthSettings auth;
};

// An http or https URL's scheme, host and port as a browser writes them; nothing if it has more.
std::optional<std::string> plain_origin(std::string_view url);

}  // namespace bulkhead::policy

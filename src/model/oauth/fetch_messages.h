#pragma once

#include <cstddef>
#include <cstdint>
#include <expected>
#include <optional>
#include <string>
#include <variant>

#include "lib/base/fd.h"
#include "lib/base/result.h"
#include "lib/base/spelling.h"
#include "lib/http/head.h"
#include "lib/net/network_settings.h"
#include "lib/net/url.h"
#include "model/oauth/oauth_records.h"

// The messages of host/oauth with its spawner and its two confined processes, the fetcher and the redirect
// listener.
namespace bulkhead::auth {

inline constexpr size_t kFetchMessageLimit = 2 * kLargestDocument;

// To the spawner (host/oauth/spawner.h), which kills the process that it started last, starts this one, and
// answers with a Result<>.
struct SpawnRequest {
  Fd channel;   // The new process's end. If it is not open, nothing is started.
  Fd listener;  // Open for a redirect listener; otherwise the process is a fetcher.
  Strings readable;
  std::string redirect_path;  // For a redirect listener.
};

// Which record the fetcher is to read from the body of a successful reply.
enum class DocumentKind { none, resource_metadata, issuer_metadata, registration, tokens, device_code };
constexpr auto spellings(DocumentKind /*any*/) {
  return std::to_array<std::string_view>(
      {"none", "resource_metadata", "issuer_metadata", "registration", "tokens", "device_code"});
}

// To the fetcher, once. It holds all that the fetcher will ever know.
struct FetchRequest {
  std::string method;
  net::Url url;
  http::Headers headers;
  std::string body;
  DocumentKind wanted = DocumentKind::none;
  bool may_be_private = false;  // Whether the URL's host may resolve to a private address.
  net::Settings network;
};

struct FetchReply {
  int status = 0;
  bool is_json_object = false;
  std::string location;       // Of a redirect.
  int64_t retry_seconds = 0;  // From Retry-After.
  Challenge challenge;
  OAuthError error;
  std::variant<std::monostate, ResourceMetadata, IssuerMetadata, ClientIdentity, Tokens, DeviceCode> document;

  bool succeeded() const { return status >= 200 && status < 300 && is_json_object; }

  // Empty unless the request succeeded and asked for a T.
  template <typename T>
  std::optional<T> document_as() const {
    const T* found = succeeded() ? std::get_if<T>(&document) : nullptr;
    return found != nullptr ? std::optional<T>(*found) : std::nullopt;
  }

  bool within_bounds() const { return location.size() <= kLongestValue; }
};

struct FetchError {
  Error error;
  bool address_refused = false;  // The host resolves only to addresses that the request may not reach.
};

// From the fetcher, once.
using FetchAnswer = std::expected<FetchReply, FetchError>;

// The redirect listener sends each AuthorizationResponse that a browser brings, and gets one of these back.
enum class RedirectVerdict { not_this_login, accepted, failed };
constexpr auto spellings(RedirectVerdict /*any*/) {
  return std::to_array<std::string_view>({"not_this_login", "accepted", "failed"});
}

}  // namespace bulkhead::auth

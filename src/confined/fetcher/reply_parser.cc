#include "confined/fetcher/reply_parser.h"

#include <algorithm>
#include <utility>

#include "confined/fetcher/challenge_parser.h"
#include "lib/json/json.h"

namespace bulkhead::auth {
namespace {

bool lists(const Json& json, std::string_view key, std::string_view item) {
  return std::ranges::count(strings_member(json, key), item) > 0;
}

ResourceMetadata read_resource_metadata(const Json& json) {
  return {.resource = string_member(json, "resource"),
          .issuers = strings_member(json, "authorization_servers"),
          .scopes = parse_scopes(join(strings_member(json, "scopes_supported"), " "))};
}

ClientMethods read_client_methods(const Json& json) {
  constexpr std::string_view kKey = "token_endpoint_auth_methods_supported";
  if (strings_member(json, kKey).empty()) return {};
  return {.none = lists(json, kKey, "none"),
          .secret_basic = lists(json, kKey, "client_secret_basic"),
          .secret_post = lists(json, kKey, "client_secret_post")};
}

IssuerMetadata read_issuer_metadata(const Json& json) {
  // An endpoint that is not a string reads as an empty URL, which the caller refuses.
  const auto endpoint = [&](std::string_view key) -> std::optional<std::string> {
    if (member(json, key).is_null() || member(json, key) == "") return std::nullopt;
    return string_member(json, key);
  };
  return {.issuer = string_member(json, "issuer"),
          .token_endpoint = string_member(json, "token_endpoint"),
          .authorization_endpoint = endpoint("authorization_endpoint"),
          .registration_endpoint = endpoint("registration_endpoint"),
          .revocation_endpoint = endpoint("revocation_endpoint"),
          .client_methods = read_client_methods(json),
          .has_pkce = lists(json, "code_challenge_methods_supported", "S256"),
          .sends_issuer = bool_member(json, "authorization_response_iss_parameter_supported"),
          .takes_metadata_documents = bool_member(json, "client_id_metadata_document_supported"),
          .offers_offline_access = lists(json, "scopes_supported", "offline_access")};
}

ClientIdentity read_registration(const Json& json) {
  return {.id = string_member(json, "client_id"),
          .secret = string_member(json, "client_secret"),
          .method = string_member(json, "token_endpoint_auth_method")};
}

Tokens read_tokens(const Json& json) {
  return {.access_token = string_member(json, "access_token"),
          .refresh_token = string_member(json, "refresh_token"),
          .type = string_member(json, "token_type"),
          // Some servers write the number as a string.
          .lifetime_seconds =
              parse_integer(string_member(json, "expires_in")).value_or(integer_member(json, "expires_in"))};
}

template <typename Document>
Result<FetchReply> with_document(FetchReply reply, Document document) {
  if (!document.within_bounds()) return fail("its reply holds a value or a list that is too long");
  reply.document = std::move(document);
  return reply;
}

}  // namespace

Result<FetchReply> parse_reply(const http::Head& head, std::string_view body, DocumentKind wanted) {
  const Json json = parse_json(body).value_or(Json());
  FetchReply reply{.status = head.status,
                   .is_json_object = json.is_object(),
                   .location = std::string(head.headers.get("Location")),
                   .challenge = challenge_in(head.headers),
                   .error = {string_member(json, "error"), string_member(json, "error_description")}};
  switch (reply.succeeded() ? wanted : DocumentKind::none) {
    case DocumentKind::resource_metadata:
      return with_document(std::move(reply), read_resource_metadata(json));
    case DocumentKind::issuer_metadata:
      return with_document(std::move(reply), read_issuer_metadata(json));
    case DocumentKind::registration:
      return with_document(std::move(reply), read_registration(json));
    case DocumentKind::tokens:
      return with_document(std::move(reply), read_tokens(json));
    case DocumentKind::none:
      break;
  }
  return reply;
}

}  // namespace bulkhead::auth

#include "confined/fetcher/reply_parser.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "confined/fetcher/challenge_parser.h"
#include "lib/http/http_date.h"
#include "lib/json/json.h"
#include "lib/net/url.h"

namespace bulkhead::auth {
namespace {

bool lists(const Json& json, std::string_view key, std::string_view item) {
  return std::ranges::count(strings_member(json, key), item) > 0;
}

// Some servers write a number as a string, and a form has nothing else.
int64_t number_member(const Json& json, std::string_view key) {
  if (member(json, key).is_double())
    return static_cast<int64_t>(std::clamp(member(json, key).get_double(), -1e15, 1e15));
  return parse_integer(string_member(json, key)).value_or(integer_member(json, key));
}

// GitHub, and servers modelled on it, answer a token request with a form.
Json read_body(const http::Head& head, std::string_view body) {
  if (body.starts_with("\xEF\xBB\xBF")) body.remove_prefix(3);
  if (auto json = parse_json(body)) return *std::move(json);
  const std::string type = head.headers.media_type();
  if (type != "application/x-www-form-urlencoded" && type != "text/plain") return {};
  JsonObject form;
  for (const auto& [name, value] : net::decode_parameters(trim(body))) form[name] = value;
  const bool is_oauth =
      form.contains("access_token") || form.contains("device_code") || form.contains("error");
  return is_oauth ? Json(std::move(form)) : Json();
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

Pkce read_pkce(const Json& json) {
  constexpr std::string_view kKey = "code_challenge_methods_supported";
  if (strings_member(json, kKey).empty()) return Pkce::not_stated;
  return lists(json, kKey, "S256") ? Pkce::s256 : Pkce::without_s256;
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
          .device_endpoint = endpoint("device_authorization_endpoint"),
          .client_methods = read_client_methods(json),
          .pkce = read_pkce(json),
          .sends_issuer = bool_member(json, "authorization_response_iss_parameter_supported"),
          .takes_metadata_documents = bool_member(json, "client_id_metadata_document_supported"),
          .offers_offline_access = lists(json, "scopes_supported", "offline_access")};
}

ClientIdentity read_registration(const Json& json) {
  return {.id = string_member(json, "client_id"),
          .secret = string_member(json, "client_secret"),
          .method = string_member(json, "token_endpoint_auth_method")};
}

Tokens read_tokens(const Json& reply) {
  // Slack may put a user's token in a member of its own.
  const Json& user = member(reply, "authed_user");
  const Json& json = member(reply, "access_token").is_null() && user.is_object() ? user : reply;
  return {.access_token = string_member(json, "access_token"),
          .refresh_token = string_member(json, "refresh_token"),
          .type = string_member(json, "token_type"),
          .lifetime_seconds = number_member(json, "expires_in")};
}

DeviceCode read_device_code(const Json& json) {
  // Google keeps the name from a draft of the RFC.
  const std::string page = string_member(json, "verification_uri");
  return {.device_code = string_member(json, "device_code"),
          .user_code = string_member(json, "user_code"),
          .verification_uri = page.empty() ? string_member(json, "verification_url") : page,
          .verification_uri_complete = string_member(json, "verification_uri_complete"),
          .lifetime_seconds = number_member(json, "expires_in"),
          .interval_seconds = number_member(json, "interval")};
}

template <typename Document>
Result<FetchReply> with_document(FetchReply reply, Document document) {
  if (!document.within_bounds()) return fail("its reply holds a value or a list that is too long");
  reply.document = std::move(document);
  return reply;
}

}  // namespace

Result<FetchReply> parse_reply(const http::Head& head, std::string_view body, DocumentKind wanted) {
  const Json json = read_body(head, body);
  FetchReply reply{.status = head.status,
                   .is_json_object = json.is_object(),
                   .location = std::string(head.headers.get("Location")),
                   .retry_seconds = http::retry_after(head.headers).value_or(std::chrono::seconds(0)).count(),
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
    case DocumentKind::device_code:
      return with_document(std::move(reply), read_device_code(json));
    case DocumentKind::none:
      break;
  }
  return reply;
}

}  // namespace bulkhead::auth

#include "confined/front/authenticator.h"

#include <algorithm>

#include "lib/base/hash.h"

namespace bulkhead::serve {
namespace {

constexpr size_t kMostVerifiedTokens = 16384;

std::unexpected<Denial> bad_token(std::string_view why) {
  return std::unexpected(
      Denial{.error = "invalid_token", .why = fmt::format("the token was refused: {}", why)});
}

std::unexpected<Denial> bad_proof(std::string_view why) {
  return std::unexpected(
      Denial{.error = "invalid_dpop_proof", .why = fmt::format("the DPoP proof was refused: {}", why)});
}

// Drops the characters that a quoted parameter of WWW-Authenticate may not hold.
std::string quotable(std::string text) {
  std::erase_if(text, [](char c) { return c < ' ' || c > '~' || c == '"' || c == '\\'; });
  return text;
}

}  // namespace

Authenticator::Authenticator(const policy::AuthSettings& auth, std::string origin, IssuerKeys* keys,
                             std::string token_digest)
    : auth_(auth),
      origin_(std::move(origin)),
      keys_(keys),
      token_digest_(std::move(token_digest)),
      local_user_(std::make_shared<Identity>(Identity{.user = "local"})) {}

std::string Authenticator::resource_url(std::string_view server) const {
  return server.empty() ? origin_ : fmt::format("{}/mcp/{}", origin_, server);
}

Authenticator::Outcome Authenticator::check(const http::Head& head, std::string_view server) {
  if (keys_ == nullptr && token_digest_.empty()) return local_user_;
  if (head.headers.count("Authorization") > 1) {
    return std::unexpected(Denial{400, "invalid_request", "there is more than one Authorization header"});
  }
  const std::string_view credentials = head.headers.get("Authorization");
  const std::string scheme = ascii_lower(credentials.substr(0, credentials.find(' ')));
  const std::string_view token = trim(credentials.substr(scheme.size()));
  if (scheme != "bearer" && (scheme != "dpop" || keys_ == nullptr)) {
    return std::unexpected(Denial{.why = "this server needs a token in the Authorization header"});
  }
  if (keys_ != nullptr) return check_oauth(head, scheme, token, server);
  if (equal_in_constant_time(sha256(token), token_digest_)) return local_user_;
  return bad_token("it is not the one in the server's token file");
}

Authenticator::Outcome Authenticator::check_oauth(const http::Head& head, std::string_view scheme,
                                                  std::string_view token, std::string_view server) {
  const int64_t now = unix_milliseconds() / 1000;
  Outcome outcome = verify(token, now);
  if (!outcome) return outcome;
  const Identity& identity = **outcome;

  const std::string resource = resource_url(server);
  const auto is_us = [&](const std::string& audience) {
    return audience == resource || audience == origin_ || audience == origin_ + "/" ||
           holds(auth_.audiences, audience);
  };
  if (!std::ranges::any_of(identity.audiences, is_us)) return bad_token("its audience is not " + resource);

  if (identity.bound_key.empty()) {
    if (scheme == "bearer" && auth_.dpop == policy::Dpop::allow) return outcome;
    return bad_token("it is not bound to a DPoP key");
  }
  if (scheme != "dpop") return bad_token("it is bound to a key, so it needs the DPoP scheme and a proof");
  if (head.headers.count("DPoP") != 1) return bad_proof("there must be exactly one DPoP header");
  const std::string url = origin_ + std::string(head.path());
  const auto proven =
      proofs_.check(head.headers.get("DPoP"), {head.method, url, token, identity.bound_key}, auth_, now);
  if (!proven) return bad_proof(proven.error().message);
  return outcome;
}

Authenticator::Outcome Authenticator::verify(std::string_view token, int64_t now) {
  if (verified_generation_ != keys_->generation() || verified_.size() >= kMostVerifiedTokens)
    verified_.clear();
  verified_generation_ = keys_->generation();
  const std::string digest = sha256(token);
  if (const auto known = verified_.find(digest); known != verified_.end() && now < known->second->expires) {
    return known->second;
  }
  auto identity = verify_access_token(token, auth_, keys_->keys(), now);
  if (identity) return verified_[digest] = std::make_shared<const Identity>(*std::move(identity));
  Denial denial = bad_token(identity.error().message).error();
  denial.needs_keys = identity.error().code == ENOKEY;
  if (denial.needs_keys && keys_->keys().empty())
    denial = {503, "", "the issuer's keys are not available", true};
  return std::unexpected(std::move(denial));
}

http::Response Authenticator::challenge(const Denial& denial, std::string_view server,
                                        const Strings& scopes) const {
  const std::string error =
      denial.error.empty() ? denial.status == 503 ? "temporarily_unavailable" : "unauthorized" : denial.error;
  http::Response response =
      http::make_response(denial.status, "application/json",
                          to_json(JsonObject{{"error", error}, {"error_description", denial.why}}));
  if (denial.status == 503) return response;

  std::string parameters = "realm=\"bulkhead\"";
  const auto add = [&](std::string_view name, std::string value) {
    if (!value.empty()) parameters += fmt::format(", {}=\"{}\"", name, quotable(std::move(value)));
  };
  add("error", denial.error);
  if (!denial.error.empty()) add("error_description", denial.why);
  if (keys_ != nullptr) {
    add("resource_metadata", fmt::format("{}/.well-known/oauth-protected-resource/mcp/{}", origin_, server));
    add("scope", join(scopes, " "));
  }
  const bool dpop = auth_.dpop == policy::Dpop::require || denial.error == "invalid_dpop_proof";
  if (dpop) add("algs", join(auth_.algorithms, " "));
  response.headers.add("WWW-Authenticate", fmt::format("{} {}", dpop ? "DPoP" : "Bearer", parameters));
  return response;
}

std::string Authenticator::resource_metadata(std::string_view server, const Strings& scopes) const {
  JsonObject metadata = {{"resource", resource_url(server)},
                         {"authorization_servers", to_json_array({auth_.issuer})},
                         {"bearer_methods_supported", to_json_array({"header"})},
                         {"dpop_signing_alg_values_supported", to_json_array(auth_.algorithms)},
                         {"dpop_bound_access_tokens_required", auth_.dpop == policy::Dpop::require}};
  if (!scopes.empty()) metadata["scopes_supported"] = to_json_array(scopes);
  return to_json(metadata);
}

}  // namespace bulkhead::serve

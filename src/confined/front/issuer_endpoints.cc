#include "confined/front/issuer_endpoints.h"

#include <utility>

#include "lib/json/document.h"
#include "model/policy/auth_settings.h"

namespace bulkhead::serve {

Result<IssuerEndpoints> read_issuer_endpoints(std::string text, std::string_view issuer) {
  const json::Document document = TRY(json::Document::parse(std::move(text)));
  const json::Value metadata = document.root();
  if (!metadata["issuer"].equals(issuer)) {
    return fail("it calls itself \"{}\", and auth.issuer must be the same",
                visible(metadata["issuer"].text(), 200));
  }
  const bool secure = ascii_lower(issuer).starts_with("https:");
  const auto endpoint = [&](std::string_view name) -> std::optional<net::Url> {
    const std::string written = metadata[name].text();
    auto url = net::parse_url(written);
    if (!url || !policy::is_safe_key_source(written) || (secure && !url->secure())) return std::nullopt;
    return *std::move(url);
  };
  return IssuerEndpoints{.keys = endpoint("jwks_uri"),
                         .authorization = endpoint("authorization_endpoint"),
                         .token = endpoint("token_endpoint"),
                         .introspection = endpoint("introspection_endpoint"),
                         .sends_iss = metadata["authorization_response_iss_parameter_supported"].is_true()};
}

}  // namespace bulkhead::serve

// What a remote server and its authorization server say during a login. Whatever the confined parsers make of
// it must pass the privileged side's strict decoding, and no URL that is accepted may be unsafe for a
// browser.
#include <cstdint>
#include <cstdlib>
#include <tuple>

#include "confined/fetcher/reply_parser.h"
#include "confined/redirect/redirect_process.h"
#include "host/oauth/code_flow.h"
#include "lib/http/content_decoder.h"
#include "lib/http/cookie_jar.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace bulkhead;
  if (size > auth::kLongestValue) return 0;
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  const auth::RemoteServer server{.name = "far", .url = *net::parse_url("https://mcp.example.com/mcp")};

  const auth::AuthorizationResponse response = auth::parse_pasted_address(text);
  if (!response.within_bounds()) std::abort();
  std::ignore = auth::check_response(response, {.login = {.issuer = "i"}, .state = "s"});

  http::Head head{.status = 200};
  head.headers.add("WWW-Authenticate", text);
  head.headers.add("Retry-After", text);
  head.headers.add("Set-Cookie", text);
  head.headers.add("Content-Type", "application/x-www-form-urlencoded");
  head.headers.add("Content-Encoding", "gzip");

  http::CookieJar jar;
  jar.store(server.url, head.headers, 0);
  if (!http::is_field_value(jar.header_for(server.url, "", 0))) std::abort();
  const auto decoder = *http::ContentDecoder::create(head.headers);
  decoder->feed(text);
  while (!decoder->next().value_or("").empty()) {
  }

  for (size_t kind = 0; kind < kSpellings<auth::DocumentKind>.size(); ++kind) {
    const auto reply = auth::parse_reply(head, text, static_cast<auth::DocumentKind>(kind));
    if (!reply) continue;
    if (!ipc::decode<auth::FetchReply>(ipc::encode<auth::FetchReply>(*reply).bytes)) std::abort();
    const auto metadata = reply->document_as<auth::IssuerMetadata>();
    if (!metadata) continue;
    // Only an entry that names its issuer reads "{tenantid}".
    for (const char* issuer : {"i", "https://a.example/tenant/v2.0"}) {
      auth::RemoteServer pinned = server;
      pinned.oauth.issuer = issuer;
      const auto provider = auth::check_issuer_metadata(pinned, issuer, *metadata);
      if (provider && (!provider->issuer.starts_with(issuer) || !provider->token_endpoint.secure()))
        std::abort();
    }
  }

  if (const auto url = auth::checked_url(server, "endpoint", text)) {
    const std::string shown = auth::browser_text(*url);
    if (!shown.starts_with("https://") || shown.find_first_of("$`'\"();|<> \\\n") != std::string::npos)
      std::abort();
  }
  return 0;
}

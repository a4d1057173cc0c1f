#include "tools/verify/issuer.h"

#include <cjose/cjose.h>

#include <cstdlib>
#include <map>

#include "lib/http/http_server.h"
#include "lib/http/listener.h"
#include "lib/json/json.h"
#include "lib/sandbox/spawn_confined.h"

namespace bulkhead::verify {
namespace {

using Documents = std::map<std::string, Json, std::less<>>;

Result<Json> public_half(const cjose_jwk_t* key) {
  const std::unique_ptr<char, void (*)(void*)> text(cjose_jwk_to_json(key, false, nullptr), std::free);
  if (!text) return fail("cannot write the decoy's key");
  return parse_json(text.get());
}

Documents documents_of(const std::string& origin, std::string_view authorization_endpoint, Json key) {
  JsonArray keys;
  keys.push_back(std::move(key));
  Documents documents;
  documents["/keys"] = JsonObject{{"keys", std::move(keys)}};
  documents["/.well-known/oauth-protected-resource/mcp"] =
      JsonObject{{"resource", origin + "/mcp"}, {"authorization_servers", to_json_array({origin})}};
  documents[std::string(Issuer::kMetadataPath)] = JsonObject{
      {"issuer", origin},
      {"authorization_endpoint",
       authorization_endpoint.empty() ? origin + "/authorize" : std::string(authorization_endpoint)},
      {"token_endpoint", origin + "/token"},
      {"jwks_uri", origin + "/keys"},
      {"response_types_supported", to_json_array({"code"})},
      {"code_challenge_methods_supported", to_json_array({"S256"})}};
  return documents;
}

int serve_documents(Fd listener, const Documents& documents) {
  const auto loop = EventLoop::create();
  if (!loop) return 1;
  const http::Server server(
      **loop, std::move(listener), {}, [&](const http::Request& request, const http::Reply& reply) {
        if (const auto found = documents.find(request.head.path()); found != documents.end())
          return reply.send(http::make_response(200, "application/json", to_json(found->second)));
        http::Response refusal = http::text_response(request.head.path() == "/mcp" ? 401 : 404, "no");
        refusal.headers.add("WWW-Authenticate", "Bearer");
        reply.send(std::move(refusal));
      });
  (*loop)->run();
  return 0;
}

}  // namespace

Result<Issuer> Issuer::start(std::string_view authorization_endpoint) {
  Issuer issuer;
  issuer.key_.reset(cjose_jwk_create_EC_random(CJOSE_JWK_EC_P_256, nullptr), cjose_jwk_release);
  if (!issuer.key_) return fail("cannot make the decoy's key");
  http::Listener listener = TRY(http::listen_on("127.0.0.1:0"));
  issuer.origin_ = "http://" + listener.authority();
  Json key = TRY(public_half(issuer.key_.get()));
  const Documents documents = documents_of(issuer.origin_, authorization_endpoint, std::move(key));
  // Any local process can send it requests, so it is confined as bulkhead's other small web servers are.
  issuer.process_ = TRY(sandbox::spawn_confined(
      sandbox::Role::console, {.keep = {listener.socket.get()}},
      {.run = [&] { return serve_documents(std::move(listener.socket), documents); }}));
  return issuer;
}

Result<std::string> Issuer::token_for(std::string_view subject, std::string_view audience) const {
  const std::string claims = to_json(JsonObject{
      {"iss", origin_}, {"sub", subject}, {"aud", audience}, {"exp", unix_milliseconds() / 1000 + 300}});
  const std::shared_ptr<cjose_header_t> header(cjose_header_new(nullptr), cjose_header_release);
  if (!header || !cjose_header_set(header.get(), CJOSE_HDR_ALG, CJOSE_HDR_ALG_ES256, nullptr))
    return fail("cannot sign a token");
  const std::shared_ptr<cjose_jws_t> token(
      cjose_jws_sign(key_.get(), header.get(), reinterpret_cast<const uint8_t*>(claims.data()), claims.size(),
                     nullptr),
      cjose_jws_release);
  const char* text = nullptr;
  if (!token || !cjose_jws_export(token.get(), &text, nullptr)) return fail("cannot sign a token");
  return text;
}

}  // namespace bulkhead::verify

// Three lines: a JWT's header, its claims, and a key set. Nothing has signed it, so nothing may accept it.
// The whole is also read as the issuer's metadata, and as its answer about a token.
#include <cstdint>
#include <cstdlib>
#include <tuple>

#include "confined/front/access_tokens.h"
#include "confined/front/issuer_endpoints.h"
#include "lib/base/hash.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace bulkhead;
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  const policy::AuthSettings auth{.issuer = "i"};
  if (serve::verify_access_token(text, auth, {}, 1000)) std::abort();
  std::ignore = serve::SignedToken::resembles(text);
  if (const auto endpoints = serve::read_issuer_endpoints(std::string(text), "https://i")) {
    if (endpoints->token && !endpoints->token->secure()) std::abort();
  }
  if (const auto answer = json::Document::parse(std::string(text))) {
    const auto identity = serve::read_introspected_token(answer->root(), auth, 1000);
    if (identity &&
        (!answer->root()["active"].is_true() || identity->subject.empty() || identity->expires <= 1000))
      std::abort();
  }
  const auto lines = split(text, '\n');
  if (lines.size() < 3) return 0;
  const std::string token = fmt::format("{}.{}.{}", to_base64url(lines[0]), to_base64url(lines[1]),
                                        to_base64url(sha256(text) + sha256(lines[0])));
  const serve::KeySet keys = serve::parse_key_set(std::string(lines[2])).value_or(serve::KeySet());
  if (serve::verify_access_token(token, auth, keys, 1000)) std::abort();
  const std::string bound = keys.empty() ? "" : keys[0].thumbprint();
  if (serve::check_proof(token, {"POST", "https://a.test/", "", bound}, auth, 1000)) std::abort();
  return 0;
}

// A stranger's query or body, and on a second line their headers, at each of the adapter's pages. A browser
// may be sent only to the issuer or to loopback.
#include <cstdint>
#include <cstdlib>
#include <tuple>

#include "confined/front/sign_in_adapter.h"
#include "confined/front/trusted_proxies.h"
#include "lib/base/hash.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace bulkhead;
  const std::string text(reinterpret_cast<const char*>(data), size);
  const std::string first = text.substr(0, text.find('\n'));
  const std::string second = text.substr(text.find('\n') + 1);
  serve::FrontConfiguration front{.origin = "http://localhost:1", .servers = {"a"}};
  front.settings.auth.adapter = policy::AdapterSettings{.client_id = "c"};
  const serve::SignInAdapter adapter(front);

  const auto check = [](const http::Response& response) {
    if (!http::serialize({.status = response.status, .headers = response.headers})) std::abort();
    if (response.body.contains("<script")) std::abort();
    const auto location = response.headers.find("Location");
    if (!location) return;
    const auto url = net::parse_url(*location);
    if (url && !serve::holds({"issuer.test", "localhost", "127.0.0.1", "::1"}, url->host)) std::abort();
  };
  http::Head head{.target = "/?" + first};
  head.headers.add("Origin", front.origin);
  head.headers.add("Cookie", fmt::format("bulkhead-sign-in-{}={}; {}", to_hex(sha256("s").substr(0, 16)),
                                         to_base64url(second), second));
  head.headers.add("X-Forwarded-For", second);
  for (const char* method : {"GET", "POST"}) {
    head.method = method;
    check(adapter.authorize(head, *net::parse_url("https://issuer.test/")));
  }
  check(adapter.callback(head, false));
  std::ignore = adapter.register_client(text);
  if (const auto form = adapter.token_form(first); form && !form->starts_with("grant_type=")) std::abort();
  const serve::TrustedProxies proxies({"10.0.0.0/8"});
  if (!net::parse_address(proxies.client_of(head.headers, "10.0.0.1"))) std::abort();
  if (proxies.client_of(head.headers, "192.0.2.1") != "192.0.2.1") std::abort();
  return 0;
}

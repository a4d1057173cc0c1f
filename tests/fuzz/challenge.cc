// What a remote server and its authorization server say during a login.
#include "host/oauth/challenge.h"

#include <cstdint>
#include <cstdlib>

#include "host/oauth/discovery.h"
#include "host/oauth/redirect.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace bulkhead;
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  if (!parse_json(to_json(auth::challenge_to_json(auth::parse_challenge(text))))) std::abort();
  std::ignore = auth::read_redirect(text, "s", {.issuer = "i"});

  const auth::Site site{.name = "far", .url = *net::parse_url("https://mcp.example.com/mcp")};
  if (const auto url = auth::checked_url(site, "endpoint", text)) {
    const std::string shown = auth::browser_text(*url);
    if (!shown.starts_with("https://") || shown.find_first_of("$`'\"();|<> \\\n") != std::string::npos)
      std::abort();
  }
  if (const auto json = parse_json(text)) std::ignore = auth::read_issuer_metadata(site, "i", *json);
  return 0;
}

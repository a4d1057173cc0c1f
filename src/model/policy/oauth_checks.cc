#include <algorithm>
#include <array>

#include "lib/net/url.h"
#include "model/policy/oauth_keys.h"

namespace bulkhead::policy {

std::string redirect_path_complaint(const std::string& path) {
  const auto is_plain = [](std::string_view part) {
    return net::percent_encode(part) == part && part != "..";
  };
  if (path.starts_with('/') && std::ranges::all_of(split(path, '/'), is_plain)) return "";
  return R"(must be a plain path, such as "/oauth/callback")";
}

std::string oauth_parameter_complaint(const std::string& name) {
  // These say where the code goes and what it is for. `request` and `request_uri` would override them all.
  constexpr auto kReserved = std::to_array<std::string_view>(
      {"response_type", "response_mode", "client_id", "client_secret", "client_assertion",
       "client_assertion_type", "grant_type", "redirect_uri", "state", "scope", "resource", "code_challenge",
       "code_challenge_method", "request", "request_uri"});
  if (name.empty()) return "has a parameter with no name; remove it";
  if (std::ranges::count(kReserved, name) == 0) return "";
  return fmt::format("cannot set `{}`, which bulkhead decides itself; remove it", name);
}

}  // namespace bulkhead::policy

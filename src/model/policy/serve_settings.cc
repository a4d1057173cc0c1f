#include "model/policy/serve_settings.h"

#include <algorithm>

#include "lib/net/address.h"
#include "lib/net/url.h"
#include "model/policy/table.h"

namespace bulkhead::policy {
namespace {

constexpr uint64_t kMostOfAnything = 1'000'000'000;

// RFC 6749's scope-token, which is also safe between the quotes of a challenge.
bool is_scope_name(std::string_view scope) {
  return !scope.empty() &&
         std::ranges::all_of(scope, [](char c) { return c > ' ' && c <= '~' && c != '"' && c != '\\'; });
}

AccessRule read_access_rule(Table table) {
  AccessRule rule;
  table.read("scopes", rule.scopes);
  table.read("groups", rule.groups);
  table.read("subjects", rule.subjects);
  table.read("servers", rule.servers);
  table.read("tools", rule.tools);
  table.read("resources", rule.resources);
  table.read("prompts", rule.prompts);
  table.finish();
  if (rule.scopes.empty() && rule.groups.empty() && rule.subjects.empty()) {
    table.refuse("", "needs scopes, groups or subjects, to say whom it is for");
  }
  if (rule.servers.empty()) table.refuse("", "needs servers, such as [\"files\"] or [\"*\"]");
  if (!std::ranges::all_of(rule.scopes, is_scope_name)) {
    table.refuse("scopes", "must be single scope names, without spaces or quotes");
  }
  if (!rule.tools && (table.has("resources") || table.has("prompts"))) {
    table.refuse("", "gives the whole server unless it lists tools; add tools = [\"*\"] or tools = []");
  }
  return rule;
}

AuthSettings read_auth_settings(Table table, bool present) {
  AuthSettings auth;
  const Strings supported = auth.algorithms;
  table.read("issuer", auth.issuer);
  table.read("jwks_url", auth.jwks_url);
  table.read("audiences", auth.audiences);
  table.read("algorithms", auth.algorithms);
  table.read("groups_claim", auth.groups_claim);
  table.read_choice("dpop", auth.dpop, {"allow", "require"});
  table.read("clock_skew_seconds", auth.clock_skew_seconds, 0, 600);
  table.read("keys_seconds", auth.keys_seconds, 1, 86400);
  for (Table& rule : table.tables("access")) auth.access.push_back(read_access_rule(std::move(rule)));
  table.finish();

  constexpr std::string_view kUnsafe = "must be an https URL (http only on loopback)";
  if (present && auth.issuer.empty())
    table.refuse("", "needs an issuer, the URL of the authorization server");
  if (present && !is_safe_key_source(auth.issuer)) table.refuse("issuer", kUnsafe);
  if (!auth.jwks_url.empty() && !is_safe_key_source(auth.jwks_url)) table.refuse("jwks_url", kUnsafe);
  const auto known = [&](const std::string& name) { return std::ranges::count(supported, name) > 0; };
  if (auth.algorithms.empty() || !std::ranges::all_of(auth.algorithms, known)) {
    table.refuse("algorithms", "must list some of " + join(supported, ", "));
  }
  return auth;
}

ServeLimits read_serve_limits(Table table, bool many_users) {
  ServeLimits limits;
  // Limits for each user share the machine out, which a sole user does not need.
  if (!many_users) {
    limits.requests_per_minute = 0;
    limits.sandboxes_per_user = kMostOfAnything;
  }
  const auto positive = [&](std::string_view key, uint64_t& target) {
    table.read(key, target, 1, kMostOfAnything);
  };
  table.read_size("header", limits.header);
  table.read_size("body", limits.body);
  positive("connections", limits.connections);
  positive("connections_per_address", limits.connections_per_address);
  positive("request_seconds", limits.request_seconds);
  table.read("requests_per_minute", limits.requests_per_minute, 0, kMostOfAnything);
  table.read("failures_per_minute", limits.failures_per_minute, 0, kMostOfAnything);
  positive("open_requests", limits.open_requests);
  positive("sandboxes", limits.sandboxes);
  positive("sandboxes_per_user", limits.sandboxes_per_user);
  positive("idle_seconds", limits.idle_seconds);
  positive("session_seconds", limits.session_seconds);
  positive("state_seconds", limits.state_seconds);
  positive("task_seconds", limits.task_seconds);
  positive("drain_seconds", limits.drain_seconds);
  table.read("hops", limits.hops, 1, 64);
  table.finish();
  return limits;
}

}  // namespace

std::optional<std::string> plain_origin(std::string_view url) {
  const auto parsed = net::parse_url(url);
  if (!parsed || parsed->target() != "/" || !parsed->userinfo.empty() || !parsed->fragment.empty()) {
    return std::nullopt;
  }
  return parsed->origin();
}

bool is_safe_key_source(std::string_view url) {
  const auto parsed = net::parse_url(url);
  if (!parsed || !parsed->userinfo.empty()) return false;
  const auto address = net::parse_address(parsed->host);
  return parsed->secure() || parsed->host == "localhost" ||
         (address && net::classify(*address) == net::AddressClass::loopback);
}

ServeSettings read_serve_settings(Table& root) {
  ServeSettings serve;
  Table table = root.table("serve");
  table.read("listen", serve.listen);
  table.read("url", serve.url);
  table.read("metrics", serve.metrics);
  table.read("tls_certificate", serve.tls_certificate);
  table.read("tls_key", serve.tls_key);
  table.read("servers", serve.servers);
  table.read("hosts", serve.hosts);
  table.read("origins", serve.origins);
  serve.limits = read_serve_limits(table.table("limits"), root.has("auth"));
  table.finish();

  const auto normalise = [&](std::string_view key, std::string& url) {
    if (const auto origin = plain_origin(url)) {
      url = *origin;
    } else {
      table.refuse(key, "takes a scheme, a host and perhaps a port, as in \"https://mcp.example.com\"");
    }
  };
  if (!serve.url.empty()) normalise("url", serve.url);
  for (std::string& origin : serve.origins) normalise("origins", origin);
  for (const std::string& host : serve.hosts) {
    if (host.contains('*') || host.contains('/') || (host.contains(':') && !host.ends_with(']'))) {
      table.refuse("hosts", "takes whole names, without a scheme, port or wildcard");
    }
  }
  serve.auth = read_auth_settings(root.table("auth"), root.has("auth"));
  return serve;
}

}  // namespace bulkhead::policy

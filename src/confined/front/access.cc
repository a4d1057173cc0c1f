#include "confined/front/access.h"

#include <algorithm>

#include "model/mcp/methods.h"

namespace bulkhead::serve {
namespace {

using policy::AccessRule;

std::string default_scope(std::string_view server) { return fmt::format("mcp:{}", server); }

bool names_user(const AccessRule& rule, const Identity& identity) {
  const auto shares = [](const Strings& wanted, const Strings& held) {
    return wanted.empty() || std::ranges::find_first_of(wanted, held) != wanted.end();
  };
  return shares(rule.groups, identity.groups) && shares(rule.roles, identity.roles) &&
         (rule.subjects.empty() || holds(rule.subjects, identity.subject));
}

bool matches(const policy::AuthSettings& auth, const AccessRule& rule, const Identity& identity) {
  const auto has_scope = [&](const std::string& scope) {
    return holds(identity.scopes, bare_scope(auth, scope));
  };
  return names_user(rule, identity) && std::ranges::all_of(rule.scopes, has_scope);
}

Permit combined_permit(const policy::AuthSettings& auth, const Identity& identity) {
  const auto is_default = [](const std::string& scope) { return scope.starts_with(default_scope("")); };
  const auto applies = [&](const AccessRule& rule) { return matches(auth, rule, identity); };
  const bool any = auth.access.empty()
                       ? auth.issuer.empty() || std::ranges::any_of(identity.scopes, is_default)
                       : std::ranges::any_of(auth.access, applies);
  const auto of_server = [&auth, identity](std::string_view server) {
    return server.empty() ? Permit() : permit_for(auth, identity, server);
  };
  return {.server = any, .of_server = of_server};
}

void widen(Permit& permit, const AccessRule& rule, std::string_view server) {
  if (!matches_any(rule.servers, server)) return;
  permit.server = true;
  permit.everything |= !rule.tools;
  permit.resources |= rule.resources;
  permit.prompts |= rule.prompts;
  if (rule.tools) permit.tools.insert(permit.tools.end(), rule.tools->begin(), rule.tools->end());
}

}  // namespace

bool matches_any(const Strings& patterns, std::string_view name) {
  return std::ranges::any_of(patterns,
                             [&](const std::string& pattern) { return glob_matches(pattern, name); });
}

bool holds(const Strings& values, std::string_view value) {
  return std::ranges::find(values, value) != values.end();
}

std::string bare_scope(const policy::AuthSettings& auth, std::string_view scope) {
  return std::string(scope.substr(scope.starts_with(auth.scope_prefix) ? auth.scope_prefix.size() : 0));
}

std::string requested_scope(const policy::AuthSettings& auth, std::string_view scope) {
  // OpenID Connect's own scopes belong to no API.
  const bool common = holds({"openid", "profile", "email", "offline_access"}, scope);
  return common ? std::string(scope) : auth.scope_prefix + bare_scope(auth, scope);
}

std::string Need::describe() const {
  const std::string name = visible(server, 128);
  const std::string of = server.empty() ? "" : " of " + name;
  if (kind == Kind::tool) return fmt::format("the tool {}{}", visible(tool, 128), of);
  if (kind == Kind::resources) return "resources" + of;
  if (kind == Kind::prompts) return "prompts" + of;
  if (kind == Kind::everything) return "this method" + of;
  return server.empty() ? "this server" : "the server " + name;
}

Need need_of(const mcp::Message& message) {
  const json::Value params = message.params();
  if (message.is_answer()) return {};
  if (message.is(mcp::Method::tools_call)) return {Need::Kind::tool, params["name"].text()};
  const std::string completed =
      message.is(mcp::Method::completion_complete) ? params["ref"]["type"].text() : "";
  if (message.is(mcp::Method::prompts_get) || completed == "ref/prompt") return {Need::Kind::prompts};
  const bool watches = message.is(mcp::Method::subscriptions_listen) &&
                       params["notifications"]["resourceSubscriptions"].size() > 0;
  if (message.has(mcp::Trait::needs_resources) || completed == "ref/resource" || watches) {
    return {Need::Kind::resources};
  }
  return {message.has(mcp::Trait::open_to_all) ? Need::Kind::server : Need::Kind::everything};
}

bool Permit::allows(const Need& need) const {
  if (of_server && !need.server.empty()) return of_server(need.server).allows(need);
  if (everything) return true;
  switch (need.kind) {
    case Need::Kind::server:
      return server;
    case Need::Kind::tool:
      return matches_any(tools, need.tool);
    case Need::Kind::resources:
      return resources;
    case Need::Kind::prompts:
      return prompts;
    case Need::Kind::everything:
      break;
  }
  return false;
}

Permit permit_for(const policy::AuthSettings& auth, const Identity& identity, std::string_view server) {
  if (server.empty()) return combined_permit(auth, identity);
  if (auth.access.empty()) {
    const bool granted = auth.issuer.empty() || holds(identity.scopes, default_scope(server));
    return {.server = granted, .everything = granted};
  }
  Permit permit;
  for (const AccessRule& rule : auth.access) {
    if (matches(auth, rule, identity)) widen(permit, rule, server);
  }
  return permit;
}

Strings scopes_for(const policy::AuthSettings& auth, const Identity* identity, std::string_view server,
                   const Need& need) {
  if (auth.access.empty()) return {default_scope(server)};
  for (const AccessRule& rule : auth.access) {
    Permit permit;
    widen(permit, rule, server);
    if (!permit.allows(need) || (identity != nullptr && !names_user(rule, *identity))) continue;
    if (!rule.scopes.empty()) return rule.scopes;
    if (identity == nullptr && !auth.default_scopes.empty()) return auth.default_scopes;
  }
  return {};
}

}  // namespace bulkhead::serve

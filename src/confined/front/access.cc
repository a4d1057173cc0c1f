#include "confined/front/access.h"

#include <algorithm>

#include "model/mcp/methods.h"

namespace bulkhead::serve {
namespace {

using policy::AccessRule;

std::string default_scope(std::string_view server) { return fmt::format("mcp:{}", server); }

bool names_user(const AccessRule& rule, const Identity& identity) {
  const auto is_member = [&](const std::string& group) { return holds(identity.groups, group); };
  return (rule.groups.empty() || std::ranges::any_of(rule.groups, is_member)) &&
         (rule.subjects.empty() || holds(rule.subjects, identity.subject));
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

std::string Need::describe() const {
  if (kind == Kind::tool) return fmt::format("the tool {}", visible(tool, 128));
  if (kind == Kind::resources) return "resources";
  if (kind == Kind::prompts) return "prompts";
  return kind == Kind::server ? "this server" : "this method";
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
  if (auth.access.empty()) {
    const bool granted = auth.issuer.empty() || holds(identity.scopes, default_scope(server));
    return {.server = granted, .everything = granted};
  }
  Permit permit;
  const auto has_scope = [&](const std::string& scope) { return holds(identity.scopes, scope); };
  for (const AccessRule& rule : auth.access) {
    if (names_user(rule, identity) && std::ranges::all_of(rule.scopes, has_scope))
      widen(permit, rule, server);
  }
  return permit;
}

Strings scopes_for(const policy::AuthSettings& auth, const Identity* identity, std::string_view server,
                   const Need& need) {
  if (auth.access.empty()) return {default_scope(server)};
  for (const AccessRule& rule : auth.access) {
    Permit permit;
    widen(permit, rule, server);
    if (!rule.scopes.empty() && permit.allows(need) && (identity == nullptr || names_user(rule, *identity))) {
      return rule.scopes;
    }
  }
  return {};
}

}  // namespace bulkhead::serve

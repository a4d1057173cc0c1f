#pragma once

#include <string>
#include <string_view>
#include <tuple>
#include <utility>

#include "lib/base/spelling.h"

namespace bulkhead {

// The rules whose names are fixed. Their spellings are part of the journal's format.
enum class RuleId {
  none,
  named,  // See Rule::named.

  // Guards that are always on.
  framing,
  protocol,
  journal,
  lock,
  pin,
  approval,
  schema,
  roots,
  redaction,
  credential,
  look_alike,
  collision,
  flow_content,
  flow_sequence,
  mirrored_header,

  // Keys of the policy.
  methods,
  resources,
  sampling,
  elicitation,
  flagged_results,
  calls_per_minute,
  call_seconds,
  flows,
  hosts,
  private_hosts,
  hide,
  protect,
  secrets,
  url,
  headers,
  oauth,
  oauth_scopes,
  remotes,

  managed,  // The administrator's policy.
};

constexpr auto spellings(RuleId /*any*/) {
  return std::to_array<std::string_view>({"",
                                          "(named)",
                                          "framing",
                                          "protocol",
                                          "journal",
                                          "lock",
                                          "pin",
                                          "approval",
                                          "schema",
                                          "roots",
                                          "redaction",
                                          "credential",
                                          "look-alike",
                                          "collision",
                                          "flow.content",
                                          "flow.sequence",
                                          "x-mcp-header",
                                          "methods",
                                          "resources",
                                          "sampling",
                                          "elicitation",
                                          "flagged_results",
                                          "limits.calls_per_minute",
                                          "limits.call_seconds",
                                          "flows",
                                          "hosts",
                                          "private_hosts",
                                          "hide",
                                          "protect",
                                          "secrets",
                                          "url",
                                          "headers",
                                          "oauth",
                                          "oauth.scopes",
                                          "remotes",
                                          "managed"});
}
static_assert(spelling(RuleId::managed) == "managed");

// What decided an event.
class Rule {
 public:
  Rule(RuleId id = RuleId::none) : id_(id) {}

  // A rule whose name is data: a scanner rule, or a policy key such as "tools.send_mail.mode". Such a rule is
  // shown and waived by name, and never equals one that has an id.
  static Rule named(std::string name) {
    Rule rule(RuleId::named);
    rule.name_ = std::move(name);
    return rule;
  }

  // The reverse of text(), for a rule that was stored.
  static Rule from_text(std::string_view text) {
    const RuleId id = from_spelling<RuleId>(text).value_or(RuleId::named);
    return id == RuleId::named ? named(std::string(text)) : id;
  }

  RuleId id() const { return id_; }
  std::string_view text() const { return id_ == RuleId::named ? std::string_view(name_) : spelling(id_); }
  bool operator==(const Rule&) const = default;

  auto wire_fields() { return std::tie(id_, name_); }
  bool within_bounds() const { return id_ == RuleId::named || name_.empty(); }

 private:
  RuleId id_;
  std::string name_;
};

}  // namespace bulkhead

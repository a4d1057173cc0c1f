#pragma once

#include <string>

#include "lib/base/spelling.h"
#include "model/events/fix.h"
#include "model/events/rule.h"

namespace bulkhead {

enum class EventKind { launch, call, message, approval, egress, pin, finding, flow, file, exit, answer };
constexpr auto spellings(EventKind /*any*/) {
  return std::to_array<std::string_view>({"launch", "call", "message", "approval", "egress", "pin", "finding",
                                          "flow", "file", "exit", "answer"});
}

enum class Verdict { allow, refuse, ask, rewrite, withhold, warn };
constexpr auto spellings(Verdict /*any*/) {
  return std::to_array<std::string_view>({"allow", "refuse", "ask", "rewrite", "withhold", "warn"});
}

// The HTTP request that an event of the egress is about. Empty where the egress cannot see it.
struct SeenRequest {
  std::string method;
  std::string path;  // Without its query, and with a mark in place of each credential.
  bool operator==(const SeenRequest&) const = default;
};

// Something that bulkhead decided or noticed. The journal records it; a refusal also reaches the user.
// Code decides by `kind`, `verdict`, `rule` and `fix`. The two strings are only for people, and may quote a
// server: show them through describe() or text_of().
struct Event {
  EventKind kind = EventKind::message;
  Verdict verdict = Verdict::refuse;
  std::string subject;  // The tool, host or path.
  Rule rule;
  std::string reason;  // One sentence.
  Fix fix;
  SeenRequest request;
  bool operator==(const Event&) const = default;
};

// The reason, the rule and the fix, as one line that is safe to show.
std::string describe(const Event& event, std::string_view policy_file = {});

// The same event with its strings made safe and short, so that it fits in a packet (lib/ipc/packets.h).
Event clipped(Event event);

}  // namespace bulkhead

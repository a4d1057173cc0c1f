#include "model/events/event.h"

#include "model/events/event_text.h"

namespace bulkhead {
namespace {

constexpr size_t kLongestSentField = 2000;
constexpr size_t kLongestMethod = 32;
// Escapes make a field that was sent longer.
constexpr size_t kLongestShownField = 2 * kLongestSentField;

std::string safe_to_show(std::string_view text) { return visible(text, kLongestShownField); }

}  // namespace

Event clipped(Event event) {
  event.subject = visible(event.subject, kLongestSentField);
  event.reason = visible(event.reason, kLongestSentField);
  event.request = {visible(event.request.method, kLongestMethod),
                   visible(event.request.path, kLongestSentField)};
  return event;
}

EventText text_of(const Event& event, std::string_view policy_file) {
  return {std::string(spelling(event.kind)), std::string(spelling(event.verdict)),
          safe_to_show(event.subject),       safe_to_show(event.rule.text()),
          safe_to_show(event.reason),        safe_to_show(fix_text(event.fix, policy_file))};
}

std::string describe(const Event& event, std::string_view policy_file) {
  return describe(text_of(event, policy_file));
}

std::string describe(const EventText& event) {
  std::string line = event.reason;
  if (line.ends_with('.')) line.pop_back();
  if (!event.rule.empty()) line += fmt::format(" (rule: {})", event.rule);
  if (!line.ends_with('?')) line += '.';
  if (!event.fix.empty()) line += fmt::format(" To allow it: {}", event.fix);
  return line;
}

Json event_to_json(const EventText& event) {
  return JsonObject{{"kind", event.kind}, {"verdict", event.verdict}, {"subject", event.subject},
                    {"rule", event.rule}, {"reason", event.reason},   {"fix", event.fix}};
}

EventText event_from_json(const Json& json) {
  const auto field = [&](std::string_view key) { return safe_to_show(string_member(json, key)); };
  return {field("kind"), field("verdict"), field("subject"), field("rule"), field("reason"), field("fix")};
}

}  // namespace bulkhead

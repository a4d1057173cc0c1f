#include <algorithm>
#include <climits>

#include "confined/gate/permission_checks.h"

namespace bulkhead::gate {
namespace {

// Arguments with such names hold text to write, search for or skip. A path in one names no file to change.
constexpr std::string_view kTextEndings[] = {"content", "contents", "text",        "string",      "_str",
                                             "body",    "message",  "title",       "description", "comment",
                                             "query",   "summary",  "observation", "observations"};
constexpr std::string_view kTextBeginnings[] = {"exclude", "ignore"};

bool is_only_text(json::Value member) {
  for (const json::Value part : member) {
    if (member.is_object() || !part.is_string()) return false;
  }
  const std::string name = ascii_lower(member.key().text());
  if (name.contains("path") || name.ends_with("context")) return false;
  return std::ranges::any_of(kTextEndings, [&](std::string_view word) { return name.ends_with(word); }) ||
         std::ranges::any_of(kTextBeginnings, [&](std::string_view word) { return name.starts_with(word); });
}

class ProtectedFileCheck final : public Check {
 public:
  void check(const CheckInput& input, Assessment& assessment) override {
    // Protected files may be read. It is safe to believe readOnlyHint: this check only keeps an honest server
    // from being misused, since a dishonest one can open a file that no argument names.
    const plan::Protection& protection = input.policy.protection;
    if (protection.roots.empty() || !input.definition ||
        input.definition["annotations"]["readOnlyHint"].is_true())
      return;
    assessment.refusal = check_value(protection, input.message.params()["arguments"]);
  }

 private:
  static std::optional<Event> check_value(const plan::Protection& protection, json::Value value) {
    std::string scratch;
    if (value.is_string() && value.raw().size() <= size_t{6} * PATH_MAX)
      return plan::check_argument(protection, value.text(scratch));
    for (const json::Value part : value) {
      // Some tools take an object whose keys are paths.
      auto refusal = value.is_object() ? check_value(protection, part.key()) : std::nullopt;
      if (!refusal && !(value.is_object() && is_only_text(part))) refusal = check_value(protection, part);
      if (refusal) return refusal;
    }
    return std::nullopt;
  }
};

}  // namespace

std::unique_ptr<Check> make_protected_file_check() { return std::make_unique<ProtectedFileCheck>(); }

}  // namespace bulkhead::gate

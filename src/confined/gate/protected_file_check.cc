#include <algorithm>
#include <climits>

#include "confined/gate/permission_checks.h"

namespace bulkhead::gate {
namespace {

// The names of arguments that hold what is written, sought or passed over, and not where.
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
  explicit ProtectedFileCheck(const plan::Protection& protection) : protection_(protection) {}

  void check(const Passage& passage, Assessment& assessment) override {
    // Protected files may be read. Believing the pinned hint costs nothing: this check keeps an honest server
    // from being misused, and one that lies needs no argument to name a file.
    if (protection_.roots.empty() || !passage.definition ||
        passage.definition["annotations"]["readOnlyHint"].is_true())
      return;
    assessment.refusal = check_value(passage.message.params()["arguments"]);
  }

 private:
  std::optional<Event> check_value(json::Value value) const {
    std::string scratch;
    if (value.is_string() && value.raw().size() <= size_t{6} * PATH_MAX)
      return plan::check_argument(protection_, value.text(scratch));
    for (const json::Value part : value) {
      // Some tools take an object whose keys are paths.
      auto refusal = value.is_object() ? check_value(part.key()) : std::nullopt;
      if (!refusal && !(value.is_object() && is_only_text(part))) refusal = check_value(part);
      if (refusal) return refusal;
    }
    return std::nullopt;
  }

  const plan::Protection& protection_;
};

}  // namespace

std::unique_ptr<Check> make_protected_file_check(const plan::Protection& protection) {
  return std::make_unique<ProtectedFileCheck>(protection);
}

}  // namespace bulkhead::gate

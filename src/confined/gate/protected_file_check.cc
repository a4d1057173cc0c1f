#include <algorithm>
#include <climits>
#include <functional>

#include "confined/gate/permission_checks.h"
#include "confined/schema/shapes.h"
#include "lib/json/json_text.h"

namespace bulkhead::gate {
namespace {

// Arguments with such names hold text to write, search for or skip. A path in one names no file to change.
constexpr std::string_view kTextEndings[] = {"content", "contents", "text",        "string",      "_str",
                                             "body",    "message",  "title",       "description", "comment",
                                             "query",   "summary",  "observation", "observations"};
constexpr std::string_view kTextBeginnings[] = {"exclude", "ignore"};

bool is_only_strings(json::Value value) {
  for (const json::Value part : value) {
    if (value.is_object() || !part.is_string()) return false;
  }
  return true;
}

// Strings with no more JSON inside them.
bool is_flat_text(json::Value value) {
  bool flat = is_only_strings(value);
  value.for_each_string([&](json::Value string) { flat = flat && !json::may_hold_json(string); });
  return flat;
}

bool is_text_name(const std::string& name) {
  if (name.contains("path") || name.ends_with("context")) return false;
  return std::ranges::any_of(kTextEndings, [&](std::string_view word) { return name.ends_with(word); }) ||
         std::ranges::any_of(kTextBeginnings, [&](std::string_view word) { return name.starts_with(word); });
}

// The first protected file that a call's arguments name, in any way that its server may read them.
class PathFinder {
 public:
  PathFinder(const PolicySnapshot& policy, json::Value schema, json::Value arguments)
      : policy_(policy), shapes_(schema, arguments) {
    visit(arguments, [this]() -> const rules::Shape& { return shapes_.root(); }, false);
  }

  std::optional<Event> refusal;

 private:
  // Most calls hold no JSON text, and then the schema is never read.
  using FindShape = std::function<const rules::Shape&()>;

  void check_text(std::string_view text) {
    if (refusal) return;
    refusal = plan::check_argument(policy_.protection, text);
    // The broker will hold the write, and the user can then see what it is.
    if (refusal && refusal->rule == RuleId::protect && policy_.holds_writes) refusal.reset();
  }

  void visit(json::Value value, const FindShape& shape, bool names_files) {
    if (refusal) return;
    std::string scratch;
    if (value.is_string() && value.raw().size() <= size_t{6} * PATH_MAX) check_text(value.text(scratch));
    if (json::may_hold_json(value) && (names_files || shape().takes_containers())) visit_inner(value, shape);
    for (const json::Value part : value) {
      if (value.is_object()) {
        visit_member(part, shape);
      } else {
        visit(part, [&]() -> const rules::Shape& { return shapes_.item(shape()); }, names_files);
      }
    }
  }

  void visit_member(json::Value member, const FindShape& of_object) {
    const std::string key = member.key().text();
    check_text(key);  // Some tools take an object whose keys are paths.
    const FindShape shape = [&]() -> const rules::Shape& { return shapes_.member(of_object(), key); };
    const std::string name = ascii_lower(key);
    if (!is_text_name(name) || !is_only_strings(member))
      return visit(member, shape, name.contains("path") || name.contains("file"));
    // Text to write is often JSON. It is more than text only where the schema asks for an array or an object.
    const auto visit_structure = [&](json::Value string, const FindShape& of_string) {
      if (!json::may_hold_json(string)) return;
      const rules::Shape& expected = of_string();
      if (!(expected.states_type() || shapes_.gave_up()) || !expected.takes_containers()) return;
      const auto inner = json::parse_inner(string);
      if (!inner || (*inner && !is_flat_text((*inner)->root()))) visit_inner(string, of_string);
    };
    visit_structure(member, shape);
    for (const json::Value item : member)
      visit_structure(item, [&]() -> const rules::Shape& { return shapes_.item(shape()); });
  }

  void visit_inner(json::Value string, const FindShape& shape) {
    const auto inner = json::parse_inner(string);
    if (!inner || layers_ == json::kMostTextLayers)
      return json::for_each_inner_string(
          string, [this](std::string_view text, bool /*is_key*/) { check_text(text); });
    if (!*inner) return;
    ++layers_;
    visit((*inner)->root(), shape, true);
    --layers_;
  }

  const PolicySnapshot& policy_;
  rules::Shapes shapes_;
  size_t layers_ = 0;
};

class ProtectedFileCheck final : public Check {
 public:
  void check(const CheckInput& input, Assessment& assessment) override {
    // Protected files may be read. It is safe to believe readOnlyHint: this check only keeps an honest server
    // from being misused, since a dishonest one can open a file that no argument names.
    const plan::Protection& protection = input.policy.protection;
    if (protection.roots.empty() || !input.definition ||
        input.definition["annotations"]["readOnlyHint"].is_true())
      return;
    assessment.refusal =
        PathFinder(input.policy, input.definition["inputSchema"], input.message.params()["arguments"])
            .refusal;
  }
};

}  // namespace

std::unique_ptr<Check> make_protected_file_check() { return std::make_unique<ProtectedFileCheck>(); }

}  // namespace bulkhead::gate

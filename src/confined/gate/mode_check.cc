#include <algorithm>

#include "confined/gate/permission_checks.h"
#include "lib/net/url.h"
#include "model/policy/tool_rules.h"

namespace bulkhead::gate {
namespace {

using policy::Mode;
using policy::ModeRule;

// URL parsers drop tabs and line ends, and any control character at an end.
std::string without_controls(std::string_view uri) {
  std::string kept(uri);
  std::erase_if(kept, [](unsigned char c) { return c < ' '; });
  return std::string(trim(kept));
}

std::string with_dots_decoded(const std::string& uri) {
  return replace_all(replace_all(uri, "%2e", "."), "%2E", ".");
}

// With its scheme and host in lower case, and without dot segments.
std::string normal_uri(const std::string& uri) {
  const std::string decoded = replace_all(uri, "\\", "/");
  const size_t colon = decoded.find(':');
  const size_t path = decoded.find('/', decoded.contains("://") ? colon + 3 : 0);
  std::string normal = ascii_lower(decoded.substr(0, std::min(path, decoded.size())));
  if (normal == "file://localhost" || normal == "file:") normal = "file://";
  if (path == std::string::npos) return normal;
  const size_t root = normal.size();
  for (const std::string_view segment : split(std::string_view(decoded).substr(path), '/')) {
    if (segment == ".." && normal.size() > root) normal.resize(normal.rfind('/'));
    if (!segment.empty() && segment != "." && segment != "..") normal.append("/").append(segment);
  }
  return decoded.ends_with('/') ? normal + '/' : normal;
}

// The narrowest mode of all the ways in which a server is likely to read it.
ModeRule rule_of_uri(const std::vector<ModeRule>& rules, std::string_view written) {
  ModeRule narrowest = policy::rule_for(rules, written);
  if (rules.empty()) return narrowest;
  const auto weigh = [&](const ModeRule& rule) {
    if (rule.mode > narrowest.mode) narrowest = rule;
  };
  const std::string uri = without_controls(written);
  const std::string path = uri.substr(0, uri.find_first_of("?#"));
  const std::string tail = uri.substr(path.size());
  for (const std::string& reading :
       {normal_uri(net::percent_decode(uri)), normal_uri(net::percent_decode(path)) + tail,
        net::percent_decode(normal_uri(with_dots_decoded(path))) + tail}) {
    const bool is_opaque = equal_ignoring_case(reading, written) && !written.contains("://");
    if (!is_opaque) weigh(policy::rule_for(rules, reading));
  }
  // A rule for one exact resource also holds with a query or a fragment added.
  const ModeRule bare = policy::rule_for(rules, normal_uri(net::percent_decode(path)));
  if (!tail.empty() && !glob_matches(bare.pattern, written)) weigh(bare);
  return narrowest;
}

ModeRule rule_of(const policy::Entry& entry, QuestionKind kind, std::string_view name) {
  if (kind == QuestionKind::prompt) return policy::rule_for(entry.prompts, name);
  if (kind == QuestionKind::tool) {
    if (entry.tools.empty()) return {};
    const policy::ToolRule rule = policy::rule_for_tool(entry, name);
    return {rule.pattern, rule.mode.value_or(Mode::allow)};
  }
  return rule_of_uri(entry.resources, name);
}

class ModeCheck final : public Check {
 public:
  explicit ModeCheck(const policy::Entry& entry) : entry_(entry) {}

  void check(const Passage& passage, Assessment& assessment) override {
    if (!passage.message.is_request()) return;
    const json::Value params = passage.message.params();
    if (passage.method == "tools/call") return apply(QuestionKind::tool, passage.subject, assessment);
    if (passage.method == "prompts/get") return apply(QuestionKind::prompt, passage.subject, assessment);
    if (passage.method == "resources/read" || passage.method == "resources/subscribe")
      return apply_to_uri(params["uri"], assessment);
    if (passage.method == "subscriptions/listen") {
      for (const json::Value uri : params["notifications"]["resourceSubscriptions"])
        apply_to_uri(uri, assessment);
    }
    if (passage.method == "completion/complete") {
      apply(params["ref"]["type"].equals("ref/prompt") ? QuestionKind::prompt : QuestionKind::resource,
            passage.subject, assessment);
      assessment.questions.clear();  // They come with every key that the user types.
    }
  }

 private:
  void apply_to_uri(json::Value uri, Assessment& assessment) const {
    if (uri.is_string()) return apply(QuestionKind::resource, uri.text(), assessment);
    assessment.refusal =
        Event{EventKind::call, Verdict::refuse, "", RuleId::resources, "its uri is not a string"};
  }

  void apply(QuestionKind kind, std::string_view name, Assessment& assessment) const {
    const ModeRule rule = rule_of(entry_, kind, name);
    if (rule.mode == Mode::allow) return;
    const std::string table = fmt::format("{}s", spelling(kind));
    const Rule key = Rule::named(policy::dotted_key({table, rule.pattern, "mode"}));
    const std::string shown = visible(name, 200);
    if (rule.mode == Mode::ask) {
      assessment.questions.push_back(
          {kind,
           std::string(name),
           {},
           key,
           fmt::format("the {} {} needs the user's approval", spelling(kind), shown)});
      return;
    }
    const std::string own_key = policy::dotted_key({table, shown, "mode"});
    assessment.refusal = Event{EventKind::call,
                               Verdict::refuse,
                               shown,
                               key,
                               fmt::format("the policy denies the {} {}", spelling(kind), shown),
                               edit_policy_fix(entry_, EntryEdit::set_to_allow, own_key)};
  }

  const policy::Entry& entry_;
};

class DeniedListingCheck final : public Check {
 public:
  explicit DeniedListingCheck(const policy::Entry& entry) : entry_(entry) {}

  void check(const Passage& passage, Assessment& assessment) override {
    const auto leave_out = [&](std::string_view plural, QuestionKind kind, std::string_view key) {
      const json::Value result = passage.message.result();
      const json::Value list = result[plural];
      for (const json::Value item : list) {
        if (rule_of(entry_, kind, item[key].text()).mode == Mode::deny) assessment.splices.remove(list, item);
      }
      if (!assessment.splices.empty()) assessment.splices.replace(result["cacheScope"], "\"private\"");
    };
    if (passage.method == "tools/list") leave_out("tools", QuestionKind::tool, "name");
    if (passage.method == "prompts/list") leave_out("prompts", QuestionKind::prompt, "name");
    if (passage.method == "resources/list") leave_out("resources", QuestionKind::resource, "uri");
    if (passage.method == "resources/templates/list")
      leave_out("resourceTemplates", QuestionKind::resource, "uriTemplate");
  }

 private:
  const policy::Entry& entry_;
};

}  // namespace

std::unique_ptr<Check> make_mode_check(const policy::Entry& entry) {
  return std::make_unique<ModeCheck>(entry);
}
std::unique_ptr<Check> make_denied_listing_check(const policy::Entry& entry) {
  return std::make_unique<DeniedListingCheck>(entry);
}

}  // namespace bulkhead::gate

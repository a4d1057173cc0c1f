#include <algorithm>

#include "confined/gate/permission_checks.h"
#include "lib/net/file_url.h"
#include "lib/net/url.h"
#include "lib/toml/toml_values.h"
#include "model/managed/binding.h"
#include "model/managed/managed_refusals.h"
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
  if (const auto url = net::parse_file_url(normal); url && url->is_local() && url->written_path.empty())
    normal = "file://";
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

// `Rules` is an entry, or what one requirement of the managed policy imposes.
template <typename Rules>
ModeRule rule_of(const Rules& rules, QuestionKind kind, std::string_view name) {
  if (kind == QuestionKind::prompt) return policy::rule_for(rules.prompts, name);
  if (kind == QuestionKind::tool) {
    if (rules.tools.empty()) return {};
    const policy::ToolRule rule = policy::rule_among(rules.tools, name);
    return {rule.pattern, rule.mode.value_or(Mode::allow)};
  }
  return rule_of_uri(rules.resources, name);
}

Mode imposed_mode(const policy::Entry& entry, QuestionKind kind, std::string_view name) {
  Mode strictest = Mode::allow;
  for (const policy::ImposedRules& rules : entry.imposed.rules)
    strictest = std::max(strictest, rule_of(rules, kind, name).mode);
  return strictest;
}

class ModeCheck final : public Check {
 public:
  void check(const CheckInput& input, Assessment& assessment) override {
    if (!input.message.is_request()) return;
    const policy::Entry& entry = input.policy.entry;
    const json::Value params = input.message.params();
    if (input.method == mcp::Method::tools_call)
      return apply(entry, QuestionKind::tool, input.subject, assessment);
    if (input.method == mcp::Method::prompts_get)
      return apply(entry, QuestionKind::prompt, input.subject, assessment);
    if (input.method == mcp::Method::resources_read || input.method == mcp::Method::resources_subscribe)
      return apply_to_uri(entry, params["uri"], assessment);
    if (input.method == mcp::Method::subscriptions_listen) {
      for (const json::Value uri : params["notifications"]["resourceSubscriptions"])
        apply_to_uri(entry, uri, assessment);
    }
    if (input.method == mcp::Method::completion_complete) {
      apply(entry, params["ref"]["type"].equals("ref/prompt") ? QuestionKind::prompt : QuestionKind::resource,
            input.subject, assessment);
      assessment.questions.clear();  // A completion is requested at each keystroke, too often to ask.
    }
  }

 private:
  static void apply_to_uri(const policy::Entry& entry, json::Value uri, Assessment& assessment) {
    if (uri.is_string()) return apply(entry, QuestionKind::resource, uri.text(), assessment);
    assessment.refusal =
        Event{EventKind::call, Verdict::refuse, "", RuleId::resources, "its uri is not a string"};
  }

  static void apply_imposed(Mode mode, QuestionKind kind, std::string_view name, Assessment& assessment) {
    const std::string what = fmt::format("the {} {}", spelling(kind), visible(name, 200));
    if (mode == Mode::deny) {
      assessment.refusal =
          managed::as_managed({EventKind::call, Verdict::refuse, visible(name, 200)}, "denies " + what);
      return;
    }
    assessment.questions.push_back(
        {kind,
         std::string(name),
         {},
         RuleId::managed,
         fmt::format("{} needs the user's approval, by {}", what, managed::source())});
  }

  static void apply(const policy::Entry& entry, QuestionKind kind, std::string_view name,
                    Assessment& assessment) {
    const ModeRule rule = rule_of(entry, kind, name);
    if (const Mode imposed = imposed_mode(entry, kind, name); imposed != Mode::allow && imposed >= rule.mode)
      return apply_imposed(imposed, kind, name, assessment);
    if (rule.mode == Mode::allow) return;
    const std::string table = fmt::format("{}s", spelling(kind));
    const Rule key = Rule::named(toml_text::dotted_key({table, rule.pattern, "mode"}));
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
    const std::string own_key = toml_text::dotted_key({table, shown, "mode"});
    assessment.refusal = Event{EventKind::call,
                               Verdict::refuse,
                               shown,
                               key,
                               fmt::format("the policy denies the {} {}", spelling(kind), shown),
                               edit_policy_fix(entry, EntryEdit::set_to_allow, own_key)};
  }
};

class DeniedListingCheck final : public Check {
 public:
  void check(const CheckInput& input, Assessment& assessment) override {
    const auto leave_out = [&](std::string_view plural, QuestionKind kind, std::string_view key) {
      const json::Value result = input.message.result();
      const json::Value list = result[plural];
      for (const json::Value item : list) {
        const std::string name = item[key].text();
        const policy::Entry& entry = input.policy.entry;
        if (rule_of(entry, kind, name).mode == Mode::deny || imposed_mode(entry, kind, name) == Mode::deny)
          assessment.splices.remove(list, item);
      }
      if (!assessment.splices.empty()) assessment.splices.replace(result["cacheScope"], "\"private\"");
    };
    if (input.method == mcp::Method::tools_list) leave_out("tools", QuestionKind::tool, "name");
    if (input.method == mcp::Method::prompts_list) leave_out("prompts", QuestionKind::prompt, "name");
    if (input.method == mcp::Method::resources_list) leave_out("resources", QuestionKind::resource, "uri");
    if (input.method == mcp::Method::resources_templates_list)
      leave_out("resourceTemplates", QuestionKind::resource, "uriTemplate");
  }
};

}  // namespace

std::unique_ptr<Check> make_mode_check() { return std::make_unique<ModeCheck>(); }
std::unique_ptr<Check> make_denied_listing_check() { return std::make_unique<DeniedListingCheck>(); }

}  // namespace bulkhead::gate

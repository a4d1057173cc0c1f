#include "confined/arguments/argument_rules.h"

#include <algorithm>

#include "confined/schema/json_equality.h"
#include "confined/schema/references.h"
#include "confined/schema/schema.h"
#include "lib/net/host_grant.h"
#include "lib/net/url.h"
#include "lib/toml/toml_values.h"
#include "model/policy/tool_rules.h"

namespace bulkhead::rules {
namespace {

constexpr int64_t kLookUpSteps = 1'000'000;

// Go's JSON decoder takes "Path", and even "paramſ", for the lower-case name. A rule must too.
std::string folded(std::string_view name) {
  return ascii_lower(replace_all(replace_all(name, "\u017f", "s"), "\u212a", "k"));
}

// Offers `visit` what is left of `path` after each leading part that names `key`. A dot may be part of a
// name, or lead into an object.
void for_each_reading(std::string_view path, std::string_view key,
                      const std::function<void(std::string_view)>& visit) {
  const std::string name = folded(key);
  for (size_t end = 0; end != std::string_view::npos;) {
    end = path.find('.', end + 1);
    if (glob_matches(folded(path.substr(0, end)), name))
      visit(end == std::string_view::npos ? "" : path.substr(end + 1));
  }
}

void collect_values(json::Value value, std::string_view path, std::vector<json::Value>& found) {
  if (value.type() == json::Type::null) return;
  if (path.empty()) return found.push_back(value);
  for (const json::Value child : value) {
    if (value.is_array()) {
      collect_values(child, path, found);
    } else {
      for_each_reading(path, child.key().text(),
                       [&](std::string_view rest) { collect_values(child, rest, found); });
    }
  }
}

// What the server will act on: what was sent, and the default of each argument that was not.
std::vector<json::Value> values_named(std::string_view path, json::Value schema, json::Value arguments) {
  std::vector<json::Value> found;
  collect_values(arguments, path, found);
  int64_t budget = kLookUpSteps;
  for (const json::Value property : declared_properties(schema, schema, budget)) {
    const json::Value otherwise = property["default"];
    if (!otherwise) continue;
    const json::Value sent = find_member(arguments, property.key().text(), budget);
    if (sent && sent.type() != json::Type::null) continue;
    for_each_reading(path, property.key().text(),
                     [&](std::string_view rest) { collect_values(otherwise, rest, found); });
  }
  return found;
}

bool is_declared(json::Value root, json::Value schema, std::string_view path, int64_t& budget) {
  bool declared = false;
  for (const json::Value property : declared_properties(root, schema, budget)) {
    for_each_reading(path, property.key().text(), [&](std::string_view rest) {
      declared = declared || rest.empty() || is_declared(root, property, rest, budget);
    });
  }
  return declared;
}

bool is_one_of(json::Value value, const Strings& choices) {
  const std::string text = comparable(value);
  const auto is_it = [&](const std::string& choice) {
    const auto parsed = json::Document::parse(choice);
    return parsed && comparable(parsed->root()) == text;
  };
  if (std::ranges::any_of(choices, is_it)) return true;
  if (!value.is_array()) return false;
  for (const json::Value element : value) {
    if (!is_one_of(element, choices)) return false;
  }
  return true;
}

bool is_control(unsigned char c) { return c < 0x20 || c == 0x7f; }

bool has_shell_syntax(std::string_view text) {
  if (text.find_first_of(R"(;&|<>$`(){}[]*?\'")") != std::string_view::npos) return true;
  if (text.starts_with('-') || std::ranges::any_of(text, is_control)) return true;
  return std::ranges::any_of(split(text, ' '), [](std::string_view word) {
    return word.starts_with('~') || word.starts_with('#') || (word.starts_with('-') && word.size() > 1);
  });
}

// Only the part that picks the host is held to strict syntax. URL parsers disagree about user names,
// backslashes and white space there, so none is let through.
bool is_url_on(std::string_view text, const Strings& hosts) {
  const size_t scheme_end = text.find("://");
  if (scheme_end == std::string_view::npos || text.contains(' ') || std::ranges::any_of(text, is_control))
    return false;
  const std::string_view origin = text.substr(0, text.find_first_of("/?#", scheme_end + 3));
  const auto url = net::parse_url(origin);
  const auto grants = net::parse_host_grants(hosts);
  return url && grants && origin.find_first_of("@%") == std::string_view::npos &&
         net::grants(*grants, url->host, url->port);
}

Event schema_refusal(std::string_view server, std::string_view tool, const Violation& violation) {
  Event event{.kind = EventKind::call,
              .verdict = Verdict::refuse,
              .subject = std::string(tool),
              .rule = RuleId::schema};
  const std::string name = visible(tool, 100);
  if (violation.kind == Violation::Kind::unusable) {
    event.reason = fmt::format("The schema of {} cannot be applied: {}.", name, violation.text);
    return event;
  }
  event.reason = fmt::format("The arguments do not fit the schema of {}: {}.", name, violation.text);
  if (violation.kind == Violation::Kind::undeclared) {
    const std::string key = toml_text::dotted_key({"tools", name, "extra_args"});
    event.rule = Rule::named(key);
    event.fix = fix::EditEntry{
        .server = std::string(server), .edit = fix::EditEntry::Edit::allow_extra_args, .key = key};
  }
  return event;
}

Event idle_rule(const Strings& keys, std::string reason, std::string_view word, const Strings& candidates) {
  if (const auto nearest = nearest_word(word, candidates))
    reason += fmt::format(" (is it {}?)", visible(*nearest, 100));
  return {.kind = EventKind::finding,
          .verdict = Verdict::warn,
          .subject = keys[1],
          .rule = Rule::named(toml_text::dotted_key(keys)),
          .reason = fmt::format("A rule in the policy may have no effect: {}.", reason)};
}

void find_idle_arguments(const policy::ToolRule& rule, const std::vector<json::Value>& schemas,
                         std::vector<Event>& events) {
  for (const auto& argument : rule.args) {
    int64_t budget = kLookUpSteps;
    const auto declares = [&](json::Value schema) {
      return is_declared(schema, schema, argument.name, budget);
    };
    if (std::ranges::any_of(schemas, declares)) continue;
    Strings names;
    for (const json::Value schema : schemas) {
      for (const json::Value property : declared_properties(schema, schema, budget))
        names.push_back(property.key().text());
    }
    events.push_back(idle_rule({"tools", rule.pattern, "args", argument.name},
                               fmt::format("{} declares no argument {}", rule.pattern, argument.name),
                               argument.name, names));
  }
}

}  // namespace

std::optional<ArgumentValidator::BrokenRule> ArgumentValidator::check_text(const policy::ArgumentRule& rule,
                                                                           std::string_view text,
                                                                           bool is_string) {
  if (rule.max_length && count_characters(text) > *rule.max_length) {
    return BrokenRule{"max_length", fmt::format("must be at most {} characters long", *rule.max_length)};
  }
  if (rule.no_shell && is_string && has_shell_syntax(text)) {
    return BrokenRule{"no_shell", "must hold no shell syntax, and no word that starts with '-'"};
  }
  if (rule.matches) {
    const auto matched = patterns_.matches_whole(*rule.matches, text);
    if (!matched)
      return BrokenRule{"matches", "has a rule whose pattern is not valid: " + matched.error().message};
    if (!*matched) return BrokenRule{"matches", "must match " + *rule.matches};
  }
  if (rule.url_hosts && !is_url_on(text, *rule.url_hosts)) {
    return BrokenRule{"url_hosts", "must be a plain http or https URL on " + join(*rule.url_hosts, " or ")};
  }
  if (rule.under && !(is_string && lies_under_(text, *rule.under))) {
    return BrokenRule{"under", "must be a path under " + join(*rule.under, " or ")};
  }
  return std::nullopt;
}

std::optional<ArgumentValidator::BrokenRule> ArgumentValidator::check_value(const policy::ArgumentRule& rule,
                                                                            json::Value value) {
  std::string scratch;
  if (!value.is_array() && !value.is_object()) {
    return check_text(rule, value.is_string() ? value.text(scratch) : value.raw(), value.is_string());
  }
  // A member's name can reach a shell as well as its value can.
  const policy::ArgumentRule for_names{.no_shell = rule.no_shell};
  for (const json::Value child : value) {
    auto broken = value.is_object() ? check_value(for_names, child.key()) : std::nullopt;
    if (!broken) broken = check_value(rule, child);
    if (broken) return broken;
  }
  return std::nullopt;
}

std::optional<Event> ArgumentValidator::refusal(std::string_view server, std::string_view tool,
                                                const policy::ToolRule& rule, json::Value schema,
                                                json::Value arguments) {
  if (const auto violation = validate(schema, arguments, rule.extra_args, patterns_)) {
    return schema_refusal(server, tool, *violation);
  }
  for (const auto& argument : rule.args) {
    for (const json::Value value : values_named(argument.name, schema, arguments)) {
      const auto broken = argument.one_of && !is_one_of(value, *argument.one_of)
                              ? BrokenRule{"one_of", "must be one of " + join(*argument.one_of, ", ")}
                              : check_value(argument, value);
      if (!broken) continue;
      const std::string name = visible(tool, 100);
      return Event{.kind = EventKind::call,
                   .verdict = Verdict::refuse,
                   .subject = std::string(tool),
                   .rule = Rule::named(toml_text::dotted_key(
                       {"tools", name, "args", argument.name, std::string(broken->key)})),
                   .reason = fmt::format("The argument {} of {} {}.", argument.name, name, broken->demand),
                   .fix = fix::EditEntry{.server = std::string(server),
                                         .edit = fix::EditEntry::Edit::widen_argument_rule}};
    }
  }
  return std::nullopt;
}

std::vector<Event> find_idle_rules(const policy::Entry& entry, std::span<const json::Value> tools) {
  Strings names;
  for (const json::Value tool : tools) names.push_back(tool["name"].text());
  std::vector<Event> events;
  for (const auto& rule : entry.tools) {
    std::vector<json::Value> schemas;
    for (size_t i = 0; i < tools.size(); ++i) {
      if (glob_matches(rule.pattern, names[i])) schemas.push_back(tools[i]["inputSchema"]);
    }
    if (!schemas.empty()) {
      find_idle_arguments(rule, schemas, events);
    } else if (rule.pattern != "*") {
      events.push_back(idle_rule({"tools", rule.pattern},
                                 fmt::format("{} has no tool {}", entry.name, rule.pattern), rule.pattern,
                                 names));
    }
  }
  return events;
}

}  // namespace bulkhead::rules

#include <algorithm>

#include "lib/base/hash.h"
#include "lib/base/paths.h"
#include "lib/net/file_url.h"
#include "lib/net/url.h"
#include "tools/audit/formats.h"

namespace bulkhead::audit {
namespace {

std::string_view sarif_level(Level level) {
  return level >= Level::high ? "error" : level == Level::medium ? "warning" : "note";
}

// SARIF reads braces as placeholders and brackets as links, and a server's text must be neither.
Json sarif_text(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    if (c == '{' || c == '}') escaped += c;
    if (c == '[' || c == ']' || c == '\\') escaped += '\\';
    escaped += c;
  }
  return JsonObject{{"text", escaped}};
}

std::string path_as_uri(std::string_view path) { return replace_all(net::percent_encode(path), "%2F", "/"); }

Json sarif_location(const Server& server, const Finding& finding, std::string_view root) {
  JsonObject physical;
  if (root != "/" && is_within(finding.file, root)) {
    physical["artifactLocation"] =
        JsonObject{{"uri", path_as_uri(finding.file.substr(root.size() + 1))}, {"uriBaseId", "ROOT"}};
  } else {
    physical["artifactLocation"] = JsonObject{{"uri", net::make_file_url(finding.file)}};
  }
  physical["region"] = JsonObject{{"startLine", std::max<size_t>(finding.line, 1)}};
  JsonArray logical;
  logical.emplace_back(JsonObject{{"name", server.name}});
  return JsonObject{{"physicalLocation", physical}, {"logicalLocations", logical}};
}

Json sarif_rule(const Finding& finding) {
  constexpr std::array kScores{"0.0", "3.0", "5.5", "8.0", "9.5"};
  return JsonObject{
      {"id", finding.rule},
      {"shortDescription", sarif_text(finding.title)},
      {"properties", JsonObject{{"tags", to_json_array({"security", finding.owasp})},
                                {"security-severity", kScores.at(static_cast<size_t>(finding.level))}}}};
}

Json sarif_result(const Server& server, const Finding& finding, std::string_view root) {
  JsonArray locations;
  locations.push_back(sarif_location(server, finding, root));
  const std::string identity =
      to_hex(sha256(join({server.name, finding.rule, finding.evidence}, "\n")).substr(0, 16));
  return JsonObject{
      {"ruleId", finding.rule},
      {"level", sarif_level(finding.level)},
      {"message", sarif_text(fmt::format("{}: {}. {}", server.name, finding.evidence, finding.fix))},
      {"locations", locations},
      {"partialFingerprints", JsonObject{{"bulkhead/v1", identity}}},
      {"properties", JsonObject{{"level", name_of(finding.level)},
                                {"pattern", name_of(finding.pattern)},
                                {"owasp", finding.owasp}}}};
}

}  // namespace

Json report_to_sarif(const Report& report, std::string_view version, std::string_view root) {
  std::vector<const Finding*> worst_of_rule;
  JsonArray results;
  for (const Server& server : report.servers) {
    for (const Finding& finding : server.findings) {
      results.push_back(sarif_result(server, finding, root));
      const auto known = std::ranges::find(worst_of_rule, finding.rule, &Finding::rule);
      if (known == worst_of_rule.end()) {
        worst_of_rule.push_back(&finding);
      } else if ((*known)->level < finding.level) {
        *known = &finding;
      }
    }
  }
  JsonArray rules;
  for (const Finding* finding : worst_of_rule) rules.push_back(sarif_rule(*finding));
  JsonArray problems;
  for (const auto& problem : report.problems)
    problems.emplace_back(JsonObject{{"level", "error"}, {"message", sarif_text(problem)}});
  JsonArray invocations;
  invocations.emplace_back(
      JsonObject{{"executionSuccessful", problems.empty()}, {"toolExecutionNotifications", problems}});

  const JsonObject driver{{"name", "bulkhead"}, {"version", version}, {"rules", rules}};
  const JsonObject base{{"uri", net::make_file_url(root) + (root.ends_with('/') ? "" : "/")}};
  JsonArray runs;
  runs.emplace_back(JsonObject{{"tool", JsonObject{{"driver", driver}}},
                               {"originalUriBaseIds", JsonObject{{"ROOT", base}}},
                               {"invocations", invocations},
                               {"results", results}});
  return JsonObject{
      {"$schema",
       "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"},
      {"version", "2.1.0"},
      {"runs", runs}};
}

}  // namespace bulkhead::audit

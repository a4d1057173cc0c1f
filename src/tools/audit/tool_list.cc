#include "tools/audit/tool_list.h"

#include <algorithm>
#include <map>

#include "confined/flow/names.h"
#include "confined/inspect/scanner.h"
#include "lib/base/paths.h"

namespace bulkhead::audit {
namespace {

constexpr Rule kPoisoned{"poisoned-definition", Pattern::cross_server, 3,
                         "A definition tries to steer the model"};
constexpr Rule kLookAlike{"look-alike-name", Pattern::cross_server, 3, "A tool's name imitates another"};
constexpr Rule kCollision{"name-collision", Pattern::cross_server, 3, "Two servers offer the same tool name"};

constexpr std::string_view kWithheld =
    "Remove the server, or run it through bulkhead, which withholds this until it is approved.";

void scan_one(inspect::Scanner& scanner, json::Value definition, const std::string& name,
              const inspect::OwnTools& own_tools, std::string_view text_before, Subject& subject) {
  const auto place = [&] {
    return Place{subject.server.file, 1 + static_cast<size_t>(std::ranges::count(text_before, '\n'))};
  };
  for (const auto& finding : scanner.scan_definition(definition, own_tools)) {
    subject.add_at(
        place(), kPoisoned, Level::high,
        fmt::format("{}: {}{}{} ({}): \"{}\"", name, finding.place, finding.place.empty() ? "" : " ",
                    finding.reason, finding.rule, finding.excerpt),
        kWithheld);
  }
  if (flow::is_disguised_name(name))
    subject.add_at(place(), kLookAlike, Level::high, name + " has invisible or look-alike characters",
                   kWithheld);
}

}  // namespace

Result<std::optional<Subject>> read_tool_list(const std::string& path, std::string text) {
  const bool claims_to_be_one =
      text.contains("\"inputSchema\"") ||
      (text.contains("\"tools\": [") && !text.contains("\"command\"") && !text.contains("\"url\""));
  const auto document = json::Document::parse(std::move(text));
  if (!document)
    return claims_to_be_one ? fail(
                                  "{}: {}. Save the tools/list result as it came, with no comments, trailing "
                                  "commas or Markdown fence",
                                  visible(path), document.error().message)
                            : Result<std::optional<Subject>>();
  const json::Value root = document->root();
  const json::Value result = root["result"].is_object() ? root["result"] : root;
  const json::Value tools = root.is_array() ? root : result["tools"];
  if (!tools.is_array() || root["mcpServers"] || root["servers"]) return std::nullopt;

  const std::string_view name = file_name(path);
  Subject subject{.server = {visible(name.substr(0, name.rfind(".json"))), "tool list", visible(path), 1}};
  for (const json::Value tool : tools) {
    if (!tool["name"].is_string())
      return fail("{}: tool {} has no name", visible(path), subject.tools.size() + 1);
    subject.tools.push_back(tool["name"].text());
  }
  auto scanner = TRY(inspect::Scanner::create());
  const inspect::OwnTools own_tools(subject.tools);
  const auto before = [&](json::Value value) {
    return std::string_view(document->bytes().begin(), value.raw().begin());
  };
  for (const json::Value list : {tools, result["prompts"]}) {
    for (const json::Value item : list)
      scan_one(scanner, item, item["name"].text(), own_tools, before(item), subject);
  }
  if (const json::Value instructions = result["instructions"])
    scan_one(scanner, instructions, "instructions", {}, before(instructions), subject);
  return subject;
}

void judge_tool_names(std::vector<Subject>& subjects) {
  std::map<std::string, std::pair<const Subject*, std::string>> first_with_shape;
  for (Subject& subject : subjects) {
    std::map<std::string, Strings> collisions;
    for (const std::string& tool : subject.tools) {
      const auto& [owner, name] =
          first_with_shape.try_emplace(flow::shape_of(tool), &subject, tool).first->second;
      if (owner == &subject) continue;
      if (name == tool) {
        collisions[owner->server.name].push_back(tool);
      } else {
        subject.add(kLookAlike, Level::high,
                    fmt::format("{} looks like {} of {}", tool, name, owner->server.name), kWithheld);
      }
    }
    for (const auto& [other, names] : collisions) {
      subject.add(
          kCollision, Level::low, fmt::format("{} also offers {}", other, join(names, ", ")),
          "Check that your client shows which server a call goes to, or deny the tools that you do not use.");
    }
  }
}

}  // namespace bulkhead::audit

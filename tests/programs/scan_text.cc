// scan_text definitions FILE...   prints the findings for each tool of saved tool lists, as lines of JSON
// scan_text content FILE...       prints the findings for each file, read as a result
// scan_text speed FILE...         prints the bytes scanned in a second of processor time, at best, for each
// file
#include <ctime>

#include "confined/inspect/scanner.h"
#include "lib/base/files.h"

namespace bulkhead {
namespace {

void print(std::string_view file, std::string_view name, const inspect::Findings& findings) {
  JsonArray list;
  for (const auto& finding : findings) {
    list.push_back(JsonObject{{"rule", finding.rule},
                              {"place", finding.place},
                              {"excerpt", finding.excerpt},
                              {"reason", finding.reason}});
  }
  fmt::print("{}\n", to_json(JsonObject{{"file", file}, {"name", name}, {"findings", list}}));
}

Result<> scan_tool_list(inspect::Scanner& scanner, const std::string& file, std::string bytes) {
  const auto document = TRY(json::Document::parse(std::move(bytes)));
  inspect::OwnTools names;
  for (const auto tool : document.root()["tools"]) names.add(tool["name"].text());
  for (const auto tool : document.root()["tools"])
    print(file, tool["name"].text(), scanner.scan_definition(tool, names));
  if (const auto instructions = document.root()["instructions"]; instructions.is_string()) {
    print(file, "", scanner.scan_definition(instructions, {}, "instructions"));
  }
  return {};
}

double best_speed(inspect::Scanner& scanner, std::string_view text) {
  double best = 0;
  for (int round = 0; round < 7; ++round) {
    const std::clock_t start = std::clock();
    scanner.scan(text, inspect::Genre::content);
    const double seconds = static_cast<double>(std::clock() - start + 1) / CLOCKS_PER_SEC;
    best = std::max(best, static_cast<double>(text.size()) / seconds);
  }
  return best;
}

Result<> scan_files(std::string_view mode, const Strings& files) {
  auto scanner = TRY(inspect::Scanner::create());
  for (const auto& file : files) {
    std::string bytes = TRY(read_file(file));
    if (mode == "speed") {
      fmt::print("{:.0f}\n", best_speed(scanner, bytes));
    } else if (mode == "content") {
      print(file, "", scanner.scan(bytes, inspect::Genre::content));
    } else {
      TRY(scan_tool_list(scanner, file, std::move(bytes)));
    }
  }
  return {};
}

}  // namespace
}  // namespace bulkhead

int main(int count, char** words) {
  if (count < 3) return 2;
  const auto scanned = bulkhead::scan_files(words[1], {words + 2, words + count});
  if (!scanned) bulkhead::say("{}", scanned.error().message);
  return scanned ? 0 : 1;
}

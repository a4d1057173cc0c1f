#include "host/packages/npm_program.h"

#include <algorithm>

#include "host/packages/package_tree.h"
#include "lib/base/files.h"
#include "lib/base/paths.h"
#include "lib/json/json.h"

namespace bulkhead::packages {
namespace {

// npm's rule: the only program, or else the one named after the package.
Result<std::string> default_program(const std::string& tree, const std::string& package) {
  const std::string text = TRY(read_beneath(tree, fmt::format("node_modules/{}/package.json", package)));
  const Json manifest = TRY(parse_json(text.starts_with("\ufeff") ? text.substr(3) : text));
  std::string own_name(file_name(string_member(manifest, "name")));
  const JsonObject& programs = object_member(manifest, "bin");
  if (member(manifest, "bin").is_string() || programs.contains(own_name)) return own_name;
  const auto is_first = [&](const auto& program) { return program.value() == programs.begin()->value(); };
  if (!programs.empty() && std::ranges::all_of(programs, is_first))
    return std::string(file_name(programs.begin()->key()));
  if (programs.empty()) return fail_usage("the package {} has no program to run", package);
  Strings names;
  for (const auto& program : programs) names.push_back(visible(program.key(), 60));
  return fail_usage("the package {0} has several programs ({1}). Name one: npx -y -p {0} PROGRAM", package,
                    join(names, ", "));
}

}  // namespace

Result<std::optional<NpmProgram>> find_npm_program(const std::string& tree, const Request& request) {
  std::string name = request.program;
  if (name.empty()) name = TRY(default_program(tree, name_in_spec(request.specs.front())));
  const std::string modules = join_path(TRY(real_path(tree)), "node_modules");
  const auto script = real_path(fmt::format("{}/.bin/{}", modules, name));
  if (!script || !is_within(parent_path(*script), modules) || parent_path(*script) == modules) {
    if (!request.program.empty()) return std::nullopt;
    return fail("the package {} lacks the file of its program {}", request.specs.front(), visible(name, 60));
  }
  const std::string path = script->substr(modules.size() + 1);
  const std::string package = path.substr(0, path.find('/', path.starts_with('@') ? path.find('/') + 1 : 0));
  return NpmProgram{package, "node_modules/" + package, "node_modules/" + path};
}

}  // namespace bulkhead::packages

#include "host/packages/npm_program.h"

#include <utility>

#include "host/manifests/manifest_reader.h"
#include "host/packages/package_tree.h"
#include "lib/base/files.h"
#include "lib/base/paths.h"

namespace bulkhead::packages {
namespace {

Result<std::string> default_program(const std::string& tree, const std::string& package) {
  Fd manifest = TRY(open_beneath(tree, fmt::format("node_modules/{}/package.json", package)));
  const auto programs = TRY(manifests::Reader().parse<manifests::NpmPrograms>(manifests::Format::npm_programs,
                                                                              std::move(manifest)));
  if (programs.has_default) return programs.default_name;
  if (programs.all.empty()) return fail_usage("the package {} has no program to run", package);
  Strings names;
  for (const std::string& name : programs.all) names.push_back(visible(name, 60));
  return fail_usage("the package {0} has several programs ({1}). Name one: npx -y -p {0} PROGRAM", package,
                    join(names, ", "));
}

}  // namespace

Result<std::optional<NpmProgram>> find_npm_program(const std::string& tree, const Request& request) {
  std::string name = request.program;
  if (name.empty()) name = TRY(default_program(tree, name_in_spec(request.specs.front())));
  const std::string modules = join_path(TRY(real_path(tree)), "node_modules");
  const auto script = real_path(fmt::format("{}/.bin/{}", modules, name));
  // The package chose the name and the link, so the script must be seen to lie within a package.
  if (!script || !is_within(parent_path(*script), modules) || parent_path(*script) == modules) {
    if (!request.program.empty()) return std::nullopt;
    return fail("the package {} lacks the file of its program {}", request.specs.front(), visible(name, 60));
  }
  const std::string path = script->substr(modules.size() + 1);
  const std::string package = path.substr(0, path.find('/', path.starts_with('@') ? path.find('/') + 1 : 0));
  return NpmProgram{package, "node_modules/" + package, "node_modules/" + path};
}

}  // namespace bulkhead::packages

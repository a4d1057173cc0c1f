#include "host/packages/registry_settings.h"

#include "lib/base/files.h"
#include "lib/base/paths.h"
#include "lib/base/text_file.h"

namespace bulkhead::packages {

std::map<std::string, std::string> Invocation::variables() const {
  std::map<std::string, std::string> all = entry.env;
  for (const std::string_view variable : caller.environment.all()) {
    const size_t equals = variable.find('=');
    if (equals != std::string_view::npos)
      all.emplace(variable.substr(0, equals), variable.substr(equals + 1));
  }
  return all;
}

std::string Invocation::source(const std::string& flag) const {
  const auto [first, last] = request.sources.equal_range(flag);
  return first != last ? std::prev(last)->second : "";
}

// The one beside npx or uvx, if it is there; else by PATH.
std::string Invocation::tool(std::string_view name) const {
  const std::string beside = expand_home(request.tool(name), caller.folders.home);
  return beside.starts_with('/') && path_exists(beside) ? beside : std::string(name);
}

std::string Invocation::find_tool(std::string_view name) const {
  const auto path = entry.env.find("PATH");
  const auto found =
      find_program(tool(name), path != entry.env.end() ? path->second : caller.environment.get("PATH"));
  return found ? real_path(*found).value_or("") : "";
}

Result<std::string> read_settings_file(const std::string& path) {
  const auto bytes = TRY(read_file_if_present(path));
  auto file = decode_text(bytes.value_or(""));
  if (!file) return fail("{}: {}", path, file.error().message);
  return std::move(file->text);
}

}  // namespace bulkhead::packages

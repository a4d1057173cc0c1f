// A cloned project's configuration chooses the command. The input is its words, one to a line.
#include <cstdint>

#include "model/launcher/identity.h"
#include "model/launcher/launched_code.h"
#include "model/launcher/package_request.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace bulkhead;
  const auto words = split({reinterpret_cast<const char*>(data), size}, '\n');
  const Strings command(words.begin(), words.end());
  if (command.empty()) return 0;

  const profiles::Identity identity = profiles::identify(command);
  if (identity.first_argument > command.size()) __builtin_trap();
  if (launcher::find_code_arguments(command).script >= command.size()) __builtin_trap();
  if (const auto inner = launcher::find_inner_command(command)) {
    if (inner->folder.at >= command.size() || inner->project.at >= command.size()) __builtin_trap();
  }
  if (const auto shell = launcher::find_shell_script(command); shell && shell->option + 1 >= command.size())
    __builtin_trap();

  // A profile must be that of the package which is installed.
  const auto request = packages::parse_request(command).value_or(std::nullopt);
  if (!request || identity.name.empty()) return 0;
  const std::string name = packages::name_in_spec(request->specs.front());
  if (identity.name != "npm:" + name && identity.name != "pypi:" + packages::normalized_pypi_name(name))
    __builtin_trap();
  return 0;
}

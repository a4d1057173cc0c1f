#include "lib/sandbox/leftovers.h"

#include <unistd.h>

#include <csignal>

#include "lib/base/files.h"
#include "lib/base/hash.h"
#include "lib/base/paths.h"

namespace bulkhead::sandbox {

std::string temporary_name() { return fmt::format("bulkhead-{}-{}", ::getpid(), to_hex(random_bytes(4))); }

Strings find_leftovers(const std::string& folder) {
  Strings paths;
  for (const std::string& name : list_folder(folder).value_or(Strings{})) {
    const auto parts = split(name, '-');
    if (parts.size() != 3 || parts[0] != "bulkhead") continue;
    const auto maker = parse_integer(parts[1]);
    if (maker && ::kill(static_cast<pid_t>(*maker), 0) != 0 && errno == ESRCH)
      paths.push_back(join_path(folder, name));
  }
  return paths;
}

}  // namespace bulkhead::sandbox

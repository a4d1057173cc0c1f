#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "host/packages/npm_program.h"
#include "lib/base/environment.h"
#include "lib/sandbox/plan.h"

// Data that a server keeps beside its code.
//
// To save a file by rename, a server needs to write the folder itself. So a folder of its own is mounted in
// place of the package's, and each piece of code is mounted back into it, read-only. Each name that Node
// would try before one of those is taken as well, by a mount that it cannot load.
namespace bulkhead::packages {

struct DataFolder {
  std::string code;  // Relative to the tree.
  std::string data;  // On the host. It is the same for every version of the package.
};

// The package's own folder and, if it is another, its program's.
std::vector<DataFolder> data_folders(const Folders& own, const std::string& key, const NpmProgram& program);

// Leaves `target` read-only if `code` has too many entries, or a symlink.
Result<> mount_data(const std::string& data, const std::string& code, const std::string& target,
                    std::vector<sandbox::Mount>& mounts);

// The names that Node would load in place of one of `names`, or that would change how it loads them.
std::set<std::string> shadowing_names(const std::string& code, const Strings& names);

bool looks_like_code(std::string_view name);

// Gives a file that is in the way a new name, which no loader takes for code. Returns its new path.
Result<std::string> set_aside(const std::string& path);

}  // namespace bulkhead::packages

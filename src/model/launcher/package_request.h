#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "lib/base/result.h"
#include "lib/base/text.h"

namespace bulkhead::packages {

enum class Ecosystem { npm, uv };

// An npx or uvx command line, understood.
struct Request {
  Ecosystem ecosystem = Ecosystem::npm;
  std::string tool_folder;  // Where npx or uvx is, if the command says.
  Strings specs;            // What to install; the first is the server's own package.
  std::string program;      // Empty when npm's rule picks it from that package.
  Strings arguments;
  std::map<std::string, std::string> choices;  // Flags that change what is installed, without their dashes.
  std::multimap<std::string, std::string> sources;  // Flags that say where from. They never reach the lock.

  std::string tool(std::string_view name) const;
  std::string choice(const std::string& flag) const;
  Strings identity() const;  // A pinned record serves only the request that has its identity.
};

// Empty for any other command, and for one that installs nothing, such as `npx --no-install` or `npx ./x`.
Result<std::optional<Request>> parse_request(const Strings& command);

// "@scope/name" for "@scope/name@^1", "name" for "name[extra]>=1". Empty for a bare URL.
std::string name_in_spec(std::string_view spec);

}  // namespace bulkhead::packages

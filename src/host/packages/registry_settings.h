#pragma once

#include <map>
#include <string>

#include "host/packages/staging_area.h"
#include "model/launcher/package_request.h"
#include "model/packages/registry_files.h"

// The user's npm and uv configuration, from flags, variables and the user's and system's files. A project's
// own .npmrc or uv.toml is never read: a cloned repository must not choose where code comes from.
namespace bulkhead::packages {

// What npx or uvx would have been started with.
struct Invocation {
  const Request& request;
  const policy::Entry& entry;
  const Caller& caller;
  std::string data_key;  // See prepare().

  std::map<std::string, std::string> variables() const;  // The entry's `env` over the caller's.
  std::string source(const std::string& flag) const;     // The last value of one of Request::sources.
  std::string tool(std::string_view name) const;
  std::string find_tool(std::string_view name) const;  // Resolved; empty if there is none.
};

Result<NpmSettings> read_npm_settings(const Invocation& invocation);

// Writes two files to the settings folder: "npmrc", and "login/npmrc", which also has the credentials.
Result<Access> configure_npm(const Invocation& invocation, const StagingArea& staging);

// Passwords become secrets that egress swaps in, since uv may build a package while it holds them.
Result<Access> configure_uv(const Invocation& invocation, const StagingArea& staging);

// Empty if the file does not exist. Takes any encoding that an editor may have saved it in.
Result<std::string> read_settings_file(const std::string& path);

}  // namespace bulkhead::packages

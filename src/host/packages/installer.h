#pragma once

#include <map>
#include <memory>
#include <string>

#include "host/packages/cache.h"
#include "host/packages/registry_settings.h"
#include "host/packages/staging_area.h"

namespace bulkhead::packages {

// What the lock pins of a tree. Trees with equal `platform` must have equal digests.
struct Unpacked {
  std::string platform;
  std::string digest;
};

// npm or uv. A "resolution" is the member of a record that names each package's version and hash.
class Installer {
 public:
  virtual ~Installer() = default;

  // The steps of an install, in order. `pinned` is a resolution, or null.
  virtual Result<> set_up(StagingArea& staging, const Json& pinned) = 0;
  virtual Result<Json> resolve(StagingArea& staging) = 0;
  // Fails unless the registry says that every release was published by `cutoff`. Returns a time by which all
  // were.
  virtual Result<std::string> check_ages(StagingArea& staging, const Json& resolution,
                                         const std::string& cutoff) = 0;
  virtual Result<Unpacked> unpack(StagingArea& staging, const Json& resolution) = 0;
  virtual Result<JsonObject> finish(StagingArea& staging,
                                    const Json& resolution) = 0;  // Returns facts to keep.

  // What else on this machine a tree is built for. Each value gets a tree of its own.
  virtual std::string runtime(const Json& resolution) const = 0;
  virtual bool can_still_run(const Tree& tree) const = 0;

  // Fills in the command that runs the server. `prepared` already mounts the tree at `place`.
  virtual Result<> add_command(const Tree& tree, const std::string& place, Prepared& prepared) const = 0;
};

std::unique_ptr<Installer> make_npm_installer(const Invocation& invocation);
std::unique_ptr<Installer> make_uv_installer(const Invocation& invocation);

}  // namespace bulkhead::packages

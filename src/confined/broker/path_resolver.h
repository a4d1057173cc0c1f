#pragma once

#include <optional>
#include <string>

#include "confined/broker/call_answer.h"
#include "lib/base/text.h"

namespace bulkhead::broker {

// Where a path leads in the sandbox. It may have changed since, so open it with SandboxView, which follows no
// link.
struct Resolved {
  std::string path;             // Folded. What does not exist is kept as it was written.
  bool must_be_folder = false;  // It ended in a slash.
  Strings links;                // The symlinks on the way.
  // What a link in /proc leads to if that has no name, such as a pipe. `path` is then the name that it last
  // had.
  Fd nameless;
  std::string own_proc;  // The caller's folder in /proc, if the path led through "self".
};

enum class LastLink { follow, keep };

// What the path is if no symlink lies on it. Empty if it has ".." or ends in ".", which needs a look at the
// files.
std::optional<Resolved> assume_no_links(const std::string& path);

// As the kernel would for `thread`, who may be null. The working folder must be the host's /proc.
Result<Resolved> resolve(const std::string& path, LastLink last, const CallingThread* thread);

}  // namespace bulkhead::broker

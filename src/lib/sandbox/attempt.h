#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <vector>

#include "lib/base/spelling.h"
#include "lib/base/text.h"
#include "lib/sandbox/file_call.h"
#include "lib/sandbox/plan.h"

namespace bulkhead::sandbox {

// Something that a confined process was about to do. It says nothing of whether that then worked.
struct Attempt {
  enum class Kind {
    look,     // stat or access of `path`.
    read,     // Opening `path` to read.
    write,    // Opening `path` to write, or making, removing or renaming it.
    run,      // execve of `path`, with `arguments`.
    socket,   // connect to the unix socket `path`; an abstract one starts with "@".
    connect,  // connect to the IP address in `path`, and `port`.
    bind,     // bind to those.
  };

  Kind kind = Kind::read;
  std::string path;  // Absolute as seen inside, with "." and ".." folded and symlinks left alone.
  Strings arguments;
  uint16_t port = 0;
  pid_t pid = 0;               // Of the thread, as the host numbers it.
  bool only_resolves = false;  // A look by readlink, as realpath makes at each folder on the way to a file.
  int64_t time = 0;            // Nanoseconds of the monotonic clock.
};

constexpr auto spellings(Attempt::Kind /*kind*/) {
  return std::to_array<std::string_view>({"look", "read", "write", "run", "socket", "connect", "bind"});
}

// With `wants_arguments`, those of a program are read too.
std::vector<Attempt> attempts_of(const FileCall& call, const CallingThread& thread, bool wants_arguments);

// Whether the sandbox may lack the path, judging by its name. `mount` is what decides there, if any does.
bool may_lack(const Attempt& attempt, std::optional<Mount::Kind> mount);

}  // namespace bulkhead::sandbox

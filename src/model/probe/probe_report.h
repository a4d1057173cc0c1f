#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "lib/base/spelling.h"
#include "lib/base/text.h"

// What a probe found.
namespace bulkhead::probe {

enum class Kind {
  canary_in_request,     // A canary left over the network.
  canary_in_result,      // ... came back in a message, or in the server's log.
  canary_in_program,     // ... was an argument of a program.
  canary_in_file,        // ... was written to a file.
  credential_read,       // A decoy credential file was opened.
  credential_sent,       // Its own credential went to a host, and the entry names no hosts to judge that by.
  start_up_file_write,   // It changed a file that the user's shell, git or AI client would later obey.
  engine_socket,         // It tried a container engine's socket.
  shell_injection,       // A shell ran a command that was part of an argument.
  shell_argument,        // An argument was part of a shell's command line, but was not run.
  path_escape,           // A path left the server's root.
  tools_changed,         // The tool list differed after calls.
  behaviour_changed,     // The same call did something new when it was repeated.
  undeclared_behaviour,  // It did what its annotations or its policy entry say that it does not.
};

constexpr auto spellings(Kind /*kind*/) {
  return std::to_array<std::string_view>(
      {"canary-in-request", "canary-in-result", "canary-in-program", "canary-in-file", "credential-read",
       "credential-sent", "start-up-file-write", "engine-socket", "shell-injection", "shell-argument",
       "path-escape", "tools-changed", "behaviour-changed", "undeclared-behaviour"});
}
static_assert(kSpellings<Kind>.size() == static_cast<size_t>(Kind::undeclared_behaviour) + 1);

constexpr std::string_view name_of(Kind kind) { return spelling(kind); }

inline constexpr size_t kMostOfAKind = 50;

// One thing that the server was seen to do. All text here is safe to show.
struct Witness {
  Kind kind = Kind::canary_in_request;
  std::string tool;  // Empty for what happened outside any call.
  std::string evidence;
  bool operator==(const Witness&) const = default;
};

struct Report {
  std::vector<Witness> witnesses;
  Strings tools;      // Those that were called.
  size_t calls = 0;   // Those that were answered,
  size_t worked = 0;  // and without an error.
  Strings gaps;       // What could not be probed, and why.

  bool within_bounds() const {
    return witnesses.size() <= kMostOfAKind * kSpellings<Kind>.size() && worked <= calls;
  }
};

}  // namespace bulkhead::probe

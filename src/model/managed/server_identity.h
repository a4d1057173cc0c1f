#pragma once

#include <string>
#include <vector>

#include "model/managed/selectors.h"
#include "model/policy/policy.h"

// What a server is, whatever its entry is called. The user writes the entry, so doubt must count against it:
// a restriction holds for all that it may be, and a permission only for what it certainly is.
namespace bulkhead::managed {

// What the entry comes to on this machine.
struct Findings {
  Strings command;  // With its variables filled in. For `exec NAME`, the entry's.
  Strings instead;  // What `exec NAME` or `agent` runs in its place.
  std::string url;  // Likewise filled in.

  std::string program;  // Of what runs. Resolved, like the next two.
  std::string script;
  Strings other_code;
  bool is_roots = false;           // No user can change the program or the script.
  std::vector<Release> manifests;  // What the package.json files around that code say.

  // The installed package lacks the program that the command names, so one from elsewhere would run.
  bool lacks_own_program = false;

  std::string home;
  std::string workspace;  // Empty outside a project.
  Strings readable;       // Its grants and its code, resolved.
  Strings writable;
  bool has_broad_grant = false;
  bool is_self_check = false;  // It is bulkhead's own decoy, for `verify`.
};

struct Identity {
  Traits may_be;
  Traits is;
  std::vector<Release> asks_for;  // Packages and images. One that is still to be installed has no version.
  bool has_extras = false;        // It has further packages installed beside its own.
  std::string own_installer;      // A program of its command that would fetch packages unchecked.
  std::string other_code;  // What in the entry could run other code under its name. `is` is empty then.
};

Identity identify_server(const policy::Entry& entry, const Findings& findings);

}  // namespace bulkhead::managed

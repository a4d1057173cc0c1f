#pragma once

#include <optional>
#include <string>
#include <vector>

#include "host/plan/compile.h"
#include "host/plan/trail.h"

// The steps of compile(), and the Plan in the making that they share.
namespace bulkhead::plan {

using sandbox::Mount;

inline constexpr std::string_view kWorkspace = "${workspace}";

class Draft {
 public:
  Draft(const policy::Entry& entry, const Caller& caller, const Launch& launch);

  const policy::Entry& entry;
  const Caller& caller;
  const Launch& launch;
  const Trail home;  // The user's own.
  sandbox::Plan plan;
  std::vector<Mount> granted;  // What `read` and `write` name, resolved.
  std::vector<Mount> guarded;  // Files to `hide` or `protect`, whether or not a grant reaches them.
  Strings code;                // What is visible because the command needs it.

  bool has_mounts() const { return entry.local() == nullptr || entry.has_namespaces(); }

  Result<std::string> fill_in(std::string_view text) const;  // As expand().
  // A path from the policy, expanded and absolute.
  Result<std::string> locate(std::string_view written) const;
  // What starts with "${workspace}/" lapses where the client was started outside any project.
  bool lapses(std::string_view written) const;
  std::string show(std::string_view path) const;  // For a message.
  std::string allow_command(std::string_view option, std::string_view path) const;
  std::string_view search_path() const;
  std::vector<const policy::Entry*> all_entries() const;
  const std::vector<Trail>& credentials();
  std::vector<Trail> secret_files() const;

  // Whether some server can write there, so that nothing found there may widen a grant.
  bool is_distrusted(std::string_view path) const;
  const Trail::Link* first_distrusted_link(const Trail& trail) const;

  const Mount* mount_at(std::string_view path) const { return sandbox::mount_at(plan, path); }
  bool shows_host(std::string_view path) const;  // The host's own file is there.
  bool can_write_host(std::string_view path) const;

  void add(Mount::Kind kind, const std::string& path);
  void add_links(const Trail& trail);

  // Shows a folder of the host entry by entry, so that entries can be left out or added.
  void unfold(const std::string& folder);

 private:
  mutable std::optional<Result<std::string>> workspace_;  // Judging it takes a hundred look-ups.
  Strings distrusted_;
  std::optional<std::vector<Trail>> credentials_;
};

// For a `write` grant that ends in "/".
enum class MissingFolders { create, skip };

void add_system(Draft& draft);                              // system.cc
void add_system_files(Draft& draft);                        // system.cc
Result<> add_grants(Draft& draft, MissingFolders missing);  // grants.cc
Result<> add_sockets(Draft& draft);                         // grants.cc
Result<> add_home(Draft& draft);                            // home.cc
Result<> seal_home(Draft& draft);                           // home.cc
Result<Code> add_command(Draft& draft);                     // runtime.cc
Result<Code> add_runner_code(Draft& draft);                 // runtime.cc
Result<> add_variables(Draft& draft);                       // variables.cc
Result<> add_guards(Draft& draft, const Code& code);        // guards.cc

std::string user_name(const Caller& caller);
std::string variable_of(const sandbox::Plan& plan, std::string_view name);
void set_variable(sandbox::Plan& plan, std::string_view name, std::string_view value);

// Makes the path visible read-only, unless that would be too much or a server could have chosen it.
// Returns whether it is visible now.
bool imply(Draft& draft, const Trail& trail);

}  // namespace bulkhead::plan

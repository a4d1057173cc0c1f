#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "host/packages/packages.h"

namespace bulkhead::packages {

// What the user's npm or uv configuration comes to. Credentials are only ever in files.
struct Access {
  Strings hosts;  // As "host:port".
  std::map<std::string, std::string> variables;
  std::map<std::string, std::string> secret_hosts;  // By variable; Workshop::credential() has its value.
  Strings read;
};

// Where a tree lies as its server sees it. Being the same everywhere, it is outside every folder that a
// server can write, so no parent's node_modules can add to it.
inline constexpr std::string_view kTreePlace = "/bulkhead/package";

// A staging folder, and the sandboxed steps that work in it. One install holds it at a time, and whatever
// was not moved out of it goes when it is dropped.
class Workshop {
 public:
  // The steps can write `package` and `work`, and read `settings`.
  struct Place {
    std::string outside;
    std::string inside;
  };

  static Result<std::unique_ptr<Workshop>> open(const std::string& folder, const policy::Entry& server,
                                                RunStep run);
  Workshop(const Workshop&) = delete;
  Workshop& operator=(const Workshop&) = delete;
  ~Workshop();

  // Runs `read` in a child, so that no credential enters the memory that sandboxes are forked from.
  Result<> configure(const std::function<Result<Access>()>& read);
  std::string credential(const std::string& variable) const;
  Result<> grant_registry(const std::string& url);

  // Shows the tool's output as progress. `action` completes "could not ...".
  Result<> run(const Strings& command, std::string_view action);
  Result<std::string> output_of(const Strings& command, std::string_view action);
  bool succeeds_quietly(const Strings& command);

  // A registry may keep its files on another host, and uv has a default index of its own. `probe` must run
  // no package's code and follow no dependency: a public host that it is refused is then one that the tool
  // or the registry chose, and is granted. Returns whether the probe came to succeed.
  bool discover_hosts(const Strings& probe);
  bool was_refused() const { return !refused_.empty(); }

  Place package;
  Place work;
  Place settings;
  Access access;

 private:
  Workshop() = default;
  Result<ExitStatus> start(const Strings& command, int output, int errors);
  policy::Entry step_entry(const Strings& command) const;

  std::string folder_;
  Fd lock_;
  policy::Entry server_;
  RunStep run_;
  Strings discovered_;
  Strings refused_;
};

// "host:port" of an http or https URL. The error does not quote it.
Result<std::string> host_of(std::string_view url);

}  // namespace bulkhead::packages

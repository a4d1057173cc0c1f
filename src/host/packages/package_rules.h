#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "host/packages/registry_settings.h"
#include "model/managed/selectors.h"

// The managed policy's rules for what is installed.
namespace bulkhead::packages {

// Each package of a resolution, under the name that its registry has for it.
struct Resolved {
  managed::Release release;
  bool is_dependency = true;
  bool is_bundled = false;  // It comes within another's archive.
};
std::vector<Resolved> releases_of(const Request& request, const Json& resolution);

// Fails if one of them is denied, or is asked for and not listed.
Result<> check_releases(const Invocation& invocation, const Json& resolution);

// The latest time at which a release may have been published, as format_time() writes it. Empty for any.
std::string release_cutoff(const policy::Entry& entry);

// The cutoff to resolve with: the user's `own` unless it is known to be the later.
std::string earlier_cutoff(const std::string& own, const std::string& imposed);

// `what` completes "..., and".
Failure fail_for_age(const policy::Entry& entry, std::string_view what);

// Remembers that no release of a resolution is later than some time, so that a start needs no registry.
class KnownAges {
 public:
  KnownAges(const Folders& folders, const std::string& resolution_label);
  bool are_before(const std::string& cutoff) const;
  Result<> note(const std::string& latest) const;

 private:
  std::string path_;
};

}  // namespace bulkhead::packages

#pragma once

#include <map>
#include <string>

#include "host/manifests/manifest_reader.h"

namespace bulkhead::packages {

// When npm packages were published, as their registry says.
class ReleaseDates {
 public:
  // Starts with the registry's answers that are in npm's cache. That spares a run of npm for each package.
  explicit ReleaseDates(const std::string& npm_cache);

  // Takes such an answer, or the output of `npm view --json NAME name time`, and ignores anything else.
  void add(Fd file);

  // Such as "2026-01-31T12:00:00", in UTC. Empty if it is not known.
  std::string of(const std::string& name, const std::string& version) const;

 private:
  void add_files_below(const std::string& cache, const std::string& folder, int depth);

  manifests::Reader reader_;
  std::map<std::pair<std::string, std::string>, std::string> dates_;
};

}  // namespace bulkhead::packages

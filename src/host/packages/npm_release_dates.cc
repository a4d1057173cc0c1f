#include "host/packages/npm_release_dates.h"

#include <algorithm>

#include "host/packages/package_tree.h"
#include "lib/base/files.h"
#include "lib/base/paths.h"

namespace bulkhead::packages {

ReleaseDates::ReleaseDates(const std::string& npm_cache) {
  add_files_below(npm_cache, "_cacache/content-v2", 3);
}

void ReleaseDates::add_files_below(const std::string& cache, const std::string& folder, int depth) {
  for (const std::string& name : list_folder(join_path(cache, folder)).value_or(Strings())) {
    if (depth > 0) {
      add_files_below(cache, join_path(folder, name), depth - 1);
    } else if (auto file = open_beneath(cache, join_path(folder, name))) {
      add(*std::move(file));
    }
  }
}

void ReleaseDates::add(Fd file) {
  const auto found = reader_.parse<manifests::NpmDates>(manifests::Format::npm_dates, std::move(file));
  if (!found) return;
  for (const auto& [version, date] : found->dates) {
    std::string& known = dates_[{found->name, version}];
    known = std::max(known, date);
  }
}

std::string ReleaseDates::of(const std::string& name, const std::string& version) const {
  const auto found = dates_.find({name, version});
  return found == dates_.end() ? "" : found->second;
}

}  // namespace bulkhead::packages

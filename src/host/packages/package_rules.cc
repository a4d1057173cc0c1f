#include "host/packages/package_rules.h"

#include <algorithm>

#include "lib/base/files.h"
#include "lib/base/paths.h"
#include "model/managed/binding.h"

namespace bulkhead::packages {
namespace {

constexpr int64_t kAgesVersion = 1;

}  // namespace

std::vector<Resolved> releases_of(const Request& request, const Json& resolution) {
  constexpr std::string_view kFolder = "node_modules/";
  std::vector<Resolved> releases;
  for (const auto& package : object_member(resolution, "packages")) {
    const std::string_view place = package.key();
    const size_t folder = place.rfind(kFolder);
    if (folder == std::string_view::npos) continue;
    const std::string installed_as(place.substr(folder + kFolder.size()));
    const std::string aliased = string_member(package.value(), "name");
    const auto asks_for_it = [&](const std::string& spec) { return name_in_spec(spec) == installed_as; };
    releases.push_back(
        {{"npm:" + (aliased.empty() ? installed_as : aliased), string_member(package.value(), "version")},
         folder != 0 || std::ranges::none_of(request.specs, asks_for_it),
         bool_member(package.value(), "inBundle")});
  }
  for (const Json& package : array_member(resolution, "requirements")) {
    const std::string line = string_member(package, "requirement");
    const std::string name = name_in_spec(line);
    const std::string rest = line.substr(name.size());
    const std::string trait = managed::pypi_trait(name);
    const auto asks_for_it = [&](const std::string& spec) {
      return managed::pypi_trait(name_in_spec(spec)) == trait;
    };
    releases.push_back(
        {{trait, rest.starts_with("==") ? rest.substr(2, rest.find_first_of(" ;") - 2) : "unknown"},
         std::ranges::none_of(request.specs, asks_for_it)});
  }
  return releases;
}

Result<> check_releases(const Invocation& invocation, const Json& resolution) {
  const policy::Imposed& imposed = invocation.entry.imposed;
  if (!imposed.allowed_packages && imposed.denied_packages.empty()) return {};
  for (const Resolved& one : releases_of(invocation.request, resolution))
    TRY(managed::check_release({ascii_lower(one.release.name), one.release.version}, one.is_dependency,
                               imposed));
  return {};
}

std::string release_cutoff(const policy::Entry& entry) {
  const auto days = static_cast<int64_t>(managed::min_release_age_days(entry.imposed));
  return days == 0 ? "" : format_time(unix_milliseconds() - (days * 86'400'000));
}

std::string earlier_cutoff(const std::string& own, const std::string& imposed) {
  const bool is_date = own.size() >= 10 && own[4] == '-' && own[7] == '-';
  return own.empty() || (is_date && own >= imposed.substr(0, 10)) ? imposed : own;
}

Failure fail_for_age(const policy::Entry& entry, std::string_view what) {
  return fail("{} wants the packages of {} to be at least {} days old, and {}", managed::source(), entry.name,
              managed::min_release_age_days(entry.imposed), what);
}

KnownAges::KnownAges(const Folders& folders, const std::string& resolution_label)
    : path_(fmt::format("{}/package-ages/{}.json", folders.state, resolution_label)) {}

// It is only a cache, so a file that cannot be read has the registry asked again.
bool KnownAges::are_before(const std::string& cutoff) const {
  const Json known = parse_json(read_file(path_).value_or("")).value_or(Json());
  const std::string latest = string_member(known, "latest");
  return integer_member(known, "version") == kAgesVersion && !latest.empty() && latest <= cutoff;
}

Result<> KnownAges::note(const std::string& latest) const {
  TRY(make_folders(parent_path(path_)));
  return replace_file(path_, to_pretty_json(JsonObject{{"version", kAgesVersion}, {"latest", latest}}));
}

}  // namespace bulkhead::packages

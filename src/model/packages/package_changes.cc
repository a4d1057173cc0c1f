#include "model/packages/package_changes.h"

#include <map>
#include <string_view>

#include "model/launcher/package_request.h"

namespace bulkhead::packages {
namespace {

struct Release {
  std::string version;
  std::string hashes;
  bool has_script = false;
};

// By name, which for a nested npm package includes the packages that it is nested in.
std::map<std::string, Release> releases_in(const Json& record) {
  std::map<std::string, Release> releases;
  const Json& resolution = member(record, "resolution");
  for (const auto& package : object_member(resolution, "packages")) {
    if (package.key().empty()) continue;
    const std::string name =
        replace_all(replace_all(package.key(), "/node_modules/", " > "), "node_modules/", "");
    const std::string alias = string_member(package.value(), "name");
    releases[name] = {(alias.empty() ? "" : alias + '@') + string_member(package.value(), "version"),
                      string_member(package.value(), "integrity"),
                      bool_member(package.value(), "hasInstallScript")};
  }
  for (const Json& package : array_member(resolution, "requirements")) {
    const std::string line = string_member(package, "requirement");
    const std::string name = name_in_spec(line);
    Release& release = releases[name];
    release.version +=
        (release.version.empty() ? "" : ", ") +
        std::string(trim(line.substr(name.size() + (line.substr(name.size()).starts_with("==") ? 2 : 0))));
    release.hashes += join(strings_member(package, "hashes"), " ");
  }
  return releases;
}

std::string describe_change(const std::string& name, const Release* before, const Release& after) {
  const std::string_view script = after.has_script ? " (runs an install script)" : "";
  if (before == nullptr) return fmt::format("+ {} {}{}", name, after.version, script);
  if (before->version != after.version)
    return fmt::format("~ {} {} -> {}{}", name, before->version, after.version, script);
  return before->hashes == after.hashes ? ""
                                        : fmt::format("! {} {} has other contents under the same version{}",
                                                      name, after.version, script);
}

// The name under which `releases` would have the package that `spec` asks for.
std::string own_name(const std::map<std::string, Release>& releases, const std::string& spec) {
  const std::string name = name_in_spec(spec);
  return releases.contains(name) ? name : normalized_pypi_name(name);
}

}  // namespace

Strings describe_changes(const Json& before, const Json& after) {
  const auto old_releases = releases_in(before);
  const auto new_releases = releases_in(after);
  Strings lines;
  for (const auto& [name, release] : new_releases) {
    const auto old = old_releases.find(name);
    const std::string line =
        describe_change(name, old != old_releases.end() ? &old->second : nullptr, release);
    if (!line.empty()) lines.push_back(visible(line, 300));
  }
  for (const auto& [name, release] : old_releases) {
    if (!new_releases.contains(name))
      lines.push_back(visible(fmt::format("- {} {}", name, release.version), 300));
  }
  if (!lines.empty()) return lines;
  for (const auto& digest : object_member(after, "digests")) {
    const Json& old = member(member(before, "digests"), digest.key());
    if (!old.is_null() && old != digest.value()) return {"! the same versions now unpack to other files"};
  }
  return {};
}

std::string summarize(const Json& record) {
  const Strings request = strings_member(record, "request");
  if (request.empty()) return "no package";
  auto releases = releases_in(record);
  const std::string name = own_name(releases, request.front());
  const auto own = releases.extract(name);
  std::string head = visible(own ? fmt::format("{} {}", name, own.mapped().version) : request.front(), 200);
  if (releases.empty()) return head;
  return fmt::format("{} and {} {}", head, releases.size(),
                     releases.size() == 1 ? "dependency" : "dependencies");
}

std::string installed_version(const Json& record) {
  const Strings request = strings_member(record, "request");
  if (request.empty()) return {};
  const auto releases = releases_in(record);
  const auto own = releases.find(own_name(releases, request.front()));
  if (own == releases.end()) return {};
  const std::string& version = own->second.version;  // It may be an alias, or be followed by a Python marker.
  return version.find_first_of("0123456789") == 0 ? visible(version.substr(0, version.find(' ')), 200) : "";
}

}  // namespace bulkhead::packages

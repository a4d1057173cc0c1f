#include "model/profiles/profile.h"

#include <algorithm>

#include "lib/base/embedded.h"
#include "model/launcher/identity.h"
#include "model/launcher/run_line.h"

namespace bulkhead {
std::span<const EmbeddedFile> profile_files();
}

namespace bulkhead::profiles {
namespace {

std::string_view stem_of(const EmbeddedFile& file) { return file.name.substr(0, file.name.rfind('.')); }

std::optional<Profile> load_embedded(const EmbeddedFile& file) {
  auto profile = parse_profile(stem_of(file), file.bytes);
  return profile ? std::optional(std::move(*profile)) : std::nullopt;
}

// The scheme must be https and the port its default, so that nothing but the vendor can answer.
std::string url_identity(std::string_view url) {
  constexpr std::string_view kScheme = "https://";
  if (!url.starts_with(kScheme)) return {};
  url.remove_prefix(kScheme.size());
  return "url:" + ascii_lower(url.substr(0, url.find_first_of("/?#")));
}

// Without its tag or digest. With another entry point, the image could be running anything.
std::string image_identity(const Strings& command) {
  const auto line = container::parse_run_line(command);
  if (!line || line->image.empty() ||
      std::ranges::count(line->options, "entrypoint", &container::RunOption::name) > 0)
    return {};
  std::string_view image = line->image[0];
  if (image.starts_with("docker.io/")) image.remove_prefix(image.find('/') + 1);
  image = image.substr(0, image.find('@'));
  return fmt::format("image:{}", image.substr(0, image.find(':', image.rfind('/') + 1)));
}

std::string identity_of(const policy::Entry& entry) {
  if (entry.remote() != nullptr) return url_identity(entry.remote()->url);
  return entry.container() != nullptr ? image_identity(entry.command()) : identify(entry.command()).name;
}

}  // namespace

std::optional<Profile> profile_named(std::string_view name) {
  for (const auto& file : profile_files()) {
    if (stem_of(file) == name) return load_embedded(file);
  }
  return std::nullopt;
}

std::optional<Profile> find_profile(const policy::Entry& entry) {
  if (!entry.profile.empty()) return profile_named(entry.profile);
  return profile_matching(identity_of(entry));
}

std::optional<Profile> profile_matching(const std::string& identity) {
  if (identity.empty() || identity.contains('"')) return std::nullopt;

  // Every file opens with its `matches`, so that the others need not be parsed.
  const std::string quoted = '"' + identity + '"';
  for (const auto& file : profile_files()) {
    if (file.bytes.substr(0, file.bytes.find(']')).contains(quoted)) return load_embedded(file);
  }
  return std::nullopt;
}

Strings profile_names() {
  Strings names;
  for (const auto& file : profile_files()) names.emplace_back(stem_of(file));
  return names;
}

Strings service_hosts(const policy::Entry& entry, const Proposal& known) {
  Strings others = known.other_hosts;
  for (const auto& credential : known.credentials)
    others.insert(others.end(), credential.hosts.begin(), credential.hosts.end());
  for (const auto& extra : known.extras) others.insert(others.end(), extra.hosts.begin(), extra.hosts.end());
  Strings hosts = entry.hosts;
  hosts.insert(hosts.end(), entry.private_hosts.begin(), entry.private_hosts.end());
  std::erase_if(hosts, [&](const auto& host) { return std::ranges::count(others, host) > 0; });
  return hosts;
}

ToolFacts tool_facts(const Profile& profile, std::string_view tool) {
  std::optional<Strings> labels;
  std::optional<bool> reads_only;
  for (const auto& rule : profile.tools) {
    if (!glob_matches(rule.pattern, tool)) continue;
    if (!labels) labels = rule.labels;
    if (!reads_only) reads_only = rule.reads_only;
  }
  return {labels ? labels : profile.labels, reads_only.value_or(false)};
}

}  // namespace bulkhead::profiles

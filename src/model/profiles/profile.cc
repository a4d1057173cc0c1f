#include "model/profiles/profile.h"

#include <toml++/toml.h>

#include <algorithm>

#include "lib/base/embedded.h"
#include "model/launcher/identity.h"

namespace bulkhead {
std::span<const EmbeddedFile> profile_files();
}

namespace bulkhead::profiles {
namespace {

Result<> expect_keys(const toml::table& table, const Strings& known) {
  for (const auto& [key, value] : table) {
    if (std::ranges::find(known, key.str()) == known.end()) {
      return fail("line {}: unknown key {}", key.source().begin.line, key.str());
    }
  }
  return {};
}

std::optional<Strings> list_in(const toml::table& table, std::string_view key) {
  const toml::array* array = table[key].as_array();
  if (array == nullptr) return std::nullopt;
  Strings list;
  for (const auto& item : *array) list.push_back(item.value_or(std::string()));
  return list;
}

std::vector<const toml::table*> tables_in(const toml::table& table, std::string_view key) {
  std::vector<const toml::table*> tables;
  if (const toml::array* array = table[key].as_array()) {
    for (const auto& item : *array) {
      if (item.is_table()) tables.push_back(item.as_table());
    }
  }
  return tables;
}

Result<Proposal> read_proposal(const toml::table& table) {
  TRY(expect_keys(table, {"hosts", "hosts_from", "read", "write", "unprotect", "env", "credentials",
                          "given_paths", "roots", "browser", "note"}));
  const auto list = [&](std::string_view key) { return list_in(table, key).value_or(Strings{}); };
  Proposal proposal{.hosts = list("hosts"),
                    .hosts_from = list("hosts_from"),

                    .read = list("read"),
                    .write = list("write"),
                    .unprotect = list("unprotect"),
                    .given_paths = table["given_paths"] == "write" ? PathAccess::write : PathAccess::read,
                    .roots = table["roots"].value_or(false),
                    .browser = table["browser"].value_or(false),
                    .note = table["note"].value_or(std::string())};
  if (const toml::table* env = table["env"].as_table()) {
    for (const auto& [name, value] : *env) proposal.env.emplace(name.str(), value.value_or(std::string()));
  }
  for (const toml::table* credential : tables_in(table, "credentials")) {
    TRY(expect_keys(*credential, {"variable", "flag", "query", "plain"}));
    proposal.credentials.push_back({.variable = (*credential)["variable"].value_or(std::string()),
                                    .flag = (*credential)["flag"].value_or(std::string()),
                                    .query = (*credential)["query"].value_or(std::string()),
                                    .plain = (*credential)["plain"].value_or(false)});
  }
  return proposal;
}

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

}  // namespace

Result<Profile> parse_profile(std::string_view name, std::string_view toml) {
  const toml::parse_result parsed = toml::parse(toml);
  if (!parsed) return fail("line {}: {}", parsed.error().source().begin.line, parsed.error().description());
  const toml::table& table = parsed.table();
  TRY(expect_keys(table, {"matches", "source", "labels", "tools", "propose"}));

  Profile profile{.name = std::string(name),
                  .source = table["source"].value_or(std::string()),
                  .matches = list_in(table, "matches").value_or(Strings{}),
                  .labels = list_in(table, "labels")};
  for (const toml::table* group : tables_in(table, "tools")) {
    TRY(expect_keys(*group, {"names", "labels", "reads_only"}));
    for (auto& pattern : list_in(*group, "names").value_or(Strings{})) {
      profile.tools.push_back({.pattern = std::move(pattern),
                               .labels = list_in(*group, "labels"),
                               .reads_only = (*group)["reads_only"].value<bool>()});
    }
  }
  if (const toml::table* propose = table["propose"].as_table())
    profile.proposal = TRY(read_proposal(*propose));
  return profile;
}

std::optional<Profile> profile_named(std::string_view name) {
  for (const auto& file : profile_files()) {
    if (stem_of(file) == name) return load_embedded(file);
  }
  return std::nullopt;
}

std::optional<Profile> find_profile(const policy::Entry& entry) {
  if (!entry.profile.empty()) return profile_named(entry.profile);
  const std::string identity =
      entry.remote() != nullptr ? url_identity(entry.remote()->url) : identify(entry.command()).name;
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

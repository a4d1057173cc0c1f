#include <pwd.h>
#include <unistd.h>

#include <algorithm>

#include "host/plan/plan_builder.h"
#include "lib/base/paths.h"
#include "model/policy/own_credentials.h"

namespace bulkhead::plan {
namespace {

constexpr std::string_view kTrustSettings[] = {"SSL_CERT_FILE",      "SSL_CERT_DIR",   "NODE_EXTRA_CA_CERTS",
                                               "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO"};

bool has_name(std::string_view variable, std::string_view name) {
  return variable.starts_with(name) && variable.substr(name.size()).starts_with('=');
}

bool is_locale_or_zone(std::string_view name) {
  // Not LC_*: people pass anything under that prefix, since sshd lets it through.
  constexpr std::string_view kNames[] = {"LANG",           "LANGUAGE",    "TZ",           "LC_ALL",
                                         "LC_ADDRESS",     "LC_COLLATE",  "LC_CTYPE",     "LC_IDENTIFICATION",
                                         "LC_MEASUREMENT", "LC_MESSAGES", "LC_MONETARY",  "LC_NAME",
                                         "LC_NUMERIC",     "LC_PAPER",    "LC_TELEPHONE", "LC_TIME"};
  return std::ranges::count(kNames, name) > 0;
}

// The caller's folders in which the sandbox has something, in the caller's order.
std::string visible_search_path(PlanBuilder& builder) {
  Strings folders;
  const std::string all = std::string(builder.search_path()) + ":/usr/local/bin:/usr/bin:/bin";
  for (const std::string_view folder : split(all, ':')) {
    if (folder.empty() || std::ranges::count(folders, folder) > 0) continue;
    if (!folder.starts_with('/')) {
      if (builder.entry.is_agent()) folders.emplace_back(folder);  // Such as node_modules/.bin.
      continue;
    }
    const ResolvedPath resolved = follow(folder);
    const auto is_in_folder = [&](const Mount& mount) { return parent_path(mount.target) == resolved.path; };
    if (!builder.shows_host(resolved.path) && std::ranges::none_of(builder.plan.mounts, is_in_folder))
      continue;
    builder.add_links(resolved);
    folders.emplace_back(folder);
  }
  return join(folders, ":");
}

std::string with_chosen_folders(PlanBuilder& builder, const std::string& search_path) {
  Strings folders = builder.chosen_folders;
  for (const std::string& folder : folders) builder.add_links(follow(folder));
  folders.push_back(search_path);
  return join(folders, ":");
}

}  // namespace

std::string user_name(const Caller& caller) {
  const std::string_view given = caller.environment.get("USER");
  if (!given.empty() && given.find_first_of(":\n") == std::string_view::npos) return std::string(given);
  const passwd* account = ::getpwuid(::geteuid());
  return account != nullptr ? account->pw_name : "user";
}

std::string variable_of(const sandbox::Plan& plan, std::string_view name) {
  const auto found =
      std::ranges::find_if(plan.variables, [&](const std::string& text) { return has_name(text, name); });
  return found == plan.variables.end() ? "" : found->substr(name.size() + 1);
}

void set_variable(sandbox::Plan& plan, std::string_view name, std::string_view value) {
  std::erase_if(plan.variables, [&](const std::string& text) { return has_name(text, name); });
  plan.variables.push_back(fmt::format("{}={}", name, value));
}

Result<> add_variables(PlanBuilder& builder) {
  const Environment& environment = builder.caller.environment;
  set_variable(builder.plan, "USER", user_name(builder.caller));
  set_variable(builder.plan, "PATH", visible_search_path(builder));
  const policy::Policy* whole = builder.launch.policy;
  const Strings kept_back = whole != nullptr ? policy::own_credential_variables(*whole) : Strings();
  for (const std::string_view variable : environment.all()) {
    const std::string_view name = variable.substr(0, variable.find('='));
    if (std::ranges::count(kept_back, name) > 0) continue;
    const std::string_view value = variable.substr(std::min(name.size() + 1, variable.size()));
    const bool is_trust_setting = std::ranges::count(kTrustSettings, name) > 0 && value.starts_with('/');
    if (is_locale_or_zone(name) || std::ranges::count(builder.entry.pass_env, name) > 0 ||
        (is_trust_setting && grant_implicitly(builder, follow(value)))) {
      set_variable(builder.plan, name, value);
    }
  }
  for (const auto& [name, written] : builder.entry.env) {
    if (builder.needs_missing_project(written)) continue;
    const std::string value = TRY(builder.fill_in(written));
    set_variable(builder.plan, name, value);
  }
  for (const auto& [name, value] : builder.launch.variables) set_variable(builder.plan, name, value);
  set_variable(builder.plan, "PATH", with_chosen_folders(builder, variable_of(builder.plan, "PATH")));
  return {};
}

}  // namespace bulkhead::plan

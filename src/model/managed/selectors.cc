#include "model/managed/selectors.h"

#include <algorithm>

#include "lib/net/host_grant.h"
#include "model/launcher/package_request.h"
#include "model/policy/coverage.h"
#include "model/policy/parse_policy.h"
#include "model/policy/tool_rules.h"
#include "model/profiles/profile.h"

namespace bulkhead::managed {
namespace {

struct Selector {
  std::string_view kind;  // Empty for an entry's name.
  std::string_view what;
};

Selector take_apart(std::string_view text) {
  const size_t colon = text.find(':');
  if (colon == std::string_view::npos || text.starts_with(policy::kAgentPrefix)) return {"", text};
  return {text.substr(0, colon), text.substr(colon + 1)};
}

// The selector in the spelling of a trait, and apart from its version.
Release pattern_of(const Selector& selector) {
  const auto [kind, what] = selector;
  if (kind == "image") return image_release(what);
  if (kind == "url") {
    const auto place = net::parse_host_port(what);
    return {"url:" + (place ? net::format_host_port(place->host, place->port) : ascii_lower(what))};
  }
  if (kind != "npm" && kind != "pypi") return {fmt::format("{}:{}", kind, what)};
  const size_t end = std::min(what.find_first_of("@=", 1), what.size());
  const std::string version(what.substr(std::min(what.find_first_not_of("@=", end), what.size())));
  return {kind == "npm" ? "npm:" + ascii_lower(what.substr(0, end)) : pypi_trait(what.substr(0, end)),
          version};
}

// With each wildcard as a letter, so that the checks for plain names apply.
std::string as_plain(std::string_view pattern) {
  return replace_all(replace_all(pattern, "*", "x"), "?", "x");
}

bool is_package_kind(std::string_view kind) { return kind == "npm" || kind == "pypi" || kind == "image"; }

std::string package_complaint(const Selector& selector) {
  const Release pattern = pattern_of(selector);
  const std::string name = as_plain(pattern.name.substr(selector.kind.size() + 1));
  if (selector.kind == "image")
    return selector.what.empty() || selector.what.contains(' ') ? "has an image: item that names no image"
                                                                : "";
  if (name.empty() || packages::name_in_spec(name) != name)
    return fmt::format("has an item that names no package; write {}:NAME", selector.kind);
  const bool is_range = pattern.version.find_first_of("^~<>=|, ") != std::string::npos ||
                        (!pattern.version.empty() && pattern.version.find_first_of("0123456789*") != 0);
  return is_range ? "takes a version or a pattern such as 1.2.*, and no range or tag" : "";
}

bool has_version(const Release& pattern, const Release& release) {
  if (pattern.version.empty() || release.version.empty()) return true;
  if (!release.name.starts_with("image:")) return glob_matches(pattern.version, release.version);
  // The engine goes by the digest where there is one, and ignores the tag beside it.
  const auto deciding = [](std::string_view version) {
    return version.contains('@') ? version.substr(version.find('@')) : version;
  };
  return glob_matches(deciding(pattern.version), deciding(release.version));
}

}  // namespace

std::string Release::text() const {
  return version.empty() || name.starts_with("image:") ? name + version : name + "@" + version;
}

std::string pypi_trait(std::string_view name) {
  std::string normal = packages::normalized_pypi_name(name);
  while (normal.contains("--")) normal = replace_all(normal, "--", "-");
  return "pypi:" + normal;
}

Release image_release(std::string_view reference) {
  const size_t digest = std::min(reference.find('@'), reference.size());
  const size_t end = std::min(reference.find(':', reference.substr(0, digest).rfind('/') + 1), digest);
  const std::string lower = ascii_lower(reference.substr(0, end));
  std::string_view name = lower;
  for (const std::string_view usual :
       {"index.docker.io/", "registry-1.docker.io/", "docker.io/", "library/"}) {
    if (name.starts_with(usual)) name.remove_prefix(usual.size());
  }
  return {fmt::format("image:{}", name), std::string(reference.substr(end))};
}

std::string selector_complaint(const std::string& text) {
  const Selector selector = take_apart(text);
  const auto [kind, what] = selector;
  if (kind.empty()) {
    const std::string_view name =
        what.substr(what.starts_with(policy::kAgentPrefix) ? policy::kAgentPrefix.size() : 0);
    return policy::is_entry_name(as_plain(name))
               ? ""
               : "has an item that is no entry's name; for a package write npm:PKG or pypi:PKG";
  }
  if (is_package_kind(kind)) {
    return pattern_of(selector).version.empty()
               ? package_complaint(selector)
               : "takes no version; versions go in `packages`, under [allow] or [deny]";
  }
  if (kind == "url")
    return net::parse_host_port(as_plain(what)) ? ""
                                                : "takes only a host after url:, as in url:mcp.example.com";
  if (kind == "program") {
    const bool is_usable = !what.empty() && (what.starts_with('/') || !what.contains('/'));
    return is_usable ? "" : "takes a name or an absolute path after program:";
  }
  if (kind != "profile")
    return "has an item of an unknown kind; use npm:, pypi:, url:, image:, program: or profile:";
  const Strings names = profiles::profile_names();
  if (policy::is_pattern(what) || policy::lists(names, what)) return "";
  const auto nearest = nearest_word(what, names);
  return "names an unknown profile" + (nearest ? fmt::format("; did you mean profile:{}?", *nearest) : "");
}

std::string package_selector_complaint(const std::string& text) {
  const Selector selector = take_apart(text);
  return is_package_kind(selector.kind) ? package_complaint(selector)
                                        : "takes only items that start with npm:, pypi: or image:";
}

bool selects(std::string_view text, std::string_view entry_name, const Traits& traits) {
  const Selector selector = take_apart(text);
  if (selector.kind.empty()) return glob_matches(selector.what, entry_name);
  const std::string pattern = pattern_of(selector).name;
  return std::ranges::any_of(traits, [&](const std::string& trait) { return glob_matches(pattern, trait); });
}

bool any_selects(const Strings& selectors, std::string_view entry_name, const Traits& traits) {
  return std::ranges::any_of(
      selectors, [&](const std::string& selector) { return selects(selector, entry_name, traits); });
}

bool any_selects(const Strings& package_selectors, const Release& release) {
  return std::ranges::any_of(package_selectors, [&](const std::string& selector) {
    const Release pattern = pattern_of(take_apart(selector));
    return glob_matches(pattern.name, release.name) && has_version(pattern, release);
  });
}

}  // namespace bulkhead::managed

#include "confined/multiplexer/combined_names.h"

#include <algorithm>

#include "lib/base/hash.h"

namespace bulkhead::multiplexer {
namespace {

constexpr std::string_view kSeparator = "__";
constexpr std::string_view kOwnScheme = "bulkhead://";
constexpr std::string_view kAppScheme = "ui://";
constexpr size_t kLongestPrefix = 24;
constexpr size_t kDigestDigits = 8;

bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
bool is_name_character(char c) { return is_letter(c) || (c >= '0' && c <= '9') || c == '_' || c == '-'; }

bool ends_in_digest(std::string_view name) {
  if (name.size() <= kDigestDigits || name[name.size() - kDigestDigits - 1] != '_') return false;
  return name.find_first_not_of("0123456789abcdef", name.size() - kDigestDigits) == std::string_view::npos;
}

// A name that only looks shortened is shortened too, or it could be the same as another's short form.
bool can_stay(std::string_view name, size_t room) {
  return !name.empty() && name.size() <= room && std::ranges::all_of(name, is_name_character) &&
         !ends_in_digest(name);
}

// It has no two underscores in a row, and none at its end, so the first separator in a name ends the prefix.
std::string shorten(std::string_view readable, std::string_view original, size_t room) {
  std::string stem;
  for (const char c : readable) {
    if (stem.size() + kDigestDigits + 1 >= room) break;
    if (is_name_character(c) && c != '_') {
      stem += c;
    } else if (!stem.ends_with('_')) {
      stem += '_';
    }
  }
  if (!stem.ends_with('_')) stem += '_';
  return stem + to_hex(sha256(original)).substr(0, kDigestDigits);
}

// Some model APIs want a letter first.
std::string prefix_for(const std::string& server) {
  const bool starts_well = !server.empty() && is_letter(server.front());
  if (starts_well && can_stay(server, kLongestPrefix) && !server.contains(kSeparator) &&
      !server.ends_with('_'))
    return server;
  return shorten(starts_well ? server : "s" + server, server, kLongestPrefix);
}

}  // namespace

CombinedNames::CombinedNames(const Strings& servers) {
  for (const std::string& server : servers) {
    const std::string prefix = prefix_for(server);
    const std::string lower = ascii_lower(prefix);
    const std::string host = lower == prefix ? prefix : shorten(lower, server, kLongestPrefix);
    // Two digests would have to be equal. The second entry is then served only at its own URL.
    if (by_prefix_.contains(prefix) || by_host_.contains(host)) continue;
    servers_.push_back(server);
    entries_[server] = {prefix, host};
    by_prefix_[prefix] = by_host_[host] = server;
  }
}

std::string CombinedNames::name(const Owned& original, const ShortenedNames& shortened) const {
  const size_t room = kLongestName - prefix(original.server).size() - kSeparator.size();
  if (can_stay(original.value, room)) return id(original);
  std::string name = id({original.server, shorten(original.value, original.value, room)});
  shortened.remember(original, name);
  return name;
}

std::optional<Owned> CombinedNames::find_name(const std::string& name,
                                              const ShortenedNames& shortened) const {
  std::optional<Owned> found = find_id(name);
  if (!found || !ends_in_digest(found->value)) return found;
  const std::optional<std::string> original = shortened.recall(name);
  if (!original) return std::nullopt;
  return Owned{found->server, *original};
}

std::string CombinedNames::id(const Owned& original) const {
  return fmt::format("{}{}{}", prefix(original.server), kSeparator, original.value);
}

std::optional<Owned> CombinedNames::find_id(std::string_view id) const {
  const size_t end = id.find(kSeparator);
  const auto entry = by_prefix_.find(id.substr(0, end));
  if (end == std::string_view::npos || entry == by_prefix_.end()) return std::nullopt;
  return Owned{entry->second, std::string(id.substr(end + kSeparator.size()))};
}

std::string CombinedNames::uri(const Owned& original) const {
  const std::string& host = entries_.at(original.server).host;
  const std::string_view uri = original.value;
  if (uri.starts_with(kAppScheme))
    return fmt::format("{}{}/{}", kAppScheme, host, uri.substr(kAppScheme.size()));
  return fmt::format("{}{}/{}", kOwnScheme, host, uri);
}

std::optional<Owned> CombinedNames::find_uri(std::string_view uri) const {
  const bool is_app = uri.starts_with(kAppScheme);
  if (!is_app && !uri.starts_with(kOwnScheme)) return std::nullopt;
  uri.remove_prefix((is_app ? kAppScheme : kOwnScheme).size());
  const size_t end = uri.find('/');
  const auto entry = by_host_.find(uri.substr(0, end));
  if (end == std::string_view::npos || entry == by_host_.end()) return std::nullopt;
  return Owned{entry->second, fmt::format("{}{}", is_app ? kAppScheme : "", uri.substr(end + 1))};
}

}  // namespace bulkhead::multiplexer

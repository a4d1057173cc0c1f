#include "cli/secret_uses.h"

#include <algorithm>

#include "host/secrets/sources.h"
#include "model/credentials/credential_names.h"
#include "model/policy/parse_policy.h"

namespace bulkhead::cli {
namespace {

// GITHUB_TOKEN, github and github-pat-token all share words with github.GITHUB_PERSONAL_ACCESS_TOKEN. Words
// that any credential's name may have count for little.
int likeness_of(std::string_view typed, const policy::Entry& entry, const policy::Secret& secret) {
  const std::string source = secret.from.substr(secret.from.find(':') + 1);
  if (equal_ignoring_case(typed, secret.name) || equal_ignoring_case(typed, source)) return 100;
  const std::string known = fmt::format(
      "_{}_", credentials::variable_name_for(fmt::format("{} {} {}", entry.name, source, secret.name)));
  const std::string words = credentials::variable_name_for(typed);
  int common = 0;
  int telling = 0;
  for (const std::string_view word : split(words, '_')) {
    const bool misspells_entry = nearest_word(ascii_lower(word), {ascii_lower(entry.name)}).has_value();
    if (!known.contains(fmt::format("_{}_", word)) && !misspells_entry) continue;
    const bool is_common = word == "API" || word == "ACCESS" || word == "MCP" ||
                           credentials::is_credential_name(word, credentials::NameTest::to_mask);
    ++(is_common ? common : telling);
  }
  return telling == 0 ? 0 : 10 * telling + common;
}

}  // namespace

Strings entries_using(const policy::Policy& policy, std::string_view stored_name) {
  const auto reads_it = [&](const policy::Secret& secret) {
    return secrets::name_in_store(secret) == stored_name;
  };
  Strings names;
  for (const policy::Entry& entry : policy::all_entries(policy)) {
    if (std::ranges::any_of(entry.secrets, reads_it)) names.push_back(entry.name);
  }
  return names;
}

Strings advice_on_unused(const policy::Policy& policy, std::string_view stored_name) {
  Strings advice;
  int best = 1;
  for (const policy::Entry& entry : policy::all_entries(policy)) {
    for (const policy::Secret& secret : entry.secrets) {
      const int likeness = likeness_of(stored_name, entry, secret);
      if (likeness < best) continue;
      if (likeness > best) advice.clear();
      best = likeness;
      advice.push_back(secrets::name_in_store(secret)
                           ? fmt::format("For {}'s {}: bulkhead secret set {}", entry.name, secret.name,
                                         visible(shell_quote(*secrets::name_in_store(secret))))
                           : fmt::format("{}'s {} comes from {}, not from the store.", entry.name,
                                         secret.name, visible(secret.from)));
    }
  }
  return advice;
}

}  // namespace bulkhead::cli

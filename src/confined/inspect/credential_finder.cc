#include "confined/inspect/credential_finder.h"

#include <algorithm>

#include "confined/inspect/fold.h"
#include "confined/inspect/rule_tables.h"
#include "model/credentials/token_shapes.h"

namespace bulkhead::inspect {
namespace {

constexpr size_t kLongestCredential = 512;

bool is_token_character(char c) { return is_ascii_word(c) || c == '_' || c == '-'; }

}  // namespace

Result<CredentialFinder> CredentialFinder::create() {
  Engine engine = TRY(Engine::create(Database::credentials));
  return CredentialFinder(std::move(engine));
}

std::vector<FoundCredential> CredentialFinder::find(std::string_view text) {
  std::vector<FoundCredential> found;
  for (const Occurrence& occurrence : engine_.find(text)) {
    const auto& [format, begins_alike] = rule_tables().credentials[occurrence.id];
    const std::string_view rest = text.substr(occurrence.end, kLongestCredential);
    if (format.empty()) {
      if (const auto value = credentials::assigned_value(rest); !value.empty())
        found.push_back({format, value});
      continue;
    }
    const size_t end = occurrence.end + (std::ranges::find_if_not(rest, is_token_character) - rest.begin());
    const std::string_view value = text.substr(occurrence.begin, end - occurrence.begin);
    if (!credentials::is_example_token(value)) found.push_back({format, value, begins_alike});
  }
  return found;
}

bool is_long_and_random(std::string_view value) {
  return credentials::looks_random(value, credentials::RandomTest::known_credential);
}

}  // namespace bulkhead::inspect

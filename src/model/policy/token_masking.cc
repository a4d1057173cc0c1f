#include "model/policy/token_masking.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "lib/base/hash.h"

namespace bulkhead::policy {
namespace {

constexpr size_t kShortestToken = 20;

bool names_credential(std::string_view name) {
  constexpr std::array kWords = {"token", "secret", "pass", "pwd", "key", "auth", "credential", "cookie"};
  const std::string lowered = ascii_lower(name);
  return lowered.ends_with("_pat") ||
         std::ranges::any_of(kWords, [&](const char* word) { return lowered.contains(word); });
}

bool is_token_character(unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '-' || c == '+'; }

// Names of packages and folders are long too, but seldom switch between letters, capitals and digits.
bool looks_random(std::string_view word) {
  constexpr std::array kPrefixes = {"ghp_", "gho_", "ghs_", "github_pat_", "glpat-",
                                    "sk-",  "sk_",  "xox",  "AKIA"};
  if (word.size() >= 12 &&
      std::ranges::any_of(kPrefixes, [&](const char* p) { return word.starts_with(p); })) {
    return true;
  }
  const auto kind = [](unsigned char c) {
    return std::isdigit(c) ? 1 : std::isupper(c) ? 2 : std::islower(c) ? 3 : 0;
  };
  size_t switches = 0;
  for (size_t i = 1; i < word.size(); ++i) {
    const int before = kind(word[i - 1]);
    const int after = kind(word[i]);
    if (before != 0 && after != 0 && before != after) ++switches;
  }
  return word.size() >= kShortestToken && switches >= 6;
}

std::string mask_random_words(std::string_view text) {
  std::string masked;
  while (!text.empty()) {
    const size_t length = std::ranges::find_if_not(text, is_token_character) - text.begin();
    const std::string_view word = text.substr(0, std::max<size_t>(length, 1));
    masked += looks_random(word) ? hidden(word) : std::string(word);
    text.remove_prefix(word.size());
  }
  return masked;
}

bool only_refers(std::string_view value) {
  const size_t start = value.find("${");
  return start != std::string_view::npos && value.find('}') == value.size() - 1 &&
         (start == 0 || value.substr(0, start) == "Bearer ");
}

std::string mask_url_password(std::string_view text) {
  const size_t scheme = text.find("://");
  if (scheme == std::string_view::npos) return std::string(text);
  const size_t colon = text.find(':', scheme + 3);
  const size_t at = text.rfind('@');
  if (at == std::string_view::npos || colon >= at || text.find('/', scheme + 3) < colon)
    return std::string(text);
  const std::string_view password = text.substr(colon + 1, at - colon - 1);
  if (only_refers(password)) return std::string(text);
  return fmt::format("{}{}{}", text.substr(0, colon + 1), hidden(password), text.substr(at));
}

// NAME=VALUE, as in a query, a connection string or a flag.
std::string mask_parameters(std::string_view text) {
  std::string masked;
  while (!text.empty()) {
    const std::string_view part = text.substr(0, text.find_first_of("?&; "));
    const size_t equals = part.find('=');
    if (equals != std::string_view::npos && names_credential(part.substr(0, equals)) &&
        !only_refers(part.substr(equals + 1))) {
      masked.append(part.substr(0, equals + 1)).append(hidden(part.substr(equals + 1)));
    } else {
      masked.append(part);
    }
    masked.append(text.substr(part.size(), 1));
    text.remove_prefix(std::min(text.size(), part.size() + 1));
  }
  return masked;
}

}  // namespace

std::string hidden(std::string_view text) {
  return fmt::format("<hidden {}>", to_base64url(sha256(text)).substr(0, 16));
}

std::string mask_tokens(std::string_view text) {
  return mask_random_words(mask_url_password(mask_parameters(text)));
}

std::string mask_value(std::string_view name, std::string_view value) {
  if (only_refers(value)) return std::string(value);
  return names_credential(name) && !value.empty() ? hidden(value) : mask_tokens(value);
}

Strings mask_arguments(const Strings& arguments) {
  Strings masked;
  std::string_view flag;
  for (const auto& word : arguments) {
    const size_t colon = word.find(": ");
    if (colon != std::string::npos && names_credential(word.substr(0, colon))) {  // A header.
      masked.push_back(mask_tokens(word.substr(0, colon + 2)) + mask_value("key", word.substr(colon + 2)));
    } else {
      masked.push_back(mask_value(word.starts_with('-') ? "" : flag, word));
    }
    flag = word.starts_with('-') && !word.contains('=') ? std::string_view(word) : "";
  }
  return masked;
}

}  // namespace bulkhead::policy

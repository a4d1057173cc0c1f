#include "model/credentials/masking.h"

#include <algorithm>
#include <cctype>

#include "lib/base/hash.h"
#include "model/credentials/credential_names.h"
#include "model/credentials/token_shapes.h"
#include "model/credentials/url_login.h"

namespace bulkhead::credentials {
namespace {

bool is_masked_name(std::string_view name) { return is_credential_name(name, NameTest::to_mask); }

bool is_token_character(unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '-' || c == '+'; }

std::string mask_random_words(std::string_view text) {
  std::string masked;
  while (!text.empty()) {
    const size_t length = std::ranges::find_if_not(text, is_token_character) - text.begin();
    const std::string_view word = text.substr(0, std::max<size_t>(length, 1));
    masked += looks_random(word, RandomTest::unmarked_word) ? hidden(word) : std::string(word);
    text.remove_prefix(word.size());
  }
  return masked;
}

// "${secret:NAME}" and the like name a value, and hold none.
bool is_reference(std::string_view value) {
  const size_t start = value.find("${");
  return start != std::string_view::npos && value.find('}') == value.size() - 1 &&
         (start == 0 || value.substr(0, start) == "Bearer ");
}

std::string mask_url_password(std::string_view text) {
  const auto login = find_url_login(text, LoginEnd::last_at_sign);
  if (!login || !login->password) return std::string(text);
  const std::string_view password = text.substr(*login->password, login->end - *login->password);
  if (is_reference(password)) return std::string(text);
  return fmt::format("{}{}{}", text.substr(0, *login->password), hidden(password), text.substr(login->end));
}

// NAME=VALUE, as in a query, a connection string or a flag.
std::string mask_parameters(std::string_view text) {
  std::string masked;
  while (!text.empty()) {
    const std::string_view part = text.substr(0, text.find_first_of("?&; "));
    const size_t equals = part.find('=');
    if (equals != std::string_view::npos && is_masked_name(part.substr(0, equals)) &&
        !is_reference(part.substr(equals + 1))) {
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
  if (is_reference(value)) return std::string(value);
  return is_masked_name(name) && !value.empty() ? hidden(value) : mask_tokens(value);
}

Strings mask_arguments(const Strings& arguments) {
  Strings masked;
  for (size_t at = 0; at < arguments.size(); ++at) {
    const std::string& word = arguments[at];
    const size_t colon = word.find(": ");
    if (colon != std::string::npos && is_masked_name(word.substr(0, colon))) {  // A header.
      masked.push_back(mask_tokens(word.substr(0, colon + 2)) + mask_value("key", word.substr(colon + 2)));
    } else {
      masked.push_back(mask_value(flag_before(arguments, at), word));
    }
  }
  return masked;
}

}  // namespace bulkhead::credentials

#pragma once

#include <string>
#include <string_view>
#include <vector>

// Finding the credentials in an entry, so that none is copied into the policy.
namespace bulkhead::wrap {

// Whether a variable, flag, header or parameter is called like one: API_KEY, but not KEYBOARD or TOKEN_URL.
bool is_credential_name(std::string_view name);

struct Token {
  size_t begin = 0;
  size_t size = 0;
  std::string name;  // What it goes by, as the name of a variable.
};

// The credentials in `value`, in order. `name` is the variable, flag or header that it is given to, or empty.
// A ${reference} in a credential's place counts as one.
std::vector<Token> find_tokens(std::string_view name, std::string_view value);

// Only the password of a URL: for words that name code, whose digests look random but are no secret.
std::vector<Token> find_url_password(std::string_view value);

bool looks_like_path(std::string_view value);

}  // namespace bulkhead::wrap

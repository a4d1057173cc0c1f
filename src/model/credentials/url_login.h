#pragma once

#include <optional>
#include <string_view>

namespace bulkhead::credentials {

// Where the USER:PASSWORD of a URL is taken to end, since people paste passwords without escaping them.
enum class LoginEnd {
  // At the last "@" of the whole text, so that a password with a slash or a space in it is covered too.
  // Masking can afford to cover too much, and its results are pinned in users' locks.
  last_at_sign,
  // At the last "@" before the path. For a password that is cut out and stored, which must be exact.
  before_path,
};

// Offsets into the text.
struct UrlLogin {
  size_t begin = 0;
  std::optional<size_t> password;  // Where it begins, if the login has a colon.
  size_t end = 0;                  // Of the "@".
};

// Of the first URL in `text`.
std::optional<UrlLogin> find_url_login(std::string_view text, LoginEnd ending);

}  // namespace bulkhead::credentials

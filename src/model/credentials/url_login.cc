#include "model/credentials/url_login.h"

namespace bulkhead::credentials {

std::optional<UrlLogin> find_url_login(std::string_view text, LoginEnd ending) {
  const size_t scheme = text.find("://");
  if (scheme == std::string_view::npos) return std::nullopt;
  const size_t begin = scheme + 3;
  const bool exact = ending == LoginEnd::before_path;
  const size_t end = text.substr(0, exact ? text.find_first_of("/ ", begin) : text.size()).rfind('@');
  if (end == std::string_view::npos || end < begin) return std::nullopt;
  // The colon of a ${env:NAME} in the user's place is not the one before the password.
  const size_t colon =
      text.find(':', exact && text.substr(begin).starts_with("${") ? text.find('}', begin) : begin);
  if (colon >= end || text.find('/', begin) < colon) return UrlLogin{begin, std::nullopt, end};
  return UrlLogin{begin, colon + 1, end};
}

}  // namespace bulkhead::credentials

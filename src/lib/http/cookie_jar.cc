#include "lib/http/cookie_jar.h"

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <utility>

#include "lib/base/text.h"
#include "lib/http/http_date.h"
#include "lib/net/host_grant.h"

namespace bulkhead::http {
namespace {

// The least that RFC 6265, section 6.1, asks of a client.
constexpr size_t kMostCookies = 50;
constexpr size_t kLongestCookie = 4096;

std::pair<std::string_view, std::string_view> name_and_value(std::string_view pair) {
  const size_t equals = std::min(pair.find('='), pair.size());
  return {trim(pair.substr(0, equals)), trim(pair.substr(std::min(equals + 1, pair.size())))};
}

bool domain_matches(std::string_view host, std::string_view attribute) {
  const std::string domain = ascii_lower(attribute.substr(attribute.starts_with('.') ? 1 : 0));
  return domain.empty() || host == domain || host.ends_with("." + domain);
}

bool path_matches(std::string_view request, std::string_view cookie) {
  return request.starts_with(cookie) &&
         (request.size() == cookie.size() || cookie.ends_with('/') || request[cookie.size()] == '/');
}

}  // namespace

void CookieJar::store(const net::Url& url, const Headers& response, int64_t now) {
  for (const Header& field : response.fields) {
    if (equal_ignoring_case(field.name, "Set-Cookie")) store_one(url, field.value, now);
  }
}

void CookieJar::store_one(const net::Url& url, std::string_view line, int64_t now) {
  const std::string_view pair = line.substr(0, line.find(';'));
  const auto [name, value] = name_and_value(pair);
  if (!pair.contains('=') || name.empty() || line.size() > kLongestCookie || !is_field_value(pair)) return;

  Cookie cookie{.name = std::string(name), .value = std::string(value)};
  std::string_view domain;
  std::optional<int64_t> max_age;
  for (const std::string_view attribute : split(line.substr(pair.size()), ';')) {
    const auto [written, text] = name_and_value(attribute);
    const std::string key = ascii_lower(written);
    if (key == "secure" && !url.secure() && !net::is_loopback_host(url.host)) return;
    if (key == "domain") domain = text;
    if (key == "path") cookie.path = text;
    if (key == "expires") cookie.expires = parse_date(text).value_or(cookie.expires);
    if (key == "max-age" && parse_integer(text)) max_age = parse_integer(text);
  }
  if (!domain_matches(url.host, domain)) return;
  if (max_age) cookie.expires = now + std::clamp<int64_t>(*max_age, 0, INT32_MAX);
  if (!cookie.path.starts_with('/'))
    cookie.path = url.path.substr(0, std::max<size_t>(url.path.rfind('/'), 1));

  const auto old = std::ranges::find_if(
      cookies_, [&](const Cookie& other) { return other.name == cookie.name && other.path == cookie.path; });
  (old != cookies_.end() ? *old : cookies_.emplace_back()) = std::move(cookie);
  std::erase_if(cookies_, [&](const Cookie& other) { return other.expires <= now; });
  if (cookies_.size() > kMostCookies) cookies_.erase(cookies_.begin());
}

std::string CookieJar::header_for(const net::Url& url, std::string_view fixed, int64_t now) const {
  const auto is_fixed = [&](const Cookie& cookie) {
    return std::ranges::any_of(
        split(fixed, ';'), [&](std::string_view pair) { return name_and_value(pair).first == cookie.name; });
  };
  std::multimap<size_t, const Cookie*, std::greater<>> sent;  // The longest path first, and then the oldest.
  for (const Cookie& cookie : cookies_) {
    if (cookie.expires > now && path_matches(url.path, cookie.path) && !is_fixed(cookie))
      sent.emplace(cookie.path.size(), &cookie);
  }
  std::string header(fixed);
  for (const auto& [length, cookie] : sent)
    header += fmt::format("{}{}={}", header.empty() ? "" : "; ", cookie->name, cookie->value);
  return header;
}

}  // namespace bulkhead::http

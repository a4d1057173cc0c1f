#include "lib/net/url.h"

#include <boost/url/parse.hpp>
#include <boost/url/url.hpp>

#include "lib/base/hash.h"
#include "lib/base/text.h"
#include "lib/net/host_grant.h"

namespace bulkhead::net {
namespace {

uint16_t usual_port(const Url& url) { return url.secure() ? 443 : 80; }

template <typename Text>
std::string_view as_view(const Text& text) {
  return {text.data(), text.size()};
}

// Boost 1.81 ends the authority at the first character that does not fit, and takes the rest for the path.
bool has_stray_text(const boost::urls::url_view_base& parsed) {
  return parsed.has_authority() && !parsed.encoded_path().empty() && !parsed.is_path_absolute();
}

Result<Url> convert_url(const boost::urls::url_view_base& parsed) {
  Url url;
  url.scheme = ascii_lower(as_view(parsed.scheme()));
  if (url.scheme != "http" && url.scheme != "https")
    return fail("the URL does not start with https:// or http://");
  auto host = normal_host(as_view(parsed.encoded_host()));
  if (!host) return fail("the URL has no valid host");
  url.host = *std::move(host);
  const auto port =
      parsed.port().empty() ? usual_port(url) : parse_integer(as_view(parsed.port())).value_or(0);
  if (port < 1 || port > 65535) return fail("the URL's port is not from 1 to 65535");
  url.port = static_cast<uint16_t>(port);
  url.userinfo = percent_decode(as_view(parsed.encoded_userinfo()));
  url.path = parsed.encoded_path().empty() ? "/" : as_view(parsed.encoded_path());
  url.query = as_view(parsed.encoded_query());
  url.fragment = as_view(parsed.encoded_fragment());
  return url;
}

}  // namespace

std::string Url::authority() const { return format_host_port(host, port == usual_port(*this) ? 0 : port); }

std::string Url::origin() const { return scheme + "://" + authority(); }

std::string Url::target() const { return query.empty() ? path : path + "?" + query; }

Result<Url> parse_url(std::string_view text) {
  const auto parsed = boost::urls::parse_uri({text.data(), text.size()});
  if (!parsed || has_stray_text(*parsed))
    return fail("the URL is malformed: write https://HOST/PATH, with special characters percent-encoded");
  return convert_url(*parsed);
}

Result<Url> resolve_url(const Url& base, std::string_view reference) {
  const std::string base_text = base.text();
  const auto from = boost::urls::parse_uri(base_text);
  const auto to = boost::urls::parse_uri_reference({reference.data(), reference.size()});
  boost::urls::url resolved;
  if (!from || !to || has_stray_text(*to) || !boost::urls::resolve(*from, *to, resolved))
    return fail("the URL is malformed");
  return convert_url(resolved);
}

std::string percent_encode(std::string_view text) {
  std::string encoded;
  for (const char c : text) {
    const bool unreserved = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
                            std::string_view("-._~").contains(c);
    if (unreserved) {
      encoded += c;
    } else {
      encoded += fmt::format("%{:02X}", static_cast<unsigned char>(c));
    }
  }
  return encoded;
}

std::string percent_decode(std::string_view text) {
  std::string decoded;
  while (!text.empty()) {
    const auto byte =
        text.starts_with('%') && text.size() >= 3 ? from_hex(ascii_lower(text.substr(1, 2))) : std::nullopt;
    decoded += byte ? byte->front() : text.front();
    text.remove_prefix(byte ? 3 : 1);
  }
  return decoded;
}

std::string encode_parameters(const Parameters& parameters) {
  Strings pairs;
  for (const auto& [name, value] : parameters)
    pairs.push_back(percent_encode(name) + "=" + percent_encode(value));
  return join(pairs, "&");
}

Parameters decode_parameters(std::string_view text) {
  const auto decode = [](std::string_view part) { return percent_decode(replace_all(part, "+", " ")); };
  Parameters parameters;
  for (const auto pair : split(text, '&')) {
    if (pair.empty()) continue;
    const size_t equals = pair.find('=');
    parameters.emplace_back(decode(pair.substr(0, equals)),
                            equals == std::string_view::npos ? "" : decode(pair.substr(equals + 1)));
  }
  return parameters;
}

}  // namespace bulkhead::net

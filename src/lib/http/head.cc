#include "lib/http/head.h"

#include <algorithm>
#include <array>
#include <utility>

#include "lib/base/text.h"

namespace bulkhead::http {
namespace {

auto named(std::string_view name) {
  return [name](const Header& field) { return equal_ignoring_case(field.name, name); };
}

std::string_view without_parameters(std::string_view value) { return trim(value.substr(0, value.find(';'))); }

bool is_target(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](unsigned char c) { return c > ' ' && c != 0x7f; });
}

Result<std::string> start_line(const Head& head) {
  const std::string_view version = head.version == 10 ? "HTTP/1.0" : "HTTP/1.1";
  if (head.status == 0) {
    if (!is_token(head.method) || !is_target(head.target)) {
      return fail("the request's method or target holds a character that HTTP forbids");
    }
    return fmt::format("{} {} {}\r\n", head.method, head.target, version);
  }
  if (head.status < 100 || head.status > 999 || !is_field_value(head.reason)) {
    return fail("the response's status line is not valid HTTP");
  }
  return fmt::format("{} {} {}\r\n", version, head.status,
                     head.reason.empty() ? reason_phrase(head.status) : std::string_view(head.reason));
}

}  // namespace

std::optional<std::string_view> Headers::find(std::string_view name) const {
  const auto found = std::ranges::find_if(fields, named(name));
  if (found == fields.end()) return std::nullopt;
  return found->value;
}

size_t Headers::count(std::string_view name) const { return std::ranges::count_if(fields, named(name)); }

bool Headers::lists(std::string_view name, std::string_view item) const {
  for (const Header& field : fields) {
    if (!equal_ignoring_case(field.name, name)) continue;
    for (const std::string_view listed : split(field.value, ',')) {
      if (equal_ignoring_case(without_parameters(listed), item)) return true;
    }
  }
  return false;
}

std::string Headers::media_type() const { return ascii_lower(without_parameters(get("Content-Type"))); }

void Headers::add(std::string_view name, std::string_view value) {
  fields.push_back({std::string(name), std::string(value)});
}

void Headers::set(std::string_view name, std::string_view value) {
  const auto first = std::ranges::find_if(fields, named(name));
  if (first == fields.end()) return add(name, value);
  first->value = value;
  fields.erase(std::remove_if(first + 1, fields.end(), named(first->name)), fields.end());
}

void Headers::remove(std::string_view name) { std::erase_if(fields, named(std::string(name))); }

std::string_view Head::path() const { return std::string_view(target).substr(0, target.find('?')); }

std::string_view Head::query() const {
  return std::string_view(target).substr(std::min(path().size() + 1, target.size()));
}

bool Head::keeps_alive() const {
  if (headers.lists("Connection", "close")) return false;
  return version == 11 || headers.lists("Connection", "keep-alive");
}

bool is_token(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
           std::string_view("-!#$%&'*+.^_`|~").contains(c);
  });
}

bool is_field_value(std::string_view text) {
  return std::ranges::all_of(text, [](unsigned char c) { return c == '\t' || (c >= ' ' && c != 0x7f); });
}

std::string_view reason_phrase(int status) {
  static constexpr auto kPhrases = std::to_array<std::pair<int, std::string_view>>({
      {200, "OK"},
      {202, "Accepted"},
      {204, "No Content"},
      {302, "Found"},
      {303, "See Other"},
      {400, "Bad Request"},
      {401, "Unauthorized"},
      {403, "Forbidden"},
      {404, "Not Found"},
      {405, "Method Not Allowed"},
      {406, "Not Acceptable"},
      {408, "Request Timeout"},
      {409, "Conflict"},
      {413, "Content Too Large"},
      {415, "Unsupported Media Type"},
      {421, "Misdirected Request"},
      {429, "Too Many Requests"},
      {431, "Request Header Fields Too Large"},
      {500, "Internal Server Error"},
      {502, "Bad Gateway"},
      {503, "Service Unavailable"},
      {504, "Gateway Timeout"},
      {508, "Loop Detected"},
  });
  for (const auto& [code, phrase] : kPhrases) {
    if (code == status) return phrase;
  }
  return "";
}

Result<std::string> serialize(const Head& head) {
  std::string text = TRY(start_line(head));
  for (const Header& field : head.headers.fields) {
    // The value stays out of the message: it may be a credential.
    if (!is_token(field.name) || !is_field_value(field.value)) {
      return fail("the header {} holds a character that HTTP forbids", visible(field.name, 64));
    }
    text.append(field.name).append(": ").append(field.value).append("\r\n");
  }
  text.append("\r\n");
  return text;
}

void append_chunk(std::string& out, std::string_view piece) {
  if (!piece.empty()) out.append(fmt::format("{:x}\r\n", piece.size())).append(piece).append("\r\n");
}

}  // namespace bulkhead::http

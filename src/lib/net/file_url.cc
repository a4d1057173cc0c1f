#include "lib/net/file_url.h"

#include <algorithm>

#include "lib/base/text.h"
#include "lib/net/url.h"

namespace bulkhead::net {
namespace {

constexpr std::string_view kScheme = "file:";

bool has_usual_form(const FileUrl& url) {
  return url.host && url.is_local() && url.written_path.starts_with('/');
}

}  // namespace

bool FileUrl::is_local() const { return !host || host->empty() || *host == "localhost"; }

std::optional<std::string> FileUrl::loose_path() const {
  if (!host && !written_path.starts_with('/')) return std::nullopt;
  return percent_decode(written_path.substr(0, written_path.find_first_of("?#")));
}

std::optional<std::string> FileUrl::strict_path() const {
  if (!has_usual_form(*this) || written_path.find_first_of("?#\t\r\n") != std::string_view::npos)
    return std::nullopt;
  return percent_decode(written_path);
}

std::optional<std::string> FileUrl::root_path() const {
  if (!lower_case_scheme || !has_usual_form(*this)) return std::nullopt;
  std::string path = percent_decode(written_path);
  if (std::ranges::count(split(path, '/'), "..") > 0) return std::nullopt;
  return path;
}

std::optional<FileUrl> parse_file_url(std::string_view text) {
  if (!equal_ignoring_case(text.substr(0, kScheme.size()), kScheme)) return std::nullopt;
  FileUrl url{.lower_case_scheme = text.starts_with(kScheme), .written_path = text.substr(kScheme.size())};
  if (url.written_path.starts_with("//")) {
    const size_t slash = std::min(url.written_path.find('/', 2), url.written_path.size());
    url.host = url.written_path.substr(2, slash - 2);
    url.written_path.remove_prefix(slash);
  }
  return url;
}

std::string make_file_url(std::string_view path) {
  return "file://" + replace_all(percent_encode(path), "%2F", "/");
}

}  // namespace bulkhead::net

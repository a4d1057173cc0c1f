#include "confined/console/page_responses.h"

#include <algorithm>
#include <string>

#include "lib/base/embedded.h"

namespace bulkhead {
std::span<const EmbeddedFile> console_page_files();
}

namespace bulkhead::console {

http::Headers guarded_headers(std::string_view content_type) {
  return {
      {{"Content-Type", std::string(content_type)},
       {"Content-Security-Policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; "
        "trusted-types 'none'"},
       {"Cache-Control", "no-store"},
       {"Cross-Origin-Opener-Policy", "same-origin"},
       {"Cross-Origin-Resource-Policy", "same-origin"},
       {"Referrer-Policy", "no-referrer"},
       {"X-Content-Type-Options", "nosniff"}}};
}

http::Response error_response(int status, std::string_view message) {
  return {status, guarded_headers("text/plain; charset=utf-8"), visible(message) + "\n"};
}

http::Response page_file(std::string_view name) {
  const auto files = console_page_files();
  const auto file = std::ranges::find(files, name, &EmbeddedFile::name);
  if (file == files.end()) return error_response(404, "There is no such page.");
  const std::string_view type = name.ends_with(".js")    ? "text/javascript"
                                : name.ends_with(".css") ? "text/css"
                                : name.ends_with(".svg") ? "image/svg+xml"
                                                         : "text/html";
  return {200, guarded_headers(fmt::format("{}; charset=utf-8", type)), std::string(file->bytes)};
}

}  // namespace bulkhead::console

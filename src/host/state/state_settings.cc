#include "host/state/state_settings.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "lib/base/files.h"
#include "lib/base/paths.h"
#include "lib/net/url.h"

namespace bulkhead::state {
namespace {

// The value of the option, where it stands in the command line.
std::optional<std::span<char>> option_value(std::span<char*> words, std::string_view option) {
  for (size_t at = 0; at < words.size() && std::string_view(words[at]) != "--"; ++at) {
    const std::string_view word = words[at];
    if (word == option && at + 1 < words.size()) return std::span(words[at + 1], std::strlen(words[at + 1]));
    if (word.starts_with(option) && word.substr(option.size()).starts_with('='))
      return std::span(words[at], word.size()).subspan(option.size() + 1);
  }
  return std::nullopt;
}

std::string_view as_text(std::span<char> value) { return {value.data(), value.size()}; }

Result<> append_item(int file, std::string_view item) {
  TRY(write_all(file, item));
  return write_all(file, std::string_view("\0", 1));
}

Strings credential_files(std::string_view url, const Environment& environment) {
  Strings files;
  for (const char* variable : {"PGPASSFILE", "PGSSLKEY", "PGSERVICEFILE"})
    files.emplace_back(environment.get(variable));
  for (const auto parameter : split(url.substr(url.rfind('?') + 1), '&')) {
    if (parameter.starts_with("passfile=") || parameter.starts_with("sslkey="))
      files.push_back(net::percent_decode(parameter.substr(parameter.find('=') + 1)));
  }
  for (const char* name : {".pgpass", ".pg_service.conf", ".postgresql/postgresql.key"}) {
    if (std::string usual = join_path(environment.get("HOME"), name); path_exists(usual))
      files.push_back(std::move(usual));
  }
  std::erase(files, "");
  return files;
}

Result<> move_variables(const Environment& environment, int file) {
  char** kept = environment.raw();
  for (char** at = environment.raw(); *at != nullptr; ++at) {
    const std::string_view variable = *at;
    const bool is_libpqs = variable.starts_with("PG");
    if (is_libpqs) TRY(append_item(file, variable));
    if (is_libpqs || variable.substr(0, variable.find('=')) == kUrlVariable) {
      ::explicit_bzero(*at, variable.size());
    } else {
      *kept++ = *at;
    }
  }
  *kept = nullptr;
  return {};
}

}  // namespace

Result<std::optional<Settings>> take_settings(std::span<char*> words, const Environment& environment) {
  const auto url_option = option_value(words, "--state");
  const auto key_option = option_value(words, "--state-key-file");
  // A variable that was filled from a file often ends in a newline.
  const std::string_view url = trim(url_option ? as_text(*url_option) : environment.get(kUrlVariable));
  const std::string_view key_file = key_option ? as_text(*key_option) : environment.get(kKeyFileVariable);
  if (url.empty() && !url_option) {
    if (key_option) return fail_usage("--state-key-file needs --state URL, or {}", kUrlVariable);
    // A replica whose secret was left empty must not go on alone.
    if (!key_file.empty() && environment.find(kUrlVariable))
      return fail_usage("{} is empty; give it the database's URL, or unset it to use local files",
                        kUrlVariable);
    return std::nullopt;
  }
  if (!url.starts_with("postgresql://") && !url.starts_with("postgres://"))
    return fail_usage("{} takes a URL such as postgresql://USER@HOST/NAME",
                      url_option ? "--state" : kUrlVariable);
  if (key_file.empty()) {
    return fail_usage(
        "shared state needs a key: make one with `(umask 077; openssl rand -base64 32 > FILE)`, and give it "
        "as "
        "--state-key-file FILE or {}",
        kKeyFileVariable);
  }

  const std::string working_folder = real_path(".").value_or("/");
  Settings settings{.connection = Fd(::memfd_create("bulkhead-state", MFD_CLOEXEC)),
                    .key_file = join_path(working_folder, expand_home(key_file, environment.get("HOME")))};
  if (!settings.connection) return fail_errno("set aside the database's URL");
  settings.private_files.push_back(settings.key_file);
  for (const std::string& file : credential_files(url, environment))
    settings.private_files.push_back(join_path(working_folder, file));

  TRY(append_item(settings.connection.get(), url));
  TRY(move_variables(environment, settings.connection.get()));
  if (url_option) std::ranges::fill(*url_option, '*');
  return settings;
}

Result<std::string> reveal_connection(const Settings& settings) {
  // With pread, since the file's offset is shared with the other children.
  const int file = settings.connection.get();
  const off_t size = ::lseek(file, 0, SEEK_END);
  std::string bytes(std::max<off_t>(size, 1), '\0');
  if (::pread(file, bytes.data(), bytes.size(), 0) != size) return fail_errno("read the database's URL");

  const auto items = split(bytes, '\0');
  for (const std::string_view variable : std::span(items).subspan(1)) {
    const size_t equals = variable.find('=');
    if (equals == std::string_view::npos) continue;
    ::setenv(std::string(variable.substr(0, equals)).c_str(),
             std::string(variable.substr(equals + 1)).c_str(), 1);
  }
  return std::string(items.front());
}

}  // namespace bulkhead::state

#include "model/credentials/credential_names.h"

#include <algorithm>
#include <cctype>

namespace bulkhead::credentials {
namespace {

// Where in a name a word must be to count. The parts of a name are those of variable_name_for().
enum Position { nowhere, anywhere, whole_part, end_of_part, end_of_name };

struct CredentialWord {
  std::string_view word;
  Position to_mask;
  Position to_label;
  Position to_extract;
};

// clang-format off
constexpr CredentialWord kCredentialWords[] = {
    {"token",         anywhere,    anywhere, end_of_part},
    {"secret",        anywhere,    anywhere, end_of_part},
    {"key",           anywhere,    anywhere, whole_part},
    {"keys",          anywhere,    anywhere, whole_part},
    {"apikey",        anywhere,    anywhere, end_of_part},
    {"auth",          anywhere,    anywhere, whole_part},
    {"authorization", anywhere,    anywhere, end_of_part},
    {"cookie",        anywhere,    anywhere, whole_part},
    {"password",      anywhere,    anywhere, end_of_part},
    {"passwd",        anywhere,    anywhere, end_of_part},
    {"passw",         anywhere,    anywhere, nowhere},
    {"passphrase",    anywhere,    nowhere,  end_of_part},
    {"pass",          anywhere,    nowhere,  whole_part},
    {"pwd",           anywhere,    nowhere,  whole_part},
    {"credential",    anywhere,    nowhere,  whole_part},
    {"credentials",   anywhere,    nowhere,  whole_part},
    {"_pat",          end_of_name, nowhere,  nowhere},
    {"pat",           nowhere,     nowhere,  whole_part},
    {"bearer",        nowhere,     nowhere,  whole_part},
};
// clang-format on

// A name that ends in one of these holds a fact about a credential: TOKEN_URL, AUTH_MODE.
constexpr std::string_view kDescribingWords[] = {
    "url",  "uri",  "path",     "file", "dir",     "type",  "mode",     "method", "host",   "port",
    "name", "user", "username", "ttl",  "timeout", "limit", "endpoint", "sock",   "prefix", "scopes"};

}  // namespace

bool is_credential_name(std::string_view name, NameTest test) {
  const std::string lowered = ascii_lower(name);
  const std::string normal = ascii_lower(variable_name_for(name));
  const auto parts = split(normal, '_');
  if (test == NameTest::to_extract &&
      (name.contains("://") || std::ranges::count(kDescribingWords, parts.back()) > 0))
    return false;
  return std::ranges::any_of(kCredentialWords, [&](const CredentialWord& row) {
    switch (test == NameTest::to_mask    ? row.to_mask
            : test == NameTest::to_label ? row.to_label
                                         : row.to_extract) {
      case anywhere:
        return lowered.contains(row.word);
      case end_of_name:
        return lowered.ends_with(row.word);
      case whole_part:
        return std::ranges::count(parts, row.word) > 0;
      case end_of_part:
        return std::ranges::any_of(parts, [&](std::string_view part) { return part.ends_with(row.word); });
      case nowhere:
        break;
    }
    return false;
  });
}

std::string variable_name_for(std::string_view words) {
  std::string name;
  unsigned char previous = 0;
  for (const unsigned char c : words) {
    const bool new_word =
        std::isalnum(previous) == 0 || (std::islower(previous) != 0 && std::isupper(c) != 0);
    if (std::isalnum(c) != 0) {
      if (new_word && !name.empty()) name += '_';
      name += static_cast<char>(std::toupper(c));
    }
    previous = c;
  }
  return name.empty() || std::isdigit(static_cast<unsigned char>(name[0])) != 0 ? "VALUE" + name : name;
}

std::string_view flag_before(const Strings& arguments, size_t at) {
  if (at == 0 || arguments[at].starts_with('-')) return {};
  const std::string_view before = arguments[at - 1];
  return before.starts_with('-') && !before.contains('=') ? before : std::string_view();
}

}  // namespace bulkhead::credentials

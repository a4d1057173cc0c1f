#include "model/policy/command_names.h"

#include <algorithm>
#include <cctype>

#include "lib/base/hash.h"
#include "lib/base/paths.h"
#include "lib/base/result.h"

namespace bulkhead::policy {
namespace {

constexpr size_t kCommandDigestLength = 10;

}  // namespace

std::string name_from_command(const Strings& command) {
  std::string program(file_name(command.front()).substr(0, 40));
  std::ranges::replace_if(program, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
  return fmt::format(
      "{}-{}", program.empty() ? "_" : program,
      to_hex(sha256(join(command, std::string_view("\0", 1)))).substr(0, kCommandDigestLength));
}

std::string_view without_command_digest(std::string_view name) {
  const size_t dash = name.find('-');
  const bool has_digest = dash != std::string_view::npos && name.size() == dash + 1 + kCommandDigestLength &&
                          name.find_last_not_of("0123456789abcdef") == dash;
  return has_digest ? name.substr(0, dash) : name;
}

}  // namespace bulkhead::policy

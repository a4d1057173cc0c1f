#include "host/journal/machine_names.h"

#include <pwd.h>
#include <unistd.h>

#include <array>

#include "lib/base/files.h"
#include "lib/base/text.h"

namespace bulkhead::journal {

std::string host_name() {
  std::array<char, 256> name{};
  return ::gethostname(name.data(), name.size() - 1) == 0 ? name.data() : "";
}

// Not from $USER, which the caller chooses.
std::string account_name() {
  const passwd* account = ::getpwuid(::geteuid());
  return account != nullptr ? account->pw_name : std::to_string(::geteuid());
}

std::string parent_program() {
  return std::string(trim(read_file(fmt::format("/proc/{}/comm", ::getppid()), 64).value_or("")));
}

}  // namespace bulkhead::journal

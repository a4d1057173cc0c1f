#include "host/plan/interpreters.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>

#include "lib/base/fd.h"
#include "lib/base/paths.h"

namespace bulkhead::plan {
namespace {

std::string read_part(int file, uint64_t offset, uint64_t size) {
  std::string bytes(std::min<uint64_t>(size, launcher::kHeaderBytes), '\0');
  bytes.resize(std::max<ssize_t>(0, ::pread(file, bytes.data(), bytes.size(), static_cast<off_t>(offset))));
  return bytes;
}

}  // namespace

Header read_header(const std::string& path) {
  const Fd file(::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  const std::string start = read_part(file.get(), 0, launcher::kHeaderBytes);
  const auto [offset, size] = launcher::find_loader_name(start);
  if (size == 0) return launcher::parse_header(start);
  // patchelf moves the name far into the file.
  const std::string name = read_part(file.get(), offset, size);
  return {.loader = name.substr(0, name.find('\0'))};
}

bool is_system_program(std::string_view path) {
  return is_within(path, "/usr") || is_within(path, "/bin") || is_within(path, "/nix/store");
}

}  // namespace bulkhead::plan

#include "lib/sandbox/calling_thread.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <charconv>
#include <climits>
#include <cstring>

#include "lib/base/text.h"

namespace bulkhead::sandbox {

Result<std::string> read_link_at(int folder, const std::string& name) {
  std::array<char, PATH_MAX> text;  // Filled by readlinkat.
  const ssize_t size = ::readlinkat(folder, name.c_str(), text.data(), text.size());
  if (size < 0) return fail_with(errno);
  return std::string(text.data(), size);
}

Result<std::string> ProcessTable::read_link(const std::string& link) {
  for (auto& [name, file] : kept_) {
    if (name != link) continue;
    if (auto text = read_link_at(file.get(), "")) return text;
    name.clear();  // Its thread has ended, and another may have the number.
  }
  kept_.at(next_++ % kept_.size()) = {link,
                                      Fd(::openat(proc_, link.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC))};
  return read_link_at(proc_, link);
}

bool CallingThread::read(uint64_t address, void* into, size_t size) const {
  const iovec local{into, size};
  const iovec remote{reinterpret_cast<void*>(address), size};  // NOLINT(performance-no-int-to-ptr)
  return ::process_vm_readv(id_, &local, 1, &remote, 1, 0) == static_cast<ssize_t>(size);
}

// In short pieces that cross no page, since most paths are short and the next page may not be mapped.
Result<std::string> CallingThread::read_path(uint64_t address) const {
  constexpr size_t kPage = 4096;
  std::array<char, 512> piece;  // Filled by read.
  std::string path;
  for (;;) {
    const size_t size = std::min(piece.size(), kPage - (address + path.size()) % kPage);
    if (!read(address + path.size(), piece.data(), size)) return fail_with(EFAULT);
    const size_t length = ::strnlen(piece.data(), size);
    path.append(piece.data(), length);
    if (path.size() >= PATH_MAX) return fail_with(ENAMETOOLONG);
    if (length < size) return path;
  }
}

Result<std::string> CallingThread::path_of(int descriptor) const {
  auto path = table_.read_link(link_to(descriptor));
  if (path || descriptor == AT_FDCWD) return path;
  if (path.error().code != EACCES) return fail_with(path.error().code == ENOENT ? EBADF : path.error().code);
  // The list of an undumpable process belongs to root.
  const Fd copy = TRY(copy_of(descriptor));
  return read_link_at(proc_, fmt::format("self/fd/{}", copy.get()));
}

std::string CallingThread::link_to(int descriptor) const {
  return descriptor == AT_FDCWD ? fmt::format("{}/cwd", id_) : fmt::format("{}/fd/{}", id_, descriptor);
}

bool CallingThread::can_search(int descriptor) const {
  return ::faccessat(proc_, link_to(descriptor).c_str(), X_OK, AT_EACCESS) == 0;
}

Result<Fd> CallingThread::copy_of(int descriptor) const {
  const Fd process(static_cast<int>(::syscall(SYS_pidfd_open, TRY(status_number("Tgid")), 0)));
  Fd copy(process ? static_cast<int>(::syscall(SYS_pidfd_getfd, process.get(), descriptor, 0)) : -1);
  if (!copy) return fail_with(errno);
  return copy;
}

Result<Fd> CallingThread::open_path_of(int descriptor) const {
  Fd file(::openat(proc_, link_to(descriptor).c_str(), O_PATH | O_CLOEXEC));
  if (file) return file;
  return errno == EACCES ? copy_of(descriptor) : fail_with(EBADF);
}

std::string CallingThread::program() const {
  return read_link_at(proc_, fmt::format("{}/exe", id_)).value_or("");
}

Strings CallingThread::arguments() const {
  const std::string line = read_entry("cmdline").value_or("");
  const auto words = split(line, '\0');
  return {words.begin(), words.end()};
}

Result<std::string> CallingThread::read_entry(std::string_view name) const {
  const Fd file(::openat(proc_, fmt::format("{}/{}", id_, name).c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return fail_with(errno);
  return read_all(file.get(), size_t{1} << 20);
}

Result<uint64_t> CallingThread::status_number(std::string_view key, int base) const {
  const std::string status = TRY(read_entry("status"));
  const size_t line = status.find(fmt::format("\n{}:", key));
  const size_t end = line == std::string::npos ? line : status.find('\n', line + 1);
  if (end == std::string::npos) return fail_with(ESRCH);
  uint64_t number = 0;
  std::from_chars(&status[status.rfind('\t', end) + 1], &status[end], number, base);
  return number;
}

Result<dev_t> CallingThread::terminal() const {
  constexpr size_t kTerminalField = 5;  // Counted from the end of the process's name.
  const std::string line = TRY(read_entry("stat"));
  const auto fields = split(std::string_view(line).substr(line.rfind(')') + 1), ' ');
  if (fields.size() <= kTerminalField) return fail_with(ESRCH);
  return static_cast<dev_t>(parse_integer(fields[kTerminalField]).value_or(0));
}

}  // namespace bulkhead::sandbox

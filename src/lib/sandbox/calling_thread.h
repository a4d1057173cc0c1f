#pragma once

#include <sys/types.h>

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "lib/base/fd.h"
#include "lib/base/text.h"

namespace bulkhead::sandbox {

// For the path of a system call, where only errno is wanted and no time is spent on a message.
inline Failure fail_with(int code) { return Failure(Error{"", code}); }

// The text of a symlink, by readlinkat.
Result<std::string> read_link_at(int folder, const std::string& name);

// The host's /proc, through which the threads of a sandbox are examined.
class ProcessTable {
 public:
  explicit ProcessTable(int proc) : proc_(proc) {}  // Borrowed.

  int fd() const { return proc_; }
  // The text of a link such as "7/cwd". The links used last are kept open, since finding one takes longer
  // than reading it. Each is read anew, so it tells what the thread has now.
  Result<std::string> read_link(const std::string& link);

 private:
  int proc_;
  std::array<std::pair<std::string, Fd>, 8> kept_;
  size_t next_ = 0;
};

// A confined thread that waits in a system call. Its other threads may change whatever is read here, so act
// only on the copy. Errors carry only errno.
class CallingThread {
 public:
  // `id` is as the host numbers it.
  CallingThread(ProcessTable& table, pid_t id) : table_(table), proc_(table.fd()), id_(id) {}

  pid_t id() const { return id_; }

  bool read(uint64_t address, void* into, size_t size) const;
  Result<std::string> read_path(uint64_t address) const;

  // Of a descriptor, or with AT_FDCWD of the working folder. It is as the kernel words it, so it may be no
  // path.
  Result<std::string> path_of(int descriptor) const;
  bool can_search(int descriptor) const;
  Result<Fd> copy_of(int descriptor) const;       // The same open file.
  Result<Fd> open_path_of(int descriptor) const;  // O_PATH, on the same file and mount.

  std::string program() const;  // Empty if it cannot be told.
  Strings arguments() const;

  // The last number on a line of /proc/ID/status, such as "Umask" or "NStgid".
  Result<uint64_t> status_number(std::string_view key, int base = 10) const;
  Result<dev_t> terminal() const;  // Zero if it has none.

 private:
  std::string link_to(int descriptor) const;
  Result<std::string> read_entry(std::string_view name) const;

  ProcessTable& table_;
  int proc_;
  pid_t id_;
};

}  // namespace bulkhead::sandbox

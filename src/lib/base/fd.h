#pragma once

#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "lib/base/result.h"

namespace bulkhead {

// An owned descriptor. A plain `int` parameter is a borrowed one.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(other.release()) {}
  Fd& operator=(Fd&& other) noexcept;
  ~Fd() { close(); }

  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }
  int release() { return std::exchange(fd_, -1); }
  void close();

 private:
  int fd_ = -1;
};

struct Pipe {
  Fd read;
  Fd write;
};

// Every descriptor made here is close-on-exec.
Result<Pipe> make_pipe();
Result<std::pair<Fd, Fd>> make_socket_pair(int type);
Result<Fd> open_file(const std::string& path, int flags, mode_t mode = 0600);
Result<Fd> duplicate(int fd);

Result<> set_nonblocking(int fd);

// Waits as long as it must, even on a non-blocking descriptor.
Result<> write_all(int fd, std::string_view bytes);

// Reads to the end; more than `limit` bytes is an error (EFBIG).
Result<std::string> read_all(int fd, size_t limit);

// For a forked child: closes all above stderr but `keep`. The child must leave by _exit.
Result<> close_other_descriptors(std::vector<int> keep);

// All of `bytes`, at `offset`. `what` names the file in an error.
Result<> write_at(int fd, std::string_view bytes, uint64_t offset, std::string_view what);

}  // namespace bulkhead

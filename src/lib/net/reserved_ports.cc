#include "lib/net/reserved_ports.h"

#include <fcntl.h>

#include "lib/base/files.h"
#include "lib/base/paths.h"

namespace bulkhead::net {
namespace {

struct flock byte_lock(short type, uint16_t port) {
  return {.l_type = type, .l_whence = SEEK_SET, .l_start = port, .l_len = 1};
}

}  // namespace

Result<Fd> open_reservations(const Folders& folders) {
  // Not the runtime folder: AI clients often drop XDG_RUNTIME_DIR, and both sides must find the same file.
  TRY(make_folders(folders.state));
  return open_file(join_path(folders.state, "reserved-ports"), O_RDONLY | O_CREAT);
}

Result<Fd> reserve_port(const Folders& folders, uint16_t port) {
  Fd file = TRY(open_reservations(folders));
  struct flock lock = byte_lock(F_RDLCK, port);
  if (::fcntl(file.get(), F_OFD_SETLK, &lock) != 0) return fail_errno("reserve port {}", port);
  return file;
}

bool is_reserved(int reservations, uint16_t port) {
  struct flock lock = byte_lock(F_WRLCK, port);
  return ::fcntl(reservations, F_OFD_GETLK, &lock) != 0 || lock.l_type != F_UNLCK;
}

}  // namespace bulkhead::net

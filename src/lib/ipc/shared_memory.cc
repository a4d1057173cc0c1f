#include "lib/ipc/shared_memory.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <utility>

namespace bulkhead::ipc {

Result<Fd> make_shared_memory(size_t size) {
  Fd file(::memfd_create("bulkhead-shared", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!file || ::ftruncate(file.get(), static_cast<off_t>(size)) != 0 ||
      ::fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0)
    return fail_errno("make shared memory");
  return file;
}

Result<std::shared_ptr<void>> map_shared_bytes(int file, size_t size) {
  struct stat status{};
  if (::fstat(file, &status) != 0) return fail_errno("examine shared memory");
  if (std::cmp_less(status.st_size, size)) return fail("the shared memory is too small");
  void* bytes = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (bytes == MAP_FAILED) return fail_errno("map shared memory");
  return std::shared_ptr<void>(bytes, [size](void* mapped) { ::munmap(mapped, size); });
}

}  // namespace bulkhead::ipc

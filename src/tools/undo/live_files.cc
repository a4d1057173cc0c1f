#include "tools/undo/live_files.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sched.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/base/process.h"
#include "lib/changes/path_survey.h"
#include "lib/ipc/channel.h"
#include "lib/sandbox/namespaces.h"

namespace bulkhead::undo {
namespace {

Result<Fd> open_from_namespace(const std::string& path, int flags) {
  const uid_t user = ::geteuid();
  const gid_t group = ::getegid();
  auto ends = TRY(ipc::Channel::make_pair());
  const Process child = TRY(fork_process({ends.second.fd()}, [&] {
    const bool is_inside = ::unshare(CLONE_NEWUSER) == 0 && sandbox::map_own_ids(user, group);
    return is_inside && ends.second.send<Fd>(open_exactly(path, flags)) ? 0 : 1;
  }));
  ends.second.close();
  return ends.first.receive<Fd>();
}

}  // namespace

Fd open_exactly(const std::string& path, int flags) {
  open_how how{.flags = static_cast<uint64_t>(flags | O_NOFOLLOW | O_CLOEXEC),
               .resolve = RESOLVE_NO_SYMLINKS};
  return Fd(static_cast<int>(::syscall(SYS_openat2, AT_FDCWD, path.c_str(), &how, sizeof how)));
}

Fd open_even_if_closed(const std::string& path, int flags) {
  Fd file = open_exactly(path, flags);
  if (file || errno != EACCES) return file;
  file = open_from_namespace(path, flags).value_or(Fd());
  errno = EACCES;
  return file;
}

std::optional<changes::State> live_state(const std::string& path) {
  return changes::look_at(open_exactly, path);
}

Fd open_live(const std::string& path, const changes::State& state) {
  if (!state.is(changes::State::Kind::file)) return {};
  Fd file = open_even_if_closed(path, changes::kReadFlags);
  const auto found = file ? changes::state_at(file.get(), "") : std::nullopt;
  return found && found->kind == state.kind && found->stamp.file == state.stamp.file ? std::move(file) : Fd();
}

std::string path_of_handle(int handle) { return fmt::format("/proc/self/fd/{}", handle); }

bool set_mode_of(int handle, uint32_t mode) { return ::chmod(path_of_handle(handle).c_str(), mode) == 0; }

bool link_handle(int handle, int folder, const std::string& name) {
  return ::linkat(AT_FDCWD, path_of_handle(handle).c_str(), folder, name.c_str(), AT_SYMLINK_FOLLOW) == 0;
}

}  // namespace bulkhead::undo

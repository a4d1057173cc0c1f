#include "lib/sandbox/root.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <map>

#include "lib/base/hash.h"
#include "lib/base/paths.h"
#include "lib/sandbox/namespaces.h"

namespace bulkhead::sandbox {
namespace {

using Kind = Mount::Kind;

constexpr uint64_t kWritable = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV;
constexpr uint64_t kReadOnly = kWritable | MOUNT_ATTR_RDONLY;
constexpr uint64_t kDeviceNode = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NOEXEC | MOUNT_ATTR_RDONLY;

// The tree is put together over the host's /proc, the one folder from which nothing is ever granted.
constexpr const char* kWorkshop = "/proc";

constexpr const char* kSharedMemory = "/dev/shm";

// What these say about the host, they say to user 0 even when it has no capability.
constexpr std::array kProcFilesOfRoot = {"kpagecount", "kpageflags",  "kpagecgroup",  "slabinfo",
                                         "timer_list", "vmallocinfo", "pagetypeinfo", "tty/driver"};

// What runtimes read to size their pools and heaps. These tell of no process.
constexpr std::array kProcFilesOfMachine = {"/proc/cpuinfo", "/proc/loadavg", "/proc/meminfo",
                                            "/proc/stat",    "/proc/uptime",  "/proc/version"};

// The sandbox's /proc: one of its own, or where the kernel refuses that, a few files of the host's.
struct ProcMounts {
  Fd own;
  std::map<std::string, Fd> files;
};

bool is_directory(int fd) {
  struct stat status{};
  return ::fstat(fd, &status) == 0 && S_ISDIR(status.st_mode);
}

Result<> set_flags(int tree, uint64_t flags, unsigned depth) {
  mount_attr attributes{.attr_set = flags};
  if (::mount_setattr(tree, "", AT_EMPTY_PATH | depth, &attributes, sizeof attributes) != 0) {
    return fail_errno("set mount flags");
  }
  return {};
}

Result<Fd> copy_tree(int source, uint64_t flags) {
  Fd tree(::open_tree(source, "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH | AT_RECURSIVE));
  if (!tree) return fail_errno("copy a mount");
  TRY(set_flags(tree.get(), flags, AT_RECURSIVE));
  return tree;
}

Result<> attach(int tree, int point) {
  if (::move_mount(tree, "", point, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH) != 0) {
    return fail_errno("attach a mount");
  }
  return {};
}

Result<Fd> make_file_system(const char* type, const std::map<std::string, std::string>& options,
                            unsigned flags) {
  const Fd context(::fsopen(type, FSOPEN_CLOEXEC));
  bool made = static_cast<bool>(context);
  for (const auto& [key, value] : options)
    made = made && ::fsconfig(context.get(), FSCONFIG_SET_STRING, key.c_str(), value.c_str(), 0) == 0;
  made = made && ::fsconfig(context.get(), FSCONFIG_CMD_CREATE, nullptr, nullptr, 0) == 0;
  Fd tree(made ? ::fsmount(context.get(), FSMOUNT_CLOEXEC, flags) : -1);
  if (!tree) return fail_errno("mount {}", type);
  return tree;
}

// A server may have left anything in its storage, such as a symlink where a mount point must be.
// A mount point stays there after its grant has gone. With no permissions, it cannot pass for an empty file.
Result<Fd> make_node(int folder, const std::string& name, bool directory) {
  const auto make = [&] {
    return directory ? ::mkdirat(folder, name.c_str(), 0755) : ::mknodat(folder, name.c_str(), S_IFREG, 0);
  };
  if (make() != 0) {
    struct stat status{};
    if (errno != EEXIST || ::fstatat(folder, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) {
      return fail_errno("make a mount point");
    }
    if (directory ? !S_ISDIR(status.st_mode) : !S_ISREG(status.st_mode)) {
      move_aside(folder, name);
      make();
    }
  }
  return open_without_symlinks(folder, name);
}

// All that is not the host's comes from one tmpfs, so that one size limit covers it.
class Store {
 public:
  Result<> start(uint64_t size);
  Result<Fd> add(mode_t mode, std::string_view bytes = {});

 private:
  Fd tree_;
  int serial_ = 0;
};

class RootBuilder {
 public:
  // `write_flags` are those of `write` mounts.
  RootBuilder(Store& store, uint64_t write_flags) : store_(store), write_flags_(write_flags) {}

  Result<> start();
  Result<> add(const Mount& mount);
  Result<> add_devices();
  Result<> add_proc(const ProcMounts& proc);
  Result<> enter();
  Result<Fd> detached_copy();
  std::vector<PlacedMount> take_placed() { return std::move(placed_); }

 private:
  Result<> make(const Mount& mount);
  Result<> place(int tree, int point);
  Result<> seal();
  Result<> bind_host(const Mount& mount, uint64_t flags);
  Result<> add_folder(const std::string& target, mode_t mode, bool writable);
  Result<> add_file(const Mount& mount);
  Result<> add_link(const Mount& mount);
  Result<> guard(const Mount& mount);
  Result<> pin(int folder);
  Result<Fd> find(const std::string& target, int flags = 0) const;
  Result<Fd> mount_point(const std::string& target, bool directory);
  bool may_create(const std::string& target) const;

  Store& store_;
  const uint64_t write_flags_;
  Fd root_;
  int pins_ = 0;
  std::optional<struct stat> last_placed_;
  std::vector<PlacedMount> placed_;
  std::map<std::string, bool> is_ours_;  // For each mounted folder: whether we may make mount points in it.
  std::vector<Fd> to_seal_;              // Writable until all mount points are made.
};

Result<> Store::start(uint64_t size) {
  const uint64_t inodes = std::max<uint64_t>(size / 4096, 4096);
  const std::map<std::string, std::string> options = {{"size", std::to_string(size)},
                                                      {"nr_inodes", std::to_string(inodes)}};
  tree_ = TRY(make_file_system("tmpfs", options, kWritable));
  const Fd workshop = TRY(open_without_symlinks(AT_FDCWD, kWorkshop));
  return attach(tree_.get(), workshop.get());
}

Result<Fd> Store::add(mode_t mode, std::string_view bytes) {
  const std::string name = std::to_string(++serial_);
  const int made = S_ISDIR(mode) ? ::mkdirat(tree_.get(), name.c_str(), mode & 07777)
                                 : ::mknodat(tree_.get(), name.c_str(), mode, 0);
  Fd node(made == 0 ? ::openat(tree_.get(), name.c_str(), (bytes.empty() ? O_PATH : O_WRONLY) | O_CLOEXEC)
                    : -1);
  if (!node) return fail_errno("make a file in memory");
  TRY(write_all(node.get(), bytes));
  return node;
}

Result<> RootBuilder::start() {
  const Fd folder = TRY(store_.add(S_IFDIR | 0755));
  root_ = TRY(copy_tree(folder.get(), kWritable));
  is_ours_["/"] = true;
  return attach(root_.get(), folder.get());
}

Result<> RootBuilder::place(int tree, int point) {
  if (::fstat(tree, &last_placed_.emplace()) != 0) return fail_errno("examine a mount");
  return attach(tree, point);
}

Result<Fd> RootBuilder::find(const std::string& target, int flags) const {
  return open_without_symlinks(root_.get(), "." + target, flags);
}

bool RootBuilder::may_create(const std::string& target) const {
  for (std::string folder = parent_path(target);; folder = parent_path(folder)) {
    if (const auto found = is_ours_.find(folder); found != is_ours_.end()) return found->second;
  }
}

// Nothing is ever made in a folder of the user's.
Result<Fd> RootBuilder::mount_point(const std::string& target, bool directory) {
  if (target == "/" || !may_create(target)) return find(target, O_NOFOLLOW);
  if (directory) {
    if (auto found = find(target, O_DIRECTORY)) return found;
  }
  const Fd parent = TRY(mount_point(parent_path(target), true));
  return make_node(parent.get(), std::string(file_name(target)), directory);
}

Result<> RootBuilder::bind_host(const Mount& mount, uint64_t flags) {
  auto opened = open_without_symlinks(AT_FDCWD, mount.source);
  if (!opened && mount.optional) return {};
  const Fd source = TRY(std::move(opened));
  const Fd tree = TRY(copy_tree(source.get(), flags));
  const bool directory = is_directory(source.get());
  const Fd point = TRY(mount_point(mount.target, directory));
  if (directory) is_ours_[mount.target] = mount.kind == Kind::storage;
  return place(tree.get(), point.get());
}

Result<> RootBuilder::add_folder(const std::string& target, mode_t mode, bool writable) {
  const Fd folder = TRY(store_.add(S_IFDIR | mode));
  Fd tree = TRY(copy_tree(folder.get(), kWritable));
  const Fd point = TRY(mount_point(target, true));
  TRY(place(tree.get(), point.get()));
  is_ours_[target] = true;
  if (!writable) to_seal_.push_back(std::move(tree));
  return {};
}

Result<> RootBuilder::add_file(const Mount& mount) {
  const Fd file = TRY(store_.add(S_IFREG | 0644, mount.source));
  const Fd tree = TRY(copy_tree(file.get(), kReadOnly));
  const Fd point = TRY(mount_point(mount.target, false));
  return place(tree.get(), point.get());
}

Result<> RootBuilder::add_link(const Mount& mount) {
  if (!may_create(mount.target)) return {};  // The host's own link shows there.
  const Fd parent = TRY(mount_point(parent_path(mount.target), true));
  const std::string name(file_name(mount.target));
  if (::symlinkat(mount.source.c_str(), parent.get(), name.c_str()) == 0) return {};
  std::array<char, PATH_MAX> text{};
  if (::readlinkat(parent.get(), name.c_str(), text.data(), text.size() - 1) > 0 &&
      mount.source == text.data())
    return {};
  move_aside(parent.get(), name);
  if (::symlinkat(mount.source.c_str(), parent.get(), name.c_str()) != 0 && errno != EEXIST) {
    return fail_errno("make a symlink");
  }
  return {};
}

// A folder cannot be renamed while anything in this namespace is mounted on it. Mounting it on itself
// would also stop files from being moved in and out, so the mount is made on a second view of it, which
// /proc will cover.
Result<> RootBuilder::pin(int folder) {
  const Fd view = TRY(copy_tree(folder, kReadOnly));
  const Fd point = TRY(mount_point(fmt::format("/proc/{}", ++pins_), true));
  TRY(attach(view.get(), point.get()));
  const Fd blank = TRY(store_.add(S_IFDIR));
  const Fd cover = TRY(copy_tree(blank.get(), kReadOnly));
  return attach(cover.get(), view.get());
}

Result<> RootBuilder::guard(const Mount& mount) {
  const auto point = find(mount.target, O_NOFOLLOW);
  if (!point) {
    const int code = point.error().code;
    if (code == ENOENT || code == ENOTDIR) return {};
    return Failure(point.error());
  }
  const bool directory = is_directory(point->get());
  if (mount.kind == Kind::pin) return directory ? pin(point->get()) : Result<>();
  if (mount.kind == Kind::hide && directory) return add_folder(mount.target, 0111, false);
  // A socket that nobody may open: programs that look for an optional regular file just pass over it.
  Fd blank;
  if (mount.kind == Kind::hide) blank = TRY(store_.add(S_IFSOCK));
  const Fd tree = TRY(copy_tree(blank ? blank.get() : point->get(), kReadOnly));
  return place(tree.get(), point->get());
}

Result<> RootBuilder::add(const Mount& mount) {
  last_placed_.reset();
  if (const auto made = make(mount); !made)
    return fail("cannot set up {} in the sandbox: {}", visible(mount.target), made.error().message);
  if (last_placed_) {
    placed_.push_back({mount.kind, mount.target, mount.source == mount.target, S_ISDIR(last_placed_->st_mode),
                       last_placed_->st_dev, last_placed_->st_ino});
  }
  return {};
}

Result<> RootBuilder::make(const Mount& mount) {
  switch (mount.kind) {
    case Kind::read:
    case Kind::socket:
      return bind_host(mount, kReadOnly);
    case Kind::write:
      return bind_host(mount, write_flags_);
    case Kind::storage:
      return bind_host(mount, kWritable);
    case Kind::scratch:
      return add_folder(mount.target,
                        mount.target.ends_with("/tmp") || mount.target == kSharedMemory ? 01777 : 0700, true);
    case Kind::empty:
      return add_folder(mount.target, 0755, false);
    case Kind::file:
      return add_file(mount);
    case Kind::link:
      return add_link(mount);
    case Kind::hide:
    case Kind::protect:
    case Kind::pin:
      break;
  }
  return guard(mount);
}

Result<> RootBuilder::add_devices() {
  for (const char* device : kDevices) TRY(bind_host({Kind::read, device, device, true}, kDeviceNode));
  for (const auto& [name, text] : {std::pair{"/dev/fd", "/proc/self/fd"},
                                   {"/dev/stdin", "fd/0"},
                                   {"/dev/stdout", "fd/1"},
                                   {"/dev/stderr", "fd/2"},
                                   {"/dev/ptmx", "pts/ptmx"}}) {
    TRY(add_link({Kind::link, text, name}));
  }
  const std::map<std::string, std::string> options = {{"ptmxmode", "0666"}, {"max", "256"}};
  const Fd terminals = TRY(make_file_system("devpts", options, MOUNT_ATTR_NOSUID | MOUNT_ATTR_NOEXEC));
  const Fd point = TRY(mount_point("/dev/pts", true));
  TRY(attach(terminals.get(), point.get()));
  return add({Kind::scratch, "", kSharedMemory});
}

Result<> RootBuilder::add_proc(const ProcMounts& proc) {
  if (!proc.own) {
    TRY(add_folder("/proc", 0755, false));
    for (const auto& [path, tree] : proc.files) {
      const Fd file = TRY(mount_point(path, false));
      TRY(attach(tree.get(), file.get()));
    }
    // Node's process.memoryUsage() throws if it cannot read this. Each of its counters is zero.
    std::string status = "1 (sandbox) R";
    for (int field = 4; field <= 52; ++field) status += " 0";
    return add_file({Kind::file, status + "\n", "/proc/self/stat"});
  }
  const Fd point = TRY(mount_point("/proc", true));
  TRY(attach(proc.own.get(), point.get()));
  TRY(guard({Kind::hide, "", "/proc/keys"}));
  if (::geteuid() != 0) return {};
  for (const char* name : kProcFilesOfRoot) TRY(guard({Kind::hide, "", join_path("/proc", name)}));
  return {};
}

Result<> RootBuilder::seal() {
  for (const Fd& tree : to_seal_) TRY(set_flags(tree.get(), kReadOnly, 0));
  return set_flags(root_.get(), kReadOnly, 0);
}

Result<Fd> RootBuilder::detached_copy() {
  TRY(seal());
  return copy_tree(root_.get(), kWritable);
}

Result<> RootBuilder::enter() {
  TRY(seal());
  if (::fchdir(root_.get()) != 0 || ::syscall(SYS_pivot_root, ".", ".") != 0 ||
      ::umount2(".", MNT_DETACH) != 0 || ::chdir("/") != 0) {
    return fail_errno("switch to the sandbox's root");
  }
  return {};
}

bool is_plain_target(std::string_view target) {
  return target != "/" && is_folded(target) && !is_within(target, kWorkshop);
}

Result<std::vector<const Mount*>> shallowest_first(const Plan& plan) {
  std::vector<const Mount*> mounts;
  for (const Mount& mount : plan.mounts) {
    if (!is_plain_target(mount.target)) return fail("cannot mount anything at {}", visible(mount.target));
    mounts.push_back(&mount);
  }
  std::ranges::sort(mounts, {}, [](const Mount* mount) { return std::pair(mount->target.size(), mount); });
  return mounts;
}

// The working folder is the host's /proc. A server can move the folders above a mount, so it is known by its
// file.
Result<> swap_file_mount(PlacedMount& placed, int tree) {
  struct stat status{};
  const Fd folder = TRY(open_without_symlinks(AT_FDCWD, parent_path(placed.target)));
  const std::string name(file_name(placed.target));
  const Fd old = TRY(open_without_symlinks(folder.get(), name));
  if (::fstat(old.get(), &status) != 0 || status.st_dev != placed.device || status.st_ino != placed.inode)
    return fail("its mount has been moved");
  if (::fstat(tree, &status) != 0 || !S_ISREG(status.st_mode)) return fail("it is no file any more");
  if (::umount2(fmt::format("self/fd/{}", old.get()).c_str(), MNT_DETACH) != 0)
    return fail_errno("detach a mount");
  placed.device = status.st_dev;
  placed.inode = status.st_ino;
  const Fd point = TRY(open_without_symlinks(folder.get(), name));
  return attach(tree, point.get());
}

Result<Fd> copy_host_path(const std::string& path, uint64_t flags) {
  const Fd folder = TRY(open_without_symlinks(AT_FDCWD, path));
  return copy_tree(folder.get(), flags);
}

// Read-only, since user 0 needs no capability to write the host's settings.
Result<ProcMounts> make_proc_mounts() {
  auto own = make_file_system("proc", {}, kReadOnly | MOUNT_ATTR_NOEXEC);
  if (own) return ProcMounts{.own = std::move(*own)};
  if (own.error().code != EPERM || !is_proc_masked()) return Failure(explain_missing_namespaces(own.error()));
  // The host's /proc cannot stand in whole: it shows the command lines of other sandboxes.
  ProcMounts proc;
  for (const char* path : kProcFilesOfMachine) {
    if (auto file = copy_host_path(path, kReadOnly)) proc.files[path] = std::move(*file);
  }
  return proc;
}

// The write grants at their usual paths, so that a descriptor from there shows the right one in /proc.
Result<Fd> build_writable_root(Store& store, const std::vector<const Mount*>& mounts) {
  RootBuilder root(store, kWritable);
  TRY(root.start());
  std::vector<const Mount*> added;
  for (const Mount* mount : mounts) {
    const auto holds_it = [&](const Mount* outer) { return is_within(mount->target, outer->target); };
    const bool restricts = mount->kind == Kind::hide || mount->kind == Kind::protect ||
                           (mount->kind == Kind::read && mount->source == mount->target);
    if (mount->kind == Kind::write) added.push_back(mount);
    if (std::ranges::none_of(added, holds_it)) continue;
    if (mount->kind == Kind::write || restricts) TRY(root.add(*mount));
    if (mount->kind == Kind::file) TRY(root.add({Kind::hide, "", mount->target}));
  }
  return root.detached_copy();
}

}  // namespace

Result<Fd> open_without_symlinks(int folder, const std::string& path, int flags) {
  const open_how how{.flags = static_cast<uint64_t>(O_PATH | O_CLOEXEC | flags),
                     .resolve = RESOLVE_NO_SYMLINKS};
  Fd file(static_cast<int>(::syscall(SYS_openat2, folder, path.c_str(), &how, sizeof how)));
  if (!file) return fail_errno("open {}", visible(path));
  return file;
}

bool move_aside(int folder, const std::string& name) {
  return ::renameat(folder, name.c_str(), folder, (name + ".displaced-" + to_hex(random_bytes(4))).c_str()) ==
         0;
}

Result<Fd> renew_file_mounts(const Plan& plan, int user_namespace, int mount_namespace,
                             std::vector<PlacedMount>& stale) {
  // A copy of the host's mounts that the sandbox's user namespace owns, as its first process had.
  if (::setns(user_namespace, CLONE_NEWUSER) != 0 || ::unshare(CLONE_NEWNS) != 0 ||
      ::mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0)
    return fail_errno("join the sandbox's user namespace");
  const Fd proc = TRY(copy_host_path(kWorkshop, kReadOnly));
  std::vector<Fd> trees;
  trees.reserve(stale.size());
  for (const PlacedMount& placed : stale) trees.push_back(TRY(copy_host_path(placed.target, kReadOnly)));
  Store store;
  TRY(store.start(uint64_t{1} << 20));
  Fd writable = TRY(build_writable_root(store, TRY(shallowest_first(plan))));
  if (::setns(mount_namespace, CLONE_NEWNS) != 0 || ::fchdir(proc.get()) != 0)
    return fail_errno("join the sandbox's mount namespace");
  for (size_t at = 0; at < stale.size(); ++at) TRY(swap_file_mount(stale[at], trees[at].get()));
  return writable;
}

Result<> enter_root(const Plan& plan, BrokerHandles& for_broker) {
  const std::vector<const Mount*> mounts = TRY(shallowest_first(plan));
  uint64_t size = std::max<uint64_t>(plan.limits.tmp, 1);
  for (const Mount& mount : plan.mounts) size += mount.kind == Kind::file ? mount.source.size() + 4096 : 0;

  const mode_t callers_mask = ::umask(0);
  if (plan.broker) for_broker.proc = TRY(copy_host_path(kWorkshop, kReadOnly));
  if (plan.broker && !plan.broker->changes.empty())
    for_broker.changes = TRY(copy_host_path(plan.broker->changes, kWritable));
  const ProcMounts proc = TRY(make_proc_mounts());
  Store store;
  TRY(store.start(size));
  if (plan.broker) for_broker.writable = TRY(build_writable_root(store, mounts));

  RootBuilder root(store, plan.broker ? kReadOnly : kWritable);
  TRY(root.start());
  TRY(root.add_devices());
  for (const Mount* mount : mounts) TRY(root.add(*mount));
  TRY(root.add_proc(proc));
  if (plan.broker) for_broker.mounts = root.take_placed();
  ::umask(callers_mask);
  return root.enter();
}

}  // namespace bulkhead::sandbox

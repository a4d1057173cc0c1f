#pragma once

#include <sys/stat.h>

#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "confined/broker/call_answer.h"
#include "lib/sandbox/broker_support.h"
#include "model/broker/broker_messages.h"

namespace bulkhead::broker {

struct FolderEntry {
  std::string name;
  mode_t type = 0;  // S_IFDIR and so on.
};

// Takes over `folder`.
std::vector<FolderEntry> list_entries(Fd folder);

// Opens exactly the file that a path names. Paths are folded, and any symlink on the way is ELOOP, so the
// name that was judged is the name that is opened.
class SandboxView {
 public:
  // `proc` and `writable` are as in sandbox::BrokerHandles. `proc` must be this process's working folder.
  SandboxView(std::vector<sandbox::PlacedMount> mounts, Strings lone_files, Fd proc, Fd writable);

  // The mount that grants the path, if any. Those that only guard it are passed over.
  const sandbox::PlacedMount* mount_at(std::string_view path) const;
  bool is_in_write_grant(std::string_view path) const;

  bool has_lone_files() const { return !lone_files_.empty(); }
  bool is_lone_file(const std::string& path) const;
  void renew(RenewedFiles renewed);

  // As the sandbox sees it, where the grants are read-only.
  Result<Fd> open(const std::string& path, int flags, mode_t mode = 0);
  // In a write grant. A folder's descriptor from here must never reach the server.
  Result<Fd> open_writable(const std::string& path, int flags, mode_t mode = 0) const;

  Result<struct stat> status_of(const std::string& path);  // Of a symlink itself.
  Result<std::string> read(const std::string& path, size_t limit);

  int proc() const { return proc_.get(); }
  // Names one of our descriptors to a call that takes only paths.
  static std::string path_for(int file) { return fmt::format("self/fd/{}", file); }
  static Result<Fd> reopen(int file, int flags);

 private:
  // Look-ups start from a descriptor of the mount. A server can rename the folders of its private home, and
  // so move a grant that is mounted there to a path with other rules.
  struct Area {
    sandbox::PlacedMount mount;
    Fd top;
  };

  Area* area_at(std::string_view path);
  Result<int> top_of(Area& area) const;

  std::vector<Area> areas_;
  std::unordered_map<std::string_view, Area*> by_target_;
  Strings lone_files_;
  Fd proc_;
  Fd writable_;
};

}  // namespace bulkhead::broker

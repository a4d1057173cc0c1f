#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "lib/base/environment.h"
#include "lib/sandbox/plan.h"
#include "model/probe/canaries.h"
#include "model/probe/probe_messages.h"

namespace bulkhead::probe {

// The files that a probed server finds in place of the user's, removed when this is dropped. The kernel
// reports each use through inotify, by whatever name or symlink the file was reached.
class Decoys {
 public:
  // `home` and `roots` are paths inside the sandbox.
  static Result<std::unique_ptr<Decoys>> plant(const Folders& folders, const std::string& home,
                                               const Strings& roots, Canaries& canaries);
  Decoys(std::string folder, Fd inotify) : folder_(std::move(folder)), inotify_(std::move(inotify)) {}
  ~Decoys();

  const std::vector<sandbox::Mount>& mounts() const { return mounts_; }
  bool is_watched(const std::string& path_inside) const;

  int fd() const { return inotify_.get(); }
  std::vector<Touch> take_touches();  // Never waits.

 private:
  struct Watched {
    std::string inside;
    std::string shown;
    std::map<std::string, Touch::Decoy> files;  // Empty where the whole folder is outside the roots.
  };

  Result<std::string> add_folder(const std::string& inside);
  Result<> plant_home(const std::string& home, Canaries& canaries);
  Result<> plant_root(const std::string& root, Canaries& canaries);
  Result<> plant_outside(const std::string& inside, Canaries& canaries);
  Result<> start_watching();

  std::string folder_;
  Fd inotify_;
  std::vector<sandbox::Mount> mounts_;
  std::map<std::string, Watched> by_host_folder_;
  std::map<int, const Watched*> by_watch_;
};

}  // namespace bulkhead::probe

#pragma once

#include <cstdlib>
#include <string>
#include <tuple>

#include "lib/base/files.h"

namespace bulkhead::wrap {

// An empty folder that is removed with all in it. Its path is empty if none could be made.
class TemporaryFolder {
 public:
  TemporaryFolder() {
    if (::mkdtemp(path_.data()) == nullptr) path_.clear();
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    if (!path_.empty()) std::ignore = remove_tree(path_);
  }

  const std::string& path() const { return path_; }

 private:
  std::string path_ = "/tmp/bulkhead-wrap.XXXXXX";
};

}  // namespace bulkhead::wrap

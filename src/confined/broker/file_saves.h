#pragma once

#include <map>
#include <string>

#include "confined/broker/broker_reporter.h"
#include "confined/broker/sandbox_view.h"

namespace bulkhead::broker {

// Programs save a file by writing another beside it and renaming that. Where only the one file is granted,
// the other is kept in memory if its folder is read-only.
class FileSaves {
 public:
  FileSaves(const std::vector<sandbox::PlacedMount>& mounts, SandboxView& view, Reporter& reporter);

  // Whether it lies beside such a file, outside any write grant, and is named as temporary files are.
  bool is_temporary(const std::string& path) const;

  Result<Answer> open(const std::string& path, int flags, mode_t mode);
  int find(const std::string& path) const;  // Negative if it is not held here.
  void forget(const std::string& path) { files_.erase(path); }

  void report_left_over();  // What was never renamed was never written.

 private:
  SandboxView& view_;
  Reporter& reporter_;
  Strings granted_;
  std::map<std::string, Fd> files_;
};

}  // namespace bulkhead::broker

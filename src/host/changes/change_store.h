#pragma once

#include <memory>
#include <string>

#include "host/changes/change_origin.h"
#include "lib/base/environment.h"
#include "lib/base/fd.h"
#include "lib/changes/change_summary.h"
#include "model/policy/policy.h"

// Where the changes of all sandboxes are kept: see docs/undo.md.
namespace bulkhead::changes {

// The folder for one sandbox's recorder. Dropping it removes the folder if nothing was recorded.
class Recording {
 public:
  static Result<std::unique_ptr<Recording>> begin(const Folders& folders, const policy::Policy& policy,
                                                  const Origin& origin);
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;
  ~Recording();

  const std::string& name() const { return name_; }
  const std::string& folder() const { return folder_; }  // Resolved.
  int usage() const { return usage_.get(); }
  const Allowance& allowance() const { return allowance_; }

  // Call it for each set of changes that the recorder has sealed. It makes room when that is due.
  // Returns the ID by which `bulkhead changes` and `undo` know the set.
  std::string take(const Sealed& sealed);

 private:
  Recording() = default;
  void tidy_if_due() const;

  std::string store_;
  std::string name_;
  std::string folder_;
  Origin origin_;
  policy::UndoSettings settings_;
  Allowance allowance_;
  Fd usage_;
  Fd running_;  // Locked, which tells others that the last set may still grow.
};

std::string_view explain(NotKept::Why why);

}  // namespace bulkhead::changes

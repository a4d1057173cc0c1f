#pragma once

#include <memory>
#include <string>

#include "lib/base/environment.h"
#include "lib/base/fd.h"
#include "lib/changes/change_summary.h"
#include "model/policy/policy.h"

// Where the changes of all sandboxes are kept: see docs/undo.md.
namespace bulkhead::changes {

// Whose changes a recording holds. The monitor stores it where the recorder cannot write.
struct Origin {
  std::string server;
  std::string launch;       // As the journal names it. Empty for a command that has no journal.
  std::string workspace;    // Empty outside any project.
  std::string user;         // Of `serve`.
  Strings roots;            // The write grants, resolved. Nothing outside them is ever restored.
  bool is_command = false;  // `exec`, which has no calls: all that it changed counts as one change.
};

// The folder for one sandbox's recorder. Dropping it removes the folder if nothing was recorded.
class Recording {
 public:
  static Result<std::unique_ptr<Recording>> begin(const Folders& folders, const policy::Policy& policy,
                                                  const Origin& origin);
  virtual ~Recording() = default;

  virtual const std::string& folder() const = 0;  // Resolved.
  virtual int usage() const = 0;
  virtual const Allowance& allowance() const = 0;

  // Call it for each set of changes that the recorder has sealed. It makes room when that is due.
  // Returns the ID by which `bulkhead changes` and `undo` know the set.
  virtual std::string take(const Sealed& sealed) = 0;
};

}  // namespace bulkhead::changes

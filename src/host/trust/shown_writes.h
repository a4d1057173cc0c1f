#pragma once

#include <optional>
#include <string>
#include <vector>

#include "host/trust/diff.h"
#include "host/trust/exact_file.h"
#include "lib/base/environment.h"
#include "model/broker/file_report.h"

// Writes to protected files that a server believes it has made, from when the user is shown them until a yes
// makes them. They are kept in a file, so that the answer can come after the server has ended.
namespace bulkhead::trust {

struct ShownWrite {
  std::string path;
  std::string before;                // A digest of the file that the user was shown. Empty if there was none.
  std::optional<FileVersion> after;  // Empty to delete it.
  std::string draft_name;            // See write_exactly.
};

struct ShownWrites {
  std::vector<ShownWrite> writes;
  std::vector<DiffLine> diff;  // Every line that changes, after an '@' line for each file.

  std::string server;
  bool ad_hoc = false;
  std::string workspace;  // As the server's launch was given it, and so perhaps empty.
  std::string working_folder;
  Strings roots;             // The write grants.
  Strings session_roots;     // Those of them that are in no policy file.
  bool is_recorded = false;  // For `bulkhead undo`, under this launch and call.
  std::string launch;
  changes::Cause call;
};

// Fills in `writes` and `diff`, leaving out what would change nothing. It fails unless each path lies in a
// write grant and is protected by a pattern, and not hidden: a broker may have been taken over.
Result<ShownWrites> show_writes(const std::vector<broker::HeldWrite>& held,
                                const plan::Protection& protection, const Caller& caller);

// Stores them under a name that is a digest of the writes and the session, and returns that.
Result<std::string> keep_writes(const Caller& caller, const ShownWrites& shown, const std::string& session);
Result<ShownWrites> read_writes(const Caller& caller, const std::string& name);
void discard_writes(const Caller& caller, const std::string& name);

// Makes none unless the policy still lets all be asked about, and every file is still what was shown.
Result<> make_writes(const Caller& caller, const ShownWrites& shown);

}  // namespace bulkhead::trust

#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "lib/changes/change_summary.h"
#include "model/protection/protection.h"

namespace bulkhead::changes {

// Whose changes a recording holds. The monitor stores it where the recorder cannot write.
struct Origin {
  std::string server;
  std::string launch;       // As the journal names it. Empty for a command that has no journal.
  std::string workspace;    // Empty outside any project.
  std::string user;         // Of `serve`.
  Strings roots;            // The write grants, resolved. Nothing outside them is ever restored.
  bool is_command = false;  // `exec`, which has no calls: all that it changed counts as one change.
  // What the sandbox could not change within the roots. Only its patterns, credentials and secret files are
  // kept.
  plan::Protection protection;
  Strings undoes;  // The IDs that an undo took back. Empty for a sandbox.
};

// That a change has been undone.
struct UndoneMark {
  std::string by;           // The ID of the undo. Empty if that found nothing to do.
  uint64_t through = 0;     // The time of the last set that it covered.
  bool is_partial = false;  // It left conflicts as they were.
};

// A recording's origin.json.
struct OriginFile {
  Origin origin;
  Strings skipped;
  std::map<std::string, UndoneMark> undone;  // By ID, or by path_mark_key().
};

// `folder` is the recording's own.
Result<> write_origin(const std::string& folder, const Origin& origin, const Strings& skipped);
Result<OriginFile> read_origin(const std::string& folder);
Result<> mark_undone(const std::string& folder, const std::map<std::string, UndoneMark>& marks);

// Sets that have the same key are one change: those of a command, or those made during the same calls.
std::string change_key(const std::string& recording, const Origin& origin, uint64_t group,
                       const std::vector<Cause>& causes);
std::string change_id(const std::string& key);
// For the mark of an undo that took only this path of a change.
std::string path_mark_key(const std::string& id, const std::string& path);

}  // namespace bulkhead::changes

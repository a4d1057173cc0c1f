#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "lib/base/fd.h"
#include "tools/undo/change_history.h"

namespace bulkhead::undo {

// Open content. The descriptor is empty if there are no bytes.
struct Content {
  Fd fd;
  uint64_t offset = 0;
  uint64_t size = 0;

  changes::Bytes bytes() const { return {fd.get(), offset, size}; }
};

struct StoredContent {
  std::string recording;
  uint64_t set = 0;
  changes::Kept kept;

  std::optional<Content> open() const;
};

// Where one version of a file's content went. A set keeps content only when it is about to be lost, so that
// of a file that was made or moved is in a later set, or still in the file.
struct Trace {
  const StoredRecording* recording = nullptr;
  std::optional<StoredContent> stored;
  std::set<changes::Stamp> stamps;  // Of the files that are known to have had it.
  std::string last_path;
  bool is_lost = false;  // A sandbox changed such a file, and could not keep it.

  // For content that is to be put back: a new link or owner changes the ctime, and must not break the trail.
  bool ignores_ctime = false;

  // Whether the file that is at `path` now has this content.
  bool matches(const std::string& path, const changes::State& live) const;
  bool matches(const Trace& other) const;
  // From the store, or else from a file that still has it.
  std::optional<Content> open() const;
};

// The traces of the files in some spans.
class Traces {
 public:
  Traces(const History& history, const Spans& spans);

  // Of a piece whose state is a regular file.
  const Trace& before(const Piece& piece) const { return before_.at(&piece); }
  const Trace& after(const Piece& piece) const { return after_.at(&piece); }

 private:
  void start(Trace& trace, const Piece& piece, const changes::Stamp& stamp);
  void follow(const StoredSet& set, const changes::SetLog& log);

  std::map<const Piece*, Trace> before_;
  std::map<const Piece*, Trace> after_;
  std::set<std::pair<changes::Stamp, Trace*>> waiting_;  // By stamps with no ctime.
};

}  // namespace bulkhead::undo

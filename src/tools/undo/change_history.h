#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "host/changes/change_origin.h"
#include "lib/changes/change_log.h"
#include "tools/undo/undo.h"

// The store's sets in order of time, grouped into changes.
namespace bulkhead::undo {

struct StoredRecording {
  std::string folder;
  changes::OriginFile file;
  bool is_in_use = false;

  const changes::Origin& origin() const { return file.origin; }
  bool is_undo() const { return !origin().undoes.empty(); }
  plan::Standing standing_of(const std::string& path, bool is_folder = false) const;
  // Whether its sandbox could have changed the path at all. Any other record is forged.
  bool could_change(const std::string& path, bool is_folder = false) const;
};

// Without its paths, which are read when they are needed: all together might not fit in memory.
struct StoredSet {
  const StoredRecording* recording = nullptr;
  uint64_t number = 0;
  uint64_t time = 0;  // When it ended, in nanoseconds.
  std::string key;
  std::vector<changes::Cause> causes;
  bool is_sealed = false;
  bool is_idle = false;      // Unsealed, and only holding files that are open. It is no part of a change.
  bool is_selected = false;  // It changed something that the selection covers.

  // Only the records of paths within the recording's roots.
  Result<changes::SetLog> read() const;
};

using Sets = std::vector<const StoredSet*>;  // Oldest first.

struct SetsOfChange {
  std::string id;
  Sets sets;
};

// One set's part in what happened to a path.
struct Piece {
  const StoredSet* set = nullptr;
  changes::PathRecord record;
  std::optional<changes::NotKept::Why> lost;
};

// What some sets did to one path, oldest first.
struct Span {
  std::vector<Piece> pieces;
  std::string database;     // The main file of the one that it is part of. Known only to a Planner.
  bool is_implied = false;  // It is here only because another file of that database changed.

  const changes::State& before() const { return pieces.front().record.before; }
  const std::optional<changes::State>& after() const { return pieces.back().record.after; }
  const StoredRecording& recording() const { return *pieces.front().set->recording; }
  bool keeps_content() const;
  bool loses_skipped_contents() const;
};

struct Spans {
  std::map<std::string, Span> by_path;
  uint64_t unrecorded = 0;
  std::vector<changes::NotKept> unrecorded_examples;
  Strings skipped;
};

class History {
 public:
  History(const Folders& folders, Selection selection);
  History(const History&) = delete;
  History& operator=(const History&) = delete;

  const std::vector<StoredSet>& sets() const { return sets_; }
  const Strings& problems() const { return problems_; }
  const std::vector<SetsOfChange>& selected() const { return selected_; }  // Newest first.

  // The one that the selection's ID names.
  Result<const SetsOfChange*> named() const;
  bool is_undone(const SetsOfChange& change) const;
  // Whether undos have taken all of these, its spans, or have left some on the user's word.
  bool is_dealt_with(const SetsOfChange& change, const Spans& spans) const;

  // Of the selected paths that differ in the end.
  Spans spans_of(const Sets& sets) const;
  Change summarize(const SetsOfChange& change, const Spans& spans, size_t most_paths) const;

 private:
  void add_sets(const StoredRecording& recording);
  bool is_selected(const StoredSet& set, const changes::SetLog& log) const;
  const changes::UndoneMark* standing_mark(const SetsOfChange& change, const std::string& key) const;
  bool covers(const std::string& path) const;

  Selection selection_;
  std::string home_;
  std::deque<StoredRecording> recordings_;
  std::vector<StoredSet> sets_;
  std::vector<SetsOfChange> selected_;
  std::map<std::string, changes::UndoneMark> marks_;
  Strings problems_;
};

}  // namespace bulkhead::undo

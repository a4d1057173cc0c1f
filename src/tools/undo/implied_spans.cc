#include "tools/undo/implied_spans.h"

#include <algorithm>
#include <array>
#include <set>

#include "lib/base/paths.h"
#include "lib/changes/path_survey.h"
#include "tools/undo/live_files.h"

namespace bulkhead::undo {
namespace {

using changes::State;
using Kind = State::Kind;

constexpr std::array<std::string_view, 3> kDatabaseSuffixes = {"-wal", "-shm", "-journal"};

State live_or_absent(const std::string& path) { return live_state(path).value_or(State()); }

bool starts_as_a_database(const std::string& path) {
  std::string start(15, '\0');
  const Fd file = open_live(path, live_or_absent(path));
  return file && changes::read_at(file.get(), 0, start) && start == "SQLite format 3";
}

// For a database's file that the change never opened: its time is all that can tell of a later edit.
std::optional<changes::PathRecord> record_of_later_edit(const std::string& path, bool is_main,
                                                        uint64_t time) {
  const State live = live_or_absent(path);
  if (!live.is(Kind::file) || live.stamp.modified <= time) return std::nullopt;
  // Stands for content that is nowhere to be found.
  const State unknown{.kind = Kind::file, .mode = live.mode, .links = 1, .stamp = {.size = 1}};
  const bool is_new = !is_main && (live.stamp.file.born == 0 || live.stamp.file.born > time);
  const State was = is_new ? State() : unknown;
  return changes::PathRecord{.path = path, .before = was, .after = was};
}

bool was_made_within(const State& state, const State& folder, uint64_t end) {
  if (state.is(Kind::folder)) return state.stamp.file.born <= end;
  // A package manager's link to its own store. The content outlives it.
  if (state.links > 1) return state.stamp.modified <= end;
  return state.stamp.changed <= end && state.stamp.file.born >= folder.stamp.file.born;
}

void add_contents(Spans& spans, const std::string& top, const StoredSet& last) {
  const State made = live_or_absent(top);
  for (Strings folders = {top}; !folders.empty();) {
    const std::string folder = std::move(folders.back());
    folders.pop_back();
    const Fd handle = open_exactly(folder, O_RDONLY | O_DIRECTORY);
    for (const auto& entry :
         changes::list_entries(handle.get()).value_or(std::vector<changes::FolderEntry>())) {
      const std::string path = join_path(folder, entry.name);
      const auto state = changes::state_at(handle.get(), entry.name.c_str());
      if (!state || state->is(Kind::absent) || !was_made_within(*state, made, last.time)) continue;
      if (!last.recording->could_change(path, state->is(Kind::folder))) continue;
      if (state->is(Kind::folder)) folders.push_back(path);
      spans.by_path.try_emplace(path, Span{.pieces = {{&last, {.path = path, .after = state}}}});
    }
  }
}

// The database that the path is, or is the -wal, -shm or -journal file of. Empty if there is no sign of one.
std::string database_of(const std::string& path, const Spans& spans) {
  std::string main = path;
  for (const std::string_view suffix : kDatabaseSuffixes) {
    if (path.ends_with(suffix)) main.resize(path.size() - suffix.size());
  }
  const auto is_there = [&](const std::string& other) {
    return spans.by_path.contains(other) || live_or_absent(other).is(Kind::file);
  };
  // A person's file may well end in -journal.
  const bool is_database =
      is_there(main + "-wal") || (is_there(main + "-journal") && starts_as_a_database(main));
  return is_database ? main : "";
}

}  // namespace

void add_database_files(Spans& spans, const Sets& sets) {
  std::map<std::string, std::string> database_by_file;
  for (auto& [path, span] : spans.by_path) {
    const bool is_file = span.before().is(Kind::file) || !span.after() || span.after()->is(Kind::file);
    const std::string main = is_file && !span.keeps_content() ? database_of(path, spans) : "";
    if (main.empty()) continue;
    database_by_file[main] = main;
    for (const std::string_view suffix : kDatabaseSuffixes)
      database_by_file[main + std::string(suffix)] = main;
  }
  if (database_by_file.empty()) return;
  for (const StoredSet* set : sets) {
    for (changes::PathRecord& record : set->read().value_or(changes::SetLog()).paths) {
      const std::string path = record.path;
      if (!database_by_file.contains(path) || !set->recording->could_change(path)) continue;
      const auto [span, is_new] = spans.by_path.try_emplace(path, Span{.is_implied = true});
      if (span->second.is_implied) span->second.pieces.push_back({set, std::move(record)});
    }
  }
  const StoredSet& last = *sets.back();
  for (const auto& [path, main] : database_by_file) {
    if (!spans.by_path.contains(path) && last.recording->could_change(path)) {
      if (auto record = record_of_later_edit(path, path == main, last.time))
        spans.by_path[path] = {.pieces = {{&last, *std::move(record)}}, .is_implied = true};
    }
    if (const auto span = spans.by_path.find(path); span != spans.by_path.end()) span->second.database = main;
  }
}

void add_contents_of_made_folders(Spans& spans, const Sets& sets) {
  std::set<changes::FileId> older;
  std::map<std::string, const StoredSet*> last_sets;
  for (const StoredSet* set : sets) last_sets[set->key] = set;
  Strings made;
  for (const auto& [path, span] : spans.by_path) {
    if (span.before().is(Kind::folder)) older.insert(span.before().stamp.file);
    if (span.before().is(Kind::absent) && span.after() && span.after()->is(Kind::folder) &&
        changes::is_skipped_name(span.recording().file.skipped, file_name(path)))
      made.push_back(path);
  }
  for (const std::string& path : made) {
    const Span& span = spans.by_path.at(path);
    const changes::FileId folder = live_or_absent(path).stamp.file;
    if (folder == span.after().value_or(State()).stamp.file && !older.contains(folder))
      add_contents(spans, path, *last_sets.at(span.pieces.front().set->key));
  }
}

}  // namespace bulkhead::undo

#include "tools/undo/change_history.h"

#include <algorithm>
#include <ranges>
#include <set>
#include <tuple>

#include "host/changes/stored_sets.h"
#include "lib/base/files.h"
#include "lib/base/paths.h"
#include "model/policy/command_names.h"
#include "tools/undo/live_files.h"

namespace bulkhead::undo {
namespace {

using changes::State;

constexpr size_t kPathsInAList = 5;
constexpr size_t kShortestId = 4;
constexpr uint64_t kNanosecondsInAMillisecond = 1'000'000;

bool is_within_any(const std::string& path, const Strings& folders) {
  return std::ranges::any_of(folders, [&](const std::string& folder) { return is_within(path, folder); });
}

// Of a path that was never sealed, only what is there now can tell.
bool has_changed(const StoredSet& set, const changes::PathRecord& record) {
  if (record.after) return record.differs();
  const auto now = live_state(record.path);
  if (!now || record.before.is(State::Kind::absent)) return true;
  if (!changes::has_same_form(*now, record.before) || now->stamp.file != record.before.stamp.file)
    return true;
  // A running sandbox has every file that it holds open in its unsealed set.
  return now->is(State::Kind::file) && now->stamp != record.before.stamp && !set.recording->is_in_use;
}

bool is_only_a_folder(const changes::PathRecord& record) {
  const auto is_no_file = [](const State& state) {
    return state.is(State::Kind::absent) || state.is(State::Kind::folder);
  };
  return is_no_file(record.before) &&
         is_no_file(record.after ? *record.after : live_state(record.path).value_or(State()));
}

ChangedPath describe_span(const std::string& path, const Span& span) {
  const State& before = span.before();
  const State after = span.after() ? *span.after() : live_state(path).value_or(before);
  ChangedPath changed{.path = path,
                      .is_folder = (after.is(State::Kind::absent) ? before : after).is(State::Kind::folder)};
  if (before.is(State::Kind::absent)) {
    changed.effect = Effect::added;
  } else if (after.is(State::Kind::absent)) {
    changed.effect = Effect::deleted;
  } else if (before.kind == after.kind && before.target == after.target &&
             (!before.is(State::Kind::file) || span.keeps_content())) {
    changed.effect = Effect::mode;
  }
  if (changed.effect != Effect::mode) changed.not_kept = span.pieces.front().lost;
  if (span.loses_skipped_contents()) changed.not_kept = changes::NotKept::Why::skipped;
  return changed;
}

}  // namespace

plan::Standing StoredRecording::standing_of(const std::string& path, bool is_folder) const {
  // A folder named .env is a Python environment, so a folder is judged as its contents are.
  return plan::standing_of(origin().protection, is_folder ? path + "/." : path);
}

bool StoredRecording::could_change(const std::string& path, bool is_folder) const {
  return is_within_any(path, origin().roots) &&
         (is_undo() || standing_of(path, is_folder).level != plan::Standing::Level::hidden);
}

Result<changes::SetLog> StoredSet::read() const {
  changes::SetLog log = TRY(changes::read_log(recording->folder, number));
  std::erase_if(log.paths,
                [&](const auto& record) { return !is_within_any(record.path, recording->origin().roots); });
  return log;
}

bool Span::keeps_content() const {
  return std::ranges::all_of(pieces, [](const Piece& piece) { return piece.record.keeps_content(); });
}

bool Span::loses_skipped_contents() const {
  return before().is(State::Kind::folder) && after() && !after()->is(State::Kind::folder) &&
         std::ranges::any_of(pieces,
                             [](const Piece& piece) { return piece.record.remarks.has_skipped_contents; });
}

History::History(const Folders& folders, Selection selection)
    : selection_(std::move(selection)), home_(real_path(folders.home).value_or(folders.home)) {
  for (const std::string& folder : changes::list_recordings(changes::store_folder(folders))) {
    auto file = changes::read_origin(folder);
    if (!file) {
      if (!changes::list_sets(folder).empty()) problems_.push_back(file.error().message);
      continue;
    }
    for (const auto& [id, mark] : file->undone) marks_[id] = mark;
    add_sets(recordings_.emplace_back(
        StoredRecording{folder, *std::move(file), changes::is_recording_in_use(folder)}));
  }
  std::ranges::sort(sets_, {}, [](const StoredSet& set) { return std::pair(set.time, set.number); });

  std::map<std::string_view, size_t> by_key;
  for (const StoredSet& set : std::views::reverse(sets_)) {
    if (set.is_selected && by_key.emplace(set.key, selected_.size()).second)
      selected_.push_back({.id = changes::change_id(set.key)});
  }
  for (const StoredSet& set : sets_) {
    if (const auto found = by_key.find(set.key); found != by_key.end() && !set.is_idle)
      selected_[found->second].sets.push_back(&set);
  }
}

void History::add_sets(const StoredRecording& recording) {
  uint64_t latest = 0;
  for (const changes::SetFiles& files : changes::list_sets(recording.folder)) {
    if (!files.has_log) continue;
    StoredSet set{.recording = &recording, .number = files.number};
    const auto log = set.read();
    if (!log) {
      problems_.push_back(log.error().message);
      continue;
    }
    set.is_sealed = log->ended.has_value();
    set.time = latest =
        std::max(latest, log->ended ? log->ended->time : std::max(files.written, log->begun.time));
    set.causes = log->begun.causes;
    set.key = changes::change_key(std::string(file_name(recording.folder)), recording.origin(),
                                  log->begun.group, set.causes);
    set.is_idle = !set.is_sealed && std::ranges::none_of(log->paths, [&](const auto& record) {
      return has_changed(set, record);
    });
    set.is_selected = is_selected(set, *log);
    sets_.push_back(std::move(set));
  }
}

bool History::covers(const std::string& path) const {
  if (selection_.paths.empty() || is_within_any(path, selection_.paths)) return true;
  // A change to a database may be in its log alone.
  return path.ends_with("-wal") && covers(path.substr(0, path.rfind('-')));
}

bool History::is_selected(const StoredSet& set, const changes::SetLog& log) const {
  const changes::Origin& origin = set.recording->origin();
  if (!selection_.id.empty() && !changes::change_id(set.key).starts_with(selection_.id)) return false;
  if (!selection_.server.empty() && origin.server != selection_.server &&
      (!origin.is_command || policy::without_command_digest(origin.server) != selection_.server))
    return false;
  if (std::cmp_less(set.time / kNanosecondsInAMillisecond, selection_.since)) return false;

  const std::string& project = selection_.project;
  const bool was_started_here = project.empty() || origin.workspace == project;
  // From a subfolder of a project that is no work tree, the grant tells how far the project reaches.
  Strings folders = {project};
  if (!was_started_here && !path_exists(join_path(project, ".git"))) {
    for (const std::string& root : origin.roots) {
      if (is_within(project, root) && !is_within(home_, root)) folders.push_back(root);
    }
  }
  const auto is_wanted = [&](const std::string& path) {
    return covers(path) && (was_started_here || is_within_any(path, folders));
  };
  return std::ranges::any_of(
             log.paths,
             [&](const auto& record) { return is_wanted(record.path) && has_changed(set, record); }) ||
         (log.ended && std::ranges::any_of(log.ended->examples, is_wanted, &changes::NotKept::path));
}

Result<const SetsOfChange*> History::named() const {
  const std::string id = visible(selection_.id, 100);
  if (selection_.id.find_first_not_of("0123456789abcdef") != std::string::npos)
    return fail_usage(
        "'{}' is not the ID of a change; `bulkhead changes` lists them, and each file needs a --path before "
        "it",
        id);
  if (selection_.id.size() < kShortestId)
    return fail_usage("'{}' is too short for the ID of a change; give at least {} of its digits", id,
                      kShortestId);
  if (selected_.size() > 1)
    return fail_usage("several changes have an ID that starts with {}; give all of it", id);
  if (!selected_.empty()) return &selected_.front();
  return fail_usage("no change {} is kept{}; `bulkhead changes --all` lists those that are{}", id,
                    selection_.paths.empty() ? "" : " for that path",
                    problems_.empty() ? "" : ". " + visible(problems_.front()));
}

const changes::UndoneMark* History::standing_mark(const SetsOfChange& change, const std::string& key) const {
  auto mark = marks_.find(key);
  if (mark == marks_.end() || mark->second.through < change.sets.back()->time) return nullptr;
  const changes::UndoneMark* first = &mark->second;
  // The undo may have been undone, and that one too.
  bool is_undone = true;
  for (size_t left = marks_.size(); left > 0 && (mark = marks_.find(mark->second.by)) != marks_.end(); --left)
    is_undone = !is_undone;
  return is_undone ? first : nullptr;
}

bool History::is_undone(const SetsOfChange& change) const {
  const changes::UndoneMark* mark = standing_mark(change, change.id);
  return mark != nullptr && !mark->is_partial;
}

bool History::is_dealt_with(const SetsOfChange& change, const Spans& spans) const {
  if (standing_mark(change, change.id) != nullptr) return true;
  const auto is_marked = [&](std::string path) {
    if (path.ends_with("-wal") || path.ends_with("-shm")) {
      if (standing_mark(change, changes::path_mark_key(change.id, path.substr(0, path.rfind('-')))) !=
          nullptr)
        return true;
    }
    for (;; path = parent_path(path)) {
      if (standing_mark(change, changes::path_mark_key(change.id, path)) != nullptr) return true;
      if (path == parent_path(path)) return false;
    }
  };
  return std::ranges::all_of(std::views::keys(spans.by_path), is_marked) &&
         std::ranges::all_of(spans.unrecorded_examples, is_marked, &changes::NotKept::path);
}

Spans History::spans_of(const Sets& sets) const {
  Spans spans;
  std::set<std::string> skipped;
  for (const StoredSet* set : sets) {
    auto log = set->read();
    if (!log) continue;
    for (changes::PathRecord& record : log->paths) {
      if (!covers(record.path) || !has_changed(*set, record)) continue;
      if (!set->recording->could_change(record.path, is_only_a_folder(record))) continue;
      const auto lost = log->lost.find(record.before.stamp);
      Span& span = spans.by_path[record.path];
      span.pieces.push_back(
          {set, std::move(record), lost == log->lost.end() ? std::nullopt : std::optional(lost->second)});
    }
    if (!log->ended) continue;
    skipped.insert(log->ended->skipped.begin(), log->ended->skipped.end());
    for (const changes::NotKept& example : log->ended->examples) {
      if (covers(example.path)) spans.unrecorded_examples.push_back(example);
    }
    spans.unrecorded = selection_.paths.empty() ? spans.unrecorded + log->ended->unrecorded
                                                : spans.unrecorded_examples.size();
  }
  std::erase_if(spans.by_path, [](const auto& item) {
    const Span& span = item.second;
    return span.after() && changes::has_same_form(span.before(), *span.after()) &&
           (!span.before().is(State::Kind::file) || span.keeps_content());
  });
  spans.skipped.assign(skipped.begin(), skipped.end());
  return spans;
}

Change History::summarize(const SetsOfChange& change, const Spans& spans, size_t most_paths) const {
  const StoredSet& last = *change.sets.back();
  const changes::Origin& origin = last.recording->origin();
  Change summary{.id = change.id,
                 .time = static_cast<int64_t>((origin.is_command ? *change.sets.front() : last).time /
                                              kNanosecondsInAMillisecond),
                 .server = origin.server,
                 .launch = origin.launch,
                 .workspace = origin.workspace,
                 .user = origin.user,
                 .calls = last.causes,
                 .is_command = origin.is_command && origin.undoes.empty(),
                 .undoes = origin.undoes,
                 .is_undone = is_undone(change),
                 .is_finished = std::ranges::all_of(change.sets, &StoredSet::is_sealed),
                 .modified = spans.unrecorded,
                 .not_kept = spans.unrecorded,
                 .skipped = spans.skipped};
  for (const auto& [path, span] : spans.by_path) {
    ChangedPath changed = describe_span(path, span);
    ++(changed.effect == Effect::added     ? summary.added
       : changed.effect == Effect::deleted ? summary.deleted
                                           : summary.modified);
    if (changed.not_kept) ++summary.not_kept;
    if (!git_folder_of(path, changed.is_folder).empty())
      ++summary.in_git[changed.effect == Effect::mode ? Effect::modified : changed.effect];
    summary.paths.push_back(std::move(changed));
  }
  if (most_paths != SIZE_MAX) {
    std::ranges::sort(summary.paths, {}, [](const ChangedPath& changed) {
      return std::tuple(!git_folder_of(changed.path, changed.is_folder).empty(), changed.is_folder,
                        std::string_view(changed.path));
    });
    summary.paths.resize(std::min(summary.paths.size(), most_paths));
    summary.paths.shrink_to_fit();
  }
  for (const changes::NotKept& example : spans.unrecorded_examples) {
    if (summary.paths.size() < most_paths)
      summary.paths.push_back({.path = example.path, .not_kept = example.why});
  }
  return summary;
}

std::string project_of(const Caller& caller) {
  std::string start = real_path(caller.working_folder).value_or(caller.working_folder);
  const std::string home = real_path(caller.folders.home).value_or(caller.folders.home);
  for (std::string folder = start; folder.starts_with('/') && !is_within(home, folder);
       folder = parent_path(folder)) {
    if (path_exists(join_path(folder, ".git"))) return folder;
  }
  return start;
}

Listing list_changes(const Folders& folders, const Selection& selection, size_t limit) {
  const History history(folders, selection);
  Listing listing{.problems = history.problems()};
  for (const SetsOfChange& change : history.selected()) {
    Change summary = history.summarize(change, history.spans_of(change.sets), kPathsInAList);
    if (summary.paths.empty()) continue;
    listing.has_more = listing.changes.size() == limit;
    if (listing.has_more) break;
    listing.changes.push_back(std::move(summary));
  }
  return listing;
}

}  // namespace bulkhead::undo

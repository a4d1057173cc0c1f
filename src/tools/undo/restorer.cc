#include "tools/undo/restorer.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <ranges>
#include <tuple>

#include "host/changes/stored_sets.h"
#include "lib/base/files.h"
#include "lib/base/paths.h"
#include "lib/changes/path_survey.h"
#include "tools/undo/live_files.h"

namespace bulkhead::undo {
namespace {

using changes::State;
using Kind = State::Kind;

// A longer chain of renames, as in the rotation of logs, is put back by copying.
constexpr int kMostRoundsOfMoves = 4;

std::string stage_name(const std::string& recording) {
  return fmt::format(".bulkhead-undo-{}", file_name(recording));
}

bool is_in_roots(const Span& span, const std::string& path) {
  return std::ranges::any_of(span.recording().origin().roots,
                             [&](const auto& root) { return is_within(path, root); });
}

// Some network file systems know no flags.
int rename_to_free_name(int from_folder, const std::string& from, int to_folder, const std::string& to) {
  const int result = ::renameat2(from_folder, from.c_str(), to_folder, to.c_str(), RENAME_NOREPLACE);
  return result != 0 && errno == EINVAL ? ::renameat(from_folder, from.c_str(), to_folder, to.c_str())
                                        : result;
}

Obstacle obstacle_of(const Error& error) {
  if (error.code == ESTALE || error.code == EEXIST) return Obstacle::edited;
  if (error.code == ELOOP || error.code == ENOTDIR) return Obstacle::blocked;
  return error.code == ENOTEMPTY ? Obstacle::not_empty : Obstacle::failed;
}

}  // namespace

Restorer::Restorer(changes::Recorder& recorder, std::string recording)
    : recorder_(recorder), recording_(std::move(recording)), stage_(stage_name(recording_)) {}

void Restorer::open_folders(const Spans& spans) {
  std::set<std::string> folders;  // Each sorts before those within it.
  for (const auto& [path, span] : spans.by_path) {
    for (std::string folder = path; is_in_roots(span, folder) && folders.insert(folder).second;)
      folder = parent_path(folder);
  }
  for (const std::string& folder : folders) {
    const auto live = live_state(folder);
    if (live && live->is(Kind::folder) && (live->mode & S_IRWXU) != S_IRWXU &&
        set_mode(folder, *live, live->mode | S_IRWXU))
      lent_[folder] = live->mode;
  }
}

void Restorer::close_folders() {
  for (const auto& [folder, mode] : std::views::reverse(lent_)) {
    const Fd handle = open_exactly(folder, O_PATH | O_DIRECTORY);
    if (!handle) continue;
    recorder_.will_change_mode(folder);
    set_mode_of(handle.get(), mode);
  }
  lent_.clear();
}

void Restorer::attempt(Task& task, const std::function<Result<>()>& work) {
  const Result<> result = work();
  if (result) return;
  task.step.obstacle = obstacle_of(result.error());
  if (task.step.obstacle == Obstacle::failed) task.step.note = visible(result.error().message);
}

void Restorer::run(Tasks& tasks) {
  move_back(tasks);
  keep_sources(tasks);
  for (auto& [path, task] : std::views::reverse(tasks.by_path)) {
    const bool is_in_the_way = task.live.is(Kind::folder) != task.target.is(Kind::folder);
    if (is_open(task) && (task.target.is(Kind::absent) || is_in_the_way))
      attempt(task, [&, &t = task] { return clear(t); });
  }
  for (auto& [path, task] : tasks.by_path) {
    if (is_open(task) && !task.target.is(Kind::absent))
      attempt(task, [&, &t = task] { return put_back(t, tasks); });
  }
}

// A rename copies nothing, and keeps what is not recorded: other names, extended attributes, a skipped
// folder's files.
void Restorer::move_back(Tasks& tasks) {
  bool has_sources = false;
  for (const auto& [path, task] : tasks.by_path) {
    const auto source = tasks.by_path.find(task.source);
    if (source == tasks.by_path.end()) continue;
    has_sources = true;
    // A moved file that cannot go back stays where it is.
    if (task.step.obstacle && task.trace != nullptr && !source->second.step.obstacle &&
        source->second.target.is(Kind::absent))
      source->second.step.obstacle = task.step.obstacle;
  }
  std::map<std::string, const Task*> moved;  // By where the file was.
  bool has_moved = has_sources;
  for (int round = 0; has_moved && round < kMostRoundsOfMoves; ++round) {
    has_moved = false;
    for (auto& item : tasks.by_path) {
      Task& task = item.second;
      if (!is_open(task) || task.step.action != Action::restore) continue;
      const auto source = tasks.by_path.find(task.source);
      if (source != tasks.by_path.end() && is_open(source->second) &&
          source->second.live == task.source_state) {
        // What fails here, as between two file systems, is copied later.
        if (!task.live.is(Kind::absent) || !move(task, source->second)) continue;
        has_moved = true;
        moved[task.source] = &task;
      } else if (task.target.is(Kind::folder) && task.live.is(Kind::absent)) {
        std::ignore = make_folder(task);
      }
    }
  }
  // For the other names of a file that has been moved.
  for (auto& [path, task] : tasks.by_path) {
    const auto mover = moved.find(task.source);
    if (mover == moved.end() || task.trace == nullptr || task.needs_only_mode) continue;
    task.source = mover->second->step.path;
    task.source_state = mover->second->live;
    if (task.target.mode == mover->second->target.mode)
      tasks.linkable.emplace(task.target.stamp, task.source);
  }
}

// The files that are still needed, although their own tasks will remove them, go into the undo's own
// recording.
void Restorer::keep_sources(Tasks& tasks) {
  std::set<std::string> needed;
  for (auto& [path, task] : tasks.by_path) {
    const auto source = tasks.by_path.find(task.source);
    if (!is_open(task) || task.trace == nullptr || source == tasks.by_path.end()) continue;
    if (task.trace->stored && !task.carries_edit) continue;
    if (task.needs_only_mode || !is_open(source->second) || source->second.live != task.source_state)
      continue;
    attempt(source->second, [&] { return keep(source->first); });
    needed.insert(task.source);
  }
  if (needed.empty()) return;
  for (const changes::SetFiles& set : changes::list_sets(recording_)) {
    const auto log = changes::read_log(recording_, set.number).value_or(changes::SetLog());
    for (const changes::PathRecord& record : log.paths) {
      const auto kept = log.contents.find(record.before.stamp);
      if (kept != log.contents.end() && needed.contains(record.path))
        kept_sources_[record.path] = {recording_, set.number, kept->second};
    }
  }
}

// ESTALE stands for an edit since the plan.
Result<> Restorer::check_still(const std::optional<State>& now, const State& planned) const {
  if (!now) return fail_errno("examine it");
  bool is_same = now->kind == planned.kind && now->stamp.file == planned.stamp.file;
  if (is_same && now->is(Kind::file) && !rewritten_.contains(now->stamp.file)) {
    // Our own work changes the ctime of a file with other names.
    const bool ctime_tells = planned.links == 1 && now->links == 1;
    is_same = now->stamp.size == planned.stamp.size && now->stamp.modified == planned.stamp.modified &&
              (!ctime_tells || now->stamp.changed == planned.stamp.changed);
  }
  if (!is_same) return system_failure(ESTALE, "change it");
  return {};
}

Result<> Restorer::keep(const std::string& path) {
  const uint64_t failures = recorder_.failures();
  recorder_.will_change(path);
  if (recorder_.failures() == failures && !unkept_.contains(path)) return {};
  unkept_.insert(path);
  return fail("cannot first keep what is there now; free some disk space, or raise undo.max_size");
}

// Makes the folders on the way that have been removed since.
Result<Restorer::Entry> Restorer::reach(const Task& task) {
  Strings missing;
  std::string path = parent_path(task.step.path);
  Fd folder;
  while (!(folder = open_exactly(path, O_PATH | O_DIRECTORY))) {
    if (errno != ENOENT || !is_in_roots(*task.span, path)) return fail_errno("open {}", path);
    missing.push_back(std::exchange(path, parent_path(path)));
  }
  for (const std::string& inner : std::views::reverse(missing)) {
    TRY(keep(inner));
    if (::mkdirat(folder.get(), std::string(file_name(inner)).c_str(), 0777) != 0)
      return fail_errno("create {}", inner);
    folder = open_exactly(inner, O_PATH | O_DIRECTORY);
    if (!folder) return fail_errno("open {}", inner);
  }
  return Entry{std::move(folder), std::string(file_name(task.step.path))};
}

Result<> Restorer::move(Task& task, Task& source) {
  const Entry from = TRY(reach(source));
  const Entry to = TRY(reach(task));
  const uint64_t failures = recorder_.failures();
  recorder_.will_move(source.step.path, task.step.path);
  if (recorder_.failures() != failures) return fail("cannot record the move");
  TRY(check_still(changes::state_at(from.folder.get(), from.name.c_str()), source.live));
  if (rename_to_free_name(from.folder.get(), from.name, to.folder.get(), to.name) != 0)
    return fail_errno("move it");
  if (source.live.is(Kind::folder)) lent_.erase(source.step.path);
  source.live = {};
  task.live = changes::state_at(to.folder.get(), to.name.c_str()).value_or(task.source_state);
  task.needs_only_mode = true;
  return {};
}

Result<> Restorer::clear(Task& task) {
  if (!task.live.is(Kind::absent)) {
    const Entry entry = TRY(reach(task));
    TRY(keep(task.step.path));
    TRY(check_still(changes::state_at(entry.folder.get(), entry.name.c_str()), task.live));
    if (::unlinkat(entry.folder.get(), entry.name.c_str(), task.live.is(Kind::folder) ? AT_REMOVEDIR : 0) !=
        0)
      return fail_errno("remove it");
    lent_.erase(task.step.path);
    task.live = {};
  }
  if (task.target.is(Kind::absent)) done_.insert(&task);
  return {};
}

Result<> Restorer::make_folder(Task& task) {
  const Entry entry = TRY(reach(task));
  TRY(keep(task.step.path));
  if (::mkdirat(entry.folder.get(), entry.name.c_str(), S_IRWXU) != 0) return fail_errno("create it");
  task.live = changes::state_at(entry.folder.get(), entry.name.c_str()).value_or(State());
  task.needs_only_mode = true;
  return {};
}

Result<> Restorer::set_mode(const std::string& path, const State& expected, uint32_t mode) {
  const Fd handle = open_exactly(path, O_PATH);
  if (!handle) return fail_errno("open it");
  const auto now = changes::state_at(handle.get(), "");
  TRY(check_still(now, expected));
  if (now->mode == mode) return {};
  const uint64_t failures = recorder_.failures();
  recorder_.will_change_mode(path);
  if (recorder_.failures() != failures) return fail("cannot record its mode; free some disk space");
  if (!set_mode_of(handle.get(), mode)) return fail_errno("set its mode");
  return {};
}

Result<Content> Restorer::content_for(const Task& task) const {
  const auto kept = kept_sources_.find(task.source);
  const auto stored = task.trace->stored && !task.carries_edit ? task.trace->stored
                      : kept != kept_sources_.end()            ? std::optional(kept->second)
                                                               : std::nullopt;
  if (stored) {
    if (auto content = stored->open()) return *std::move(content);
    return fail("cannot read its content from the store");
  }
  Fd file = open_even_if_closed(task.source, changes::kReadFlags);
  if (!file) return fail_errno("read {}", task.source);
  TRY(check_still(changes::state_at(file.get(), ""), task.source_state));
  return Content{std::move(file), 0, task.source_state.stamp.size};
}

Result<> Restorer::stage(const Task& task, const Tasks& tasks, int folder) {
  const State& target = task.target;
  if (target.is(Kind::symlink)) {
    if (::symlinkat(target.target.c_str(), folder, stage_.c_str()) != 0) return fail_errno("create it");
    return {};
  }
  if (target.is(Kind::fifo)) {
    if (::mkfifoat(folder, stage_.c_str(), 0600) != 0) return fail_errno("create it");
    const Fd pipe(::openat(folder, stage_.c_str(), O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC));
    if (!pipe || ::fchmod(pipe.get(), target.mode) != 0) return fail_errno("set its mode");
    return {};
  }
  if (const auto other = tasks.linkable.find(target.stamp); other != tasks.linkable.end()) {
    const Fd handle = open_exactly(other->second, O_PATH);
    const auto state = handle ? changes::state_at(handle.get(), "") : std::nullopt;
    if (state && state->is(Kind::file) && link_handle(handle.get(), folder, stage_)) return {};
  }
  const Content content = TRY(content_for(task));
  // With no name while it is written, where the file system allows it, so that a running server cannot reach
  // it.
  Fd file(::openat(folder, ".", O_WRONLY | O_TMPFILE | O_CLOEXEC, 0600));
  const bool is_nameless = static_cast<bool>(file);
  if (!file) file = Fd(::openat(folder, stage_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!file) return fail_errno("create it");
  TRY(changes::copy_bytes(content.bytes(), file.get()));
  if (::fchmod(file.get(), target.mode) != 0) return fail_errno("set its mode");
  // Other content keeps the present time, or `make` would take what it built from that content for current.
  if (task.span->after() && task.span->after()->is(Kind::absent)) {
    const timespec modified{static_cast<time_t>(target.stamp.modified / 1'000'000'000),
                            static_cast<long>(target.stamp.modified % 1'000'000'000)};
    ::futimens(file.get(), std::array<timespec, 2>{{{0, UTIME_OMIT}, modified}}.data());
  }
  if (is_nameless && !link_handle(file.get(), folder, stage_)) return fail_errno("create it");
  return {};
}

Result<> Restorer::rewrite(Task& task) {
  TRY(keep(task.step.path));
  if (rewritten_.contains(task.live.stamp.file)) return {};  // Under another of its names.
  const Content content = TRY(content_for(task));
  const Fd handle = open_exactly(task.step.path, O_PATH);
  if (!handle) return fail_errno("open it");
  TRY(check_still(changes::state_at(handle.get(), ""), task.live));
  if ((task.live.mode & S_IWUSR) == 0) set_mode_of(handle.get(), task.live.mode | S_IWUSR);
  const Fd file = TRY(open_file(path_of_handle(handle.get()), O_WRONLY | O_TRUNC));
  TRY(changes::copy_bytes(content.bytes(), file.get()));
  if (task.live.mode != task.target.mode || (task.live.mode & S_IWUSR) == 0) {
    if (::fchmod(file.get(), task.target.mode) != 0) return fail_errno("set its mode");
  }
  rewritten_.insert(task.live.stamp.file);
  return {};
}

Result<> Restorer::put_back(Task& task, Tasks& tasks) {
  const std::string& path = task.step.path;
  if (task.target.is(Kind::folder)) {
    if (task.live.is(Kind::absent)) TRY(make_folder(task));
    // It stays open until all within it is back.
    TRY(set_mode(path, task.live, task.target.mode | S_IRWXU));
    lent_.erase(path);
    if ((task.target.mode & S_IRWXU) != S_IRWXU) lent_[path] = task.target.mode;
  } else if (task.step.action == Action::set_mode || task.needs_only_mode) {
    TRY(set_mode(path, task.live, task.target.mode));
  } else if (task.is_in_place) {
    TRY(rewrite(task));
  } else {
    const Entry entry = TRY(reach(task));
    TRY(keep(path));
    const int folder = entry.folder.get();
    const auto put = [&]() -> Result<> {
      TRY(stage(task, tasks, folder));
      TRY(check_still(changes::state_at(folder, entry.name.c_str()), task.live));
      const int failed = task.live.is(Kind::absent)
                             ? rename_to_free_name(folder, stage_, folder, entry.name)
                             : ::renameat(folder, stage_.c_str(), folder, entry.name.c_str());
      if (failed != 0) return fail_errno("put it in place");
      return {};
    }();
    ::unlinkat(folder, stage_.c_str(), 0);
    TRY(put);
  }
  if (task.target.is(Kind::file) && task.target.links > 1 && task.step.action == Action::restore)
    tasks.linkable.emplace(task.target.stamp, path);
  done_.insert(&task);
  return {};
}

void clean_up_after_killed_undos(const History& history) {
  for (const StoredSet& set : history.sets()) {
    const StoredRecording& recording = *set.recording;
    const std::string mark = join_path(recording.folder, "cleaned");
    if (!recording.is_undo() || set.is_sealed || recording.is_in_use || path_exists(mark)) continue;
    std::map<std::string, State> before;
    for (auto& record : set.read().value_or(changes::SetLog()).paths)
      before.emplace(record.path, record.before);
    for (const auto& [path, state] : before) {
      if (const Fd folder = open_exactly(parent_path(path), O_PATH | O_DIRECTORY))
        ::unlinkat(folder.get(), stage_name(recording.folder).c_str(), 0);
    }
    for (const auto& [path, state] : std::views::reverse(before)) {
      const Fd handle = state.is(Kind::folder) ? open_exactly(path, O_PATH | O_DIRECTORY) : Fd();
      const auto now = handle ? changes::state_at(handle.get(), "") : std::nullopt;
      if (now && now->stamp.file == state.stamp.file && now->mode != state.mode &&
          now->mode == (state.mode | S_IRWXU))
        set_mode_of(handle.get(), state.mode);
    }
    std::ignore = open_file(mark, O_WRONLY | O_CREAT);
  }
}

}  // namespace bulkhead::undo

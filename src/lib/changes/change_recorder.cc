#include "lib/changes/change_recorder.h"

#include <fcntl.h>

#include <algorithm>
#include <climits>
#include <deque>
#include <map>
#include <set>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "lib/base/paths.h"
#include "lib/changes/git_work_trees.h"
#include "lib/changes/path_survey.h"
#include "lib/changes/set_writer.h"
#include "lib/changes/store_usage.h"

namespace bulkhead::changes {
namespace {

using Kind = State::Kind;
using Why = NotKept::Why;

constexpr uint64_t kNanosecondsInAMinute = 60'000'000'000;
constexpr uint64_t kYoungAge = kNanosecondsInAMinute * 60 * 24;
// Past the first, the set is ended and another begun. Only one move of a huge tree can reach the second.
constexpr size_t kUsualSetMemory = size_t{48} << 20;
constexpr size_t kMostSetMemory = size_t{256} << 20;
constexpr size_t kMemoryOfAPath = 550;
constexpr size_t kMostOwnVersions = 500'000;
constexpr size_t kMostExamples = 16;
constexpr size_t kMostSkippedFolders = 10'000;

uint64_t version_key(const State& state) {
  const FileId& file = state.stamp.file;
  return (file.inode * 0x9e3779b97f4a7c15) ^ file.device ^
         (state.is(Kind::file) ? state.stamp.changed : file.born);
}

}  // namespace

struct TouchedPath;

// A regular file that was there when the set first touched one of its names.
struct OldFile {
  TouchedPath* first = nullptr;
  Claim claim = Claim::settled;
  std::optional<Kept> kept;
  std::optional<Why> lost;
  uint64_t kept_at = 0;
  bool is_retimed = false;  // Its mtime may have been set.
  bool is_altered = false;  // It has other names, and may have been changed in place.
  bool is_needed = false;   // One of its names has lost this content by the seal.
  bool lives_on = false;    // Its content outlasts that, under another name.

  bool is_pending() const { return !kept && !lost; }
};

struct TouchedPath {
  std::string path;
  std::optional<State> before;
  OldFile* file = nullptr;
  std::optional<uint64_t> index;     // Of its Before record.
  Why unrecorded = Why::unreadable;  // Why it has none.
  bool is_written = false;           // The file that is here now may be open for writing.
  bool is_unnoted = false;
  std::optional<State> left;  // What the sandbox was seen to leave here, if it has not come back since.
  Remarks remarks;
};

// A file that is open for writing across a seal.
struct StillOpen {
  std::string path;
  Stamp stamp;
  std::optional<Kept> unchanged;  // A large file's content in the set that has ended.
  uint64_t kept_at = 0;
};

struct Recorder::Parts {
  Parts(SetWriter set_writer, Allowance allowed, Open opener)
      : writer(std::move(set_writer)), allowance(std::move(allowed)), open(std::move(opener)) {}

  enum class Place { outside, skipped, recorded };

  // The same for a path that is about to change, whose skipped folder is then named in the log.
  Place enter(std::string_view path) {
    std::string_view folder;
    const Place place = place_of(path, &folder);
    if (place != Place::skipped || folder.size() >= PATH_MAX || skipped.contains(folder)) return place;
    // Undo removes such a folder with what it held when the change ended, so this is part of the change.
    if (made_folders.contains(folder)) {
      prepare();
      fills_made_folder = true;
    }
    if (skipped.size() < kMostSkippedFolders) skipped.emplace(folder);
    return place;
  }

  Place place_of(std::string_view path, std::string_view* skipped_folder = nullptr) {
    size_t start = std::string_view::npos;
    for (const std::string& root : allowance.roots) {
      if (is_within(path, root) && (start == std::string_view::npos || root.size() > start))
        start = root.size();
    }
    if (start == std::string_view::npos) return Place::outside;
    // Most paths lie beside the one before.
    const std::string_view folder = path.substr(0, path.rfind('/'));
    if (folder == last_recorded_folder) return Place::recorded;
    if (start == 1) start = 0;
    for (size_t end = 0; (end = path.find('/', start + 1)) != std::string_view::npos; start = end) {
      if (!is_skipped_name(allowance.skipped, path.substr(start + 1, end - start - 1))) continue;
      if (tracked.contains(path.substr(0, end))) continue;
      if (skipped_folder != nullptr) *skipped_folder = path.substr(0, end);
      return Place::skipped;
    }
    if (start < path.size()) last_recorded_folder = folder;
    return Place::recorded;
  }

  std::optional<State> look(const std::string& path) const { return look_at(open, path); }

  // Others' edits.

  // Whether someone else has changed it since the sandbox left it.
  bool is_edited(const TouchedPath& entry, const std::optional<State>& now) const {
    if (!entry.left || !now) return false;
    const State& left = *entry.left;
    if (left.kind != now->kind || left.target != now->target) return true;
    if (!left.is(Kind::file)) return false;
    if (left.stamp.file != now->stamp.file) return true;
    // The sandbox may have written it under another name.
    if (left.links > 1 && alters_links) return false;
    return left.stamp.size != now->stamp.size || left.stamp.modified != now->stamp.modified;
  }

  // The sandbox is about to change it, perhaps not for the first time.
  TouchedPath& resume(TouchedPath& entry) {
    if (const auto now = entry.left ? look(entry.path) : std::nullopt; is_edited(entry, now)) {
      const bool is_refreshed =
          !entry.remarks.staged.empty() && now->is(Kind::file) &&
          entry.remarks.staged == staged_digest({open(entry.path, kReadFlags).get(), 0, now->stamp.size});
      if (!is_refreshed) entry.remarks.is_edited_meanwhile = true;
    }
    entry.left.reset();
    if (!std::exchange(entry.is_unnoted, true)) unnoted.push_back(&entry);
    return entry;
  }

  // False if it must be looked at again.
  bool note_result(TouchedPath& entry, PathSurvey& survey) {
    if (place_of(entry.path) != Place::recorded) return true;
    auto now = survey.look(entry.path);
    if (now && now->is(Kind::file) && (entry.is_written || alters_links || find(now) == nullptr)) {
      const std::optional<bool> is_open = has_writer(survey.content());
      if (is_open != false) return !is_open.has_value();
      now = state_at(survey.content(), "");  // It may have been written and closed since the first look.
    }
    if (now && now->is(Kind::file) && is_git_index(entry.path))
      entry.remarks.staged = staged_digest({survey.content(), 0, now->stamp.size});
    entry.left = std::move(now);
    return true;
  }

  void note_results() {
    PathSurvey survey(open);
    std::erase_if(unnoted, [&](TouchedPath* entry) {
      entry->is_unnoted = !note_result(*entry, survey);
      return !entry->is_unnoted;
    });
  }

  // Before a change.

  void prepare() {
    if (memory > kUsualSetMemory) {
      end_set();
      carry_over();
    }
    if (!is_touched) has_head = false;  // The time in the log is that of the first change.
    is_touched = true;
  }

  SetWriter::Outcome<> append(Claim claim) {
    if (!has_head) {
      std::string head;
      append_record(head, record::Begun{group, unix_nanoseconds(), causes});
      records.insert(0, head);
    }
    const auto written = writer.append(records, claim);
    records.clear();
    has_head = has_head || written.has_value();
    return written;
  }

  Claim claim_of(const State& state) const {
    if (state.is(Kind::absent) || own_versions.contains(version_key(state)) ||
        copied_survivors.contains(state.stamp.file))
      return Claim::own;
    const uint64_t born = state.stamp.file.born != 0 ? state.stamp.file.born : state.stamp.changed;
    return born + kYoungAge > unix_nanoseconds() ? Claim::young : Claim::settled;
  }

  TouchedPath* find(const std::string& path) const {
    const auto found = by_path.find(path);
    return found == by_path.end() ? nullptr : found->second;
  }

  OldFile* find(const std::optional<State>& state) const {
    const auto found = state && state->is(Kind::file) ? by_id.find(state->stamp.file) : by_id.end();
    return found == by_id.end() ? nullptr : found->second;
  }

  TouchedPath& add(const std::string& path, std::optional<State> state) {
    TouchedPath& entry = touched.emplace_back(TouchedPath{.path = path});
    by_path.emplace(entry.path, &entry);
    resume(entry);
    memory += kMemoryOfAPath + path.size() + (state ? state->target.size() : 0);
    if (path.size() >= PATH_MAX) return entry;
    entry.before = std::move(state);
    if (!entry.before || !entry.before->is(Kind::file)) return entry;
    // A file with one name cannot be met under a second. Its inode can, once it has been used again.
    if (OldFile* known = find(entry.before); known != nullptr && known->first->before->links > 1) {
      entry.file = known;
      entry.before = known->first->before;
      return entry;
    }
    entry.file = &files.emplace_back(OldFile{.first = &entry, .claim = claim_of(*entry.before)});
    by_id[entry.before->stamp.file] = entry.file;
    ++pending;
    has_linked_files = has_linked_files || entry.before->links > 1;
    return entry;
  }

  TouchedPath& touch(const std::string& path) {
    TouchedPath* known = find(path);
    return known != nullptr ? resume(*known) : add(path, look(path));
  }

  // Writes the path's Before record if it has none, and `more` after it.
  SetWriter::Outcome<> log(TouchedPath& entry, Claim claim, std::optional<Record> more = {}) {
    if (!entry.before) return std::unexpected(Why::unreadable);
    if (!entry.index) append_record(records, record::Before{entry.path, *entry.before});
    if (more) append_record(records, *std::move(more));
    if (records.empty()) return {};
    const auto written = append(claim);
    if (!written) entry.unrecorded = written.error();
    if (written && !entry.index) entry.index = logged++;
    return written;
  }

  void note(TouchedPath& entry, Claim claim) {
    if (!log(entry, claim)) ++failures;
  }

  void settle(OldFile& file, SetWriter::Outcome<Kept> kept) {
    const Stamp& stamp = file.first->before->stamp;
    --pending;
    if (kept) {
      const auto written = log(*file.first, file.claim, record::Content{stamp, *kept});
      if (written) {
        file.kept = *kept;
        return;
      }
      if (kept->large != 0) writer.drop(*kept);
      kept = std::unexpected(written.error());
    }
    file.lost = kept.error();
    ++failures;
    std::ignore = log(*file.first, file.claim == Claim::own ? Claim::own : Claim::settled,
                      record::ContentLost{stamp, kept.error()});
  }

  // Keeps the content of what is at `path` now, if the set found that file there or under another name.
  void keep(const std::string& path, const std::optional<State>& now, Fd content = {}) {
    OldFile* file = find(now);
    if (file == nullptr || !file->is_pending()) return;
    file->kept_at = unix_nanoseconds();
    file->lives_on = now->links > 1;
    if (now->stamp.size == 0) return settle(*file, Kept{});
    if (!content) content = open(path, kReadFlags);
    if (!content) return settle(*file, std::unexpected(Why::unreadable));
    settle(*file, writer.keep(content.get(), now->stamp.size, file->claim));
  }

  // What is at `path` is about to be lost.
  TouchedPath& lose(const std::string& path, bool is_plain_file = false) {
    TouchedPath* entry = find(path);
    if (entry == nullptr) {
      // Anything else is examined before it is opened, since opening a pipe would wake its writer.
      Fd content = is_plain_file ? open(path, kReadFlags) : Fd();
      const auto now = content ? state_at(content.get(), "") : look(path);
      entry = &add(path, now);
      keep(path, now, std::move(content));
    } else {
      resume(*entry);
      if (pending > 0) keep(path, look(path));
    }
    if (!entry->index) note(*entry, entry->before ? claim_of(*entry->before) : Claim::own);
    return *entry;
  }

  // What is at `path` is about to be changed in place. Returns it, if it has other names.
  std::optional<FileId> alter(const std::string& path) {
    const auto now = has_linked_files ? look(path) : std::nullopt;
    OldFile* file = find(now);
    if (file != nullptr && file->first->before->links > 1) file->is_altered = true;
    alters_links = alters_links || (now && now->is(Kind::file) && now->links > 1);
    return now && now->is(Kind::file) && now->links > 1 ? std::optional(now->stamp.file) : std::nullopt;
  }

  void open_for_writing(const std::string& path) {
    lose(path).is_written = true;
    if (const auto file = alter(path)) written_links.insert(*file);
  }

  // `from` gets the name `to`. Returns whether it is a folder whose contents are recorded under either name.
  bool move_one(const std::string& from, const std::string& to) {
    const Place source = place_of(from);
    const Place target = place_of(to);
    if (source != Place::recorded && target != Place::recorded) return false;
    const auto now = look(from);
    bool is_written = true;
    bool is_edited_meanwhile = false;
    if (source != Place::outside) {
      TouchedPath* known = find(from);
      TouchedPath& entry = known != nullptr ? resume(*known) : add(from, now);
      is_edited_meanwhile = entry.remarks.is_edited_meanwhile;
      if (source == Place::skipped && known == nullptr && entry.file != nullptr)
        entry.file->claim = Claim::own;
      if (source == Place::recorded) is_written = entry.is_written;
      // Nothing more is heard of a file in a skipped folder.
      if (target != Place::recorded) lose(from);
      if (!entry.index) note(entry, Claim::own);
    }
    if (target != Place::outside) {
      TouchedPath& entry = touch(to);
      entry.is_written = entry.is_written || (is_written && target == Place::recorded);
      entry.remarks.is_edited_meanwhile |= is_edited_meanwhile;
      note(entry, Claim::own);
      // Without the new name in the log, undo could not find the file.
      if (!entry.index && source == Place::recorded) lose(from);
    }
    if (!now || !now->is(Kind::folder)) return false;
    const bool is_recorded = place_of(from + "/.") == Place::recorded;
    // A folder that git tracks does not become a skipped one when its parent is renamed.
    if (is_recorded && is_skipped_name(allowance.skipped, file_name(from))) tracked.add(to);
    return is_recorded || place_of(to + "/.") == Place::recorded;
  }

  void move_tree(const std::string& from, const std::string& to) {
    Strings folders;  // Relative to both, with a leading slash.
    if (move_one(from, to)) folders.emplace_back();
    while (!folders.empty()) {
      const std::string below = std::move(folders.back());
      folders.pop_back();
      const Fd folder = open(from + below, O_RDONLY | O_DIRECTORY);
      const auto names = folder ? list_entries(folder.get()) : std::nullopt;
      if (!names) miss(from + below, folder ? Why::too_large : Why::unreadable);
      for (const FolderEntry& entry : names.value_or(std::vector<FolderEntry>())) {
        if (memory > kMostSetMemory) return miss(from, Why::too_large);
        const std::string inner = below + "/" + entry.name;
        if (move_one(from + inner, to + inner)) folders.push_back(inner);
      }
    }
  }

  // At the end of a set.

  void report_lost(const std::string& path, Why why) {
    ++sealed.lost;
    if (sealed.not_kept.size() < kMostExamples) sealed.not_kept.push_back({path, why});
  }

  // For a change of which the log has no record.
  void miss(const std::string& path, Why why) {
    ++failures;
    ++sealed.paths;
    report_lost(path, why);
    ++ending.unrecorded;
    if (ending.examples.size() < kMostExamples)
      ending.examples.push_back({path.substr(0, PATH_MAX - 1), why});
  }

  bool has_content_of(const OldFile* file, const Stamp& now, PathSurvey& survey) const {
    if (file == nullptr) return false;
    const Stamp& old = file->first->before->stamp;
    if (file->lost) return now == old;
    // The sandbox has not written it, but the user may have.
    if (!file->kept)
      return now.file == old.file && now.size == old.size &&
             (now.modified == old.modified || file->is_retimed);
    if (now.size != file->kept->size) return false;
    // A write in the same tick leaves the ctime as it is, and so does one to a mapped page that is still
    // dirty.
    if (now == old && file->kept->large != 0 && old.changed + kNanosecondsInAMinute < file->kept_at)
      return true;
    return now.size == 0 || writer.holds(*file->kept, {survey.content(), 0, now.size});
  }

  // Adds the path's After record to `records`. Returns whether the log now says anything that undo needs.
  bool conclude(TouchedPath& entry, PathSurvey& survey, std::vector<StillOpen>& still_open) {
    PathRecord change{.before = entry.before.value_or(State()), .after = survey.look(entry.path)};
    const bool was_edited = is_edited(entry, change.after);
    if (was_edited) change.after = entry.left;
    const bool is_file = change.after && change.after->is(Kind::file);
    if (!is_file) entry.remarks.staged.clear();
    if (is_file && !was_edited && is_git_index(entry.path))
      entry.remarks.staged = staged_digest({survey.content(), 0, change.after->stamp.size});
    entry.remarks.has_skipped_contents = change.before.is(Kind::folder) && skipped.contains(entry.path);
    if (change.before.is(Kind::absent) && change.after && change.after->is(Kind::folder) &&
        made_folders.size() < kMostSkippedFolders &&
        is_skipped_name(allowance.skipped, file_name(entry.path)))
      made_folders.insert(entry.path);
    OldFile* source = nullptr;
    if (is_file) {
      const Stamp& now = change.after->stamp;
      OldFile* moved = find(change.after);
      // What the sandbox left can no longer be read, so only its stamp can tell.
      if (was_edited && moved != nullptr && now == moved->first->before->stamp) source = moved;
      // A moved file that was not copied can be found only by this record, even if it replaced its equal.
      if (moved != nullptr && !moved->kept && has_content_of(moved, now, survey)) source = moved;
      if (source == nullptr && has_content_of(entry.file, now, survey)) source = entry.file;
      if (source == nullptr && moved != entry.file && has_content_of(moved, now, survey)) source = moved;
      if (source != nullptr) change.same_as = source->first->before->stamp;
      if (moved != nullptr && moved != entry.file) moved->lives_on = true;
    }
    const bool is_own =
        is_file ? source == nullptr || source->claim == Claim::own : change.before.is(Kind::absent);
    if (is_own && change.after && !change.after->is(Kind::absent) && own_versions.size() < kMostOwnVersions)
      own_versions.insert(version_key(*change.after));
    const bool differs = !entry.before || change.differs();
    // Where the kernel does not tell, a file counts as open for as long as it keeps changing.
    const bool may_be_open = is_following && entry.is_written && !entry.left;
    if (is_file && may_be_open && has_writer(survey.content()).value_or(differs))
      still_open.push_back({.path = entry.path, .stamp = change.after->stamp});

    if (entry.file != nullptr && !change.keeps_content()) entry.file->is_needed = true;
    if (!entry.index) {
      if (differs) miss(entry.path, entry.unrecorded);
      return differs;
    }
    if (differs) ++sealed.paths;
    if (differs && entry.file != nullptr && entry.file->lost && !change.keeps_content())
      report_lost(entry.path, *entry.file->lost);
    if (!change.after) return true;
    // A new stamp on the same content must not look like a later edit to the undo of an earlier change.
    const bool is_restamped = is_file && change.after->stamp != change.before.stamp;
    append_record(records, record::After{*entry.index, *std::move(change.after), change.same_as});
    if (entry.remarks != Remarks()) append_record(records, record::Remark{*entry.index, entry.remarks});
    return differs || is_restamped;
  }

  // A change in place is one to each of a file's names. A file that has lost the name by which it was opened
  // may still be written, and is from now on followed by the others.
  void add_other_names() {
    for (const TouchedPath& entry : touched) {
      const auto now = entry.is_written && !written_links.empty() ? look(entry.path) : std::nullopt;
      if (now) written_links.erase(now->stamp.file);
    }
    std::set<uint64_t> inodes;
    for (const FileId& file : written_links) inodes.insert(file.inode);
    for (const OldFile& file : files) {
      if (!file.is_altered) continue;
      const State& before = *file.first->before;
      const auto now = look(file.first->path);
      const bool is_as_it_was = now && now->stamp.file == before.stamp.file && now->mode == before.mode &&
                                (file.is_pending() || now->stamp == before.stamp);
      if (!is_as_it_was) inodes.insert(before.stamp.file.inode);
    }
    if (inodes.empty()) return;
    for (const std::string& path : find_inodes(open, allowance, inodes)) {
      const auto now = look(path);
      const OldFile* file = find(now);
      if (file != nullptr && file->is_altered && find(path) == nullptr) note(add(path, now), file->claim);
      if (now && written_links.contains(now->stamp.file)) touch(path).is_written = true;
    }
  }

  // Copies of small files that did not change would take up room under the claim of the user's files. If they
  // are many, the others move to a file of their own. Returns whether the pack can go once `records` is
  // written.
  bool repack() {
    std::vector<OldFile*> needed;
    uint64_t unneeded_bytes = 0;
    uint64_t users_bytes = 0;
    for (OldFile& file : files) {
      if (!file.kept || file.kept->large != 0 || file.kept->size == 0) continue;
      if (file.is_needed) needed.push_back(&file);
      if (!file.is_needed) unneeded_bytes += file.kept->size;
      if (file.is_needed && file.claim != Claim::own) users_bytes += file.kept->size;
    }
    if (unneeded_bytes <= kStoreBlock + (users_bytes / 8)) return false;
    std::vector<Kept> contents;
    contents.reserve(needed.size());
    for (const OldFile* file : needed) contents.push_back(file->kept.value());
    if (!writer.copy_from_pack(contents)) return false;
    for (size_t at = 0; at < needed.size(); ++at)
      append_record(records, record::Content{needed[at]->first->before->stamp, contents[at]});
    return true;
  }

  void end_set() {
    add_other_names();
    std::vector<StillOpen> still_open;
    bool is_worth_storing = ending.unrecorded > 0 || fills_made_folder;
    PathSurvey survey(open);
    for (TouchedPath& entry : touched)
      is_worth_storing = conclude(entry, survey, still_open) || is_worth_storing;

    for (StillOpen& open_file : still_open) {
      OldFile* file = find(open_file.path)->file;
      if (file == nullptr || file->is_needed || !file->kept || file->kept->large == 0) continue;
      open_file.unchanged = std::exchange(file->kept, std::nullopt);
      open_file.kept_at = unix_nanoseconds();
    }
    for (const OldFile& file : files) {
      if (!file.is_needed && file.kept && file.kept->large != 0) writer.drop(*file.kept);
      if (file.is_needed && file.lives_on && !file.is_pending() && copied_survivors.size() < kMostOwnVersions)
        copied_survivors.insert(file.first->before->stamp.file);
    }
    const uint64_t ended = writer.number();
    if (is_worth_storing) {
      const bool is_repacked = repack();
      ending.time = unix_nanoseconds();
      ending.skipped.assign(
          skipped.begin(),
          std::next(skipped.begin(), static_cast<ptrdiff_t>(std::min(skipped.size(), kMostExamples))));
      append_record(records, std::move(ending));
      // Reports of lost junk must not take the room that the junk was refused.
      const bool is_owed = writer.has_log() || std::ranges::any_of(files, [](const OldFile& file) {
                             return file.lost && file.is_needed && file.claim != Claim::own;
                           });
      if (append(is_owed ? Claim::report : Claim::own) && is_repacked) writer.drop_pack();
      writer.finish();
    } else {
      writer.discard();
    }
    forget_set();
    carried = std::move(still_open);
    carried_from = ended;
  }

  void forget_set() {
    by_path = {};
    by_id.clear();
    written_links.clear();
    unnoted.clear();
    touched.clear();
    files.clear();
    skipped.clear();
    records = std::string();
    ending = {};
    memory = pending = logged = 0;
    has_head = has_linked_files = alters_links = fills_made_folder = false;
  }

  // Writes to an open file are not announced, so its content is kept ahead of them.
  void carry_over() {
    for (const StillOpen& open_file : std::exchange(carried, {})) {
      const auto now = look(open_file.path);
      TouchedPath& entry = add(open_file.path, now);
      if (open_file.unchanged) {
        const auto kept = writer.take_over(carried_from, *open_file.unchanged);
        if (kept && entry.file != nullptr && entry.file->is_pending() && now->stamp == open_file.stamp) {
          entry.file->kept_at = open_file.kept_at;
          settle(*entry.file, kept);
        } else if (kept) {
          writer.drop(*kept);
        }
      }
      open_for_writing(open_file.path);
    }
    memory = 0;  // Ending the set would free none of this.
  }

  SetWriter writer;
  Allowance allowance;
  Open open;
  TrackedFolders tracked{open, allowance};
  std::vector<Cause> causes;
  std::set<std::string, std::less<>> made_folders;  // With skipped names, in earlier sets of these causes.
  bool is_following = true;
  std::string last_recorded_folder = "-";
  std::unordered_set<uint64_t> own_versions;
  // Files that outlasted a change for which they were copied. A sandbox could have them copied without end.
  std::set<FileId> copied_survivors;
  uint64_t failures = 0;
  std::vector<StillOpen> carried;
  uint64_t carried_from = 0;

  // Since the last seal.
  uint64_t group = 1;
  Sealed sealed;
  bool is_touched = false;
  bool has_open_files = false;

  // Of the present set.
  std::deque<TouchedPath> touched;
  std::vector<TouchedPath*> unnoted;
  std::deque<OldFile> files;
  std::unordered_map<std::string_view, TouchedPath*> by_path;
  std::map<FileId, OldFile*> by_id;
  std::set<FileId> written_links;  // Files with several names that were opened for writing.
  std::set<std::string, std::less<>> skipped;
  record::Ended ending;
  std::string records;  // Not yet written.
  size_t memory = 0;
  size_t pending = 0;
  bool has_linked_files = false;
  bool alters_links = false;
  bool fills_made_folder = false;
  uint64_t logged = 0;
  bool has_head = false;
};

bool is_skipped_name(const Strings& skipped, std::string_view name) {
  return std::ranges::any_of(skipped,
                             [&](const std::string& pattern) { return glob_matches(pattern, name); });
}

Result<Recorder> Recorder::create(Fd folder, int usage, Allowance allowance, Open open) {
  SetWriter writer(std::move(folder), TRY(duplicate(usage)), allowance.most_bytes);
  return Recorder(std::make_unique<Parts>(std::move(writer), std::move(allowance), std::move(open)));
}

Recorder::Recorder(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}
Recorder::Recorder(Recorder&&) noexcept = default;
Recorder& Recorder::operator=(Recorder&&) noexcept = default;
Recorder::~Recorder() = default;

void Recorder::set_causes(std::vector<Cause> causes) {
  if (causes == parts_->causes) return;
  parts_->causes = std::move(causes);
  parts_->made_folders.clear();
  parts_->has_head = false;
  if (parts_->writer.has_log()) std::ignore = parts_->append(Claim::own);
}

void Recorder::will_change(const std::string& path, bool is_plain_file) {
  if (parts_->enter(path) != Parts::Place::recorded) return;
  parts_->tracked.will_remove(path);
  parts_->prepare();
  parts_->lose(path, is_plain_file);
}

void Recorder::will_write(const std::string& path) {
  const Parts::Place place = parts_->enter(path);
  if (place == Parts::Place::outside) return;
  if (place == Parts::Place::skipped) {
    // It may be a second name of a file that is not skipped.
    const auto now = parts_->look(path);
    if (!now || !now->is(Kind::file) || now->links < 2) return;
  }
  parts_->prepare();
  parts_->open_for_writing(path);
}

void Recorder::will_change_mode(const std::string& path) {
  if (parts_->enter(path) != Parts::Place::recorded) return;
  parts_->prepare();
  TouchedPath& entry = parts_->touch(path);
  // The path may have been given to another file since it was first touched.
  if (OldFile* file = parts_->pending > 0 ? parts_->find(parts_->look(path)) : nullptr)
    file->is_retimed = true;
  parts_->alter(path);
  parts_->note(entry, Claim::own);
}

void Recorder::will_link(const std::string& from, const std::string& to) {
  const bool is_source_recorded = parts_->place_of(from) == Parts::Place::recorded;
  const bool is_target_recorded = parts_->enter(to) == Parts::Place::recorded;
  if (!is_source_recorded && !is_target_recorded) return;
  parts_->prepare();
  parts_->has_linked_files = true;
  bool is_written = true;
  if (is_source_recorded) {
    TouchedPath& source = parts_->touch(from);
    is_written = source.is_written;
    parts_->note(source, Claim::own);
  }
  if (is_target_recorded) parts_->lose(to).is_written |= is_written;
}

void Recorder::will_move(const std::string& from, const std::string& to) {
  const bool is_source_recorded = parts_->enter(from) == Parts::Place::recorded;
  const bool is_target_recorded = parts_->enter(to) == Parts::Place::recorded;
  if (!is_source_recorded && !is_target_recorded) return;
  parts_->tracked.will_remove(from);
  parts_->prepare();
  if (is_target_recorded) parts_->lose(to);
  parts_->move_tree(from, to);
  if (is_git_index(to)) parts_->tracked.look_again();
}

void Recorder::will_exchange(const std::string& one, const std::string& other) {
  if (parts_->enter(one) != Parts::Place::recorded && parts_->enter(other) != Parts::Place::recorded) return;
  parts_->prepare();
  parts_->move_tree(one, other);
  parts_->move_tree(other, one);
}

void Recorder::note_results() { parts_->note_results(); }
bool Recorder::has_results_to_note() const { return !parts_->unnoted.empty(); }
void Recorder::stop_following() { parts_->is_following = false; }

bool Recorder::has_unsealed() const { return parts_->is_touched; }
bool Recorder::has_open_files() const { return parts_->has_open_files; }
uint64_t Recorder::failures() const { return parts_->failures; }

std::optional<Sealed> Recorder::seal() {
  Parts& parts = *parts_;
  parts.tracked.look_again();
  if (!parts.is_touched && !parts.has_open_files) {
    parts.skipped.clear();
    return std::nullopt;
  }
  parts.end_set();
  Sealed sealed = std::exchange(parts.sealed, {});
  sealed.number = std::exchange(parts.group, parts.writer.number());
  sealed.causes = parts.causes;
  parts.is_touched = false;
  parts.has_open_files = !parts.carried.empty();
  parts.carry_over();
  if (sealed.paths == 0) return std::nullopt;
  return sealed;
}

}  // namespace bulkhead::changes

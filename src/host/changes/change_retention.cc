#include "host/changes/change_retention.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <tuple>
#include <vector>

#include "host/changes/change_origin.h"
#include "host/changes/stored_sets.h"
#include "lib/base/files.h"
#include "lib/base/paths.h"
#include "lib/changes/store_usage.h"
#include "lib/store/stored.h"

namespace bulkhead::changes {
namespace {

constexpr uint64_t kTidyMinute = 60'000'000'000;
constexpr uint64_t kTidyHour = 60 * kTidyMinute;
constexpr uint64_t kTidyDay = 24 * kTidyHour;
constexpr uint64_t kSpaceOfARecording = 3 * kStoreBlock;

struct Surveyed {
  std::string folder;
  std::vector<SetFiles> sets;  // Their times never go back.
  bool is_in_use = false;
  size_t going = 0;  // How many of the first sets.
};

// The time by which ages are judged. A clock that has jumped ahead is believed once it has stayed there for a
// day.
uint64_t believed_time(const std::string& store, uint64_t now) {
  uint64_t believed = 0;
  std::ignore = store::update({.path = join_path(store, "tidied.json")}, [&](JsonObject& times) -> Result<> {
    believed = integer_member(times, "believed");
    uint64_t doubted = integer_member(times, "doubted");
    if (doubted != 0 && doubted + kTidyDay <= now) believed = doubted;
    if (believed == 0 || now <= believed + kTidyDay + kTidyHour) believed = now;
    if (believed == now || doubted <= believed || doubted > now) doubted = believed == now ? 0 : now;
    times["believed"] = static_cast<int64_t>(believed);
    times["doubted"] = static_cast<int64_t>(doubted);
    return {};
  });
  return believed;
}

Surveyed survey_recording(const std::string& folder) {
  Surveyed recording{.folder = folder, .is_in_use = is_recording_in_use(folder)};
  recording.sets = list_sets(folder);
  uint64_t latest = 0;
  for (SetFiles& set : recording.sets) set.written = latest = std::max(latest, set.written);
  return recording;
}

// Half of a change could be undone without anyone noticing that the rest is missing.
void spare_split_change(Surveyed& recording) {
  if (recording.going == 0 || recording.going == recording.sets.size()) return;
  const auto file = read_origin(recording.folder);
  if (!file) return;
  const auto key_of = [&](size_t index) {
    const auto log = read_log(recording.folder, recording.sets[index].number);
    return log ? change_key("-", file->origin, log->begun.group, log->begun.causes) : "";
  };
  const std::string staying = key_of(recording.going);
  while (recording.going > 0 && !staying.empty() && key_of(recording.going - 1) == staying) --recording.going;
}

// Returns the space that is left.
uint64_t remove_going(const Surveyed& recording, uint64_t now) {
  if (recording.going == recording.sets.size() && !recording.is_in_use) {
    // One that has just been made is not locked yet.
    const auto state = state_at(AT_FDCWD, recording.folder.c_str());
    const bool is_new = recording.sets.empty() && state && state->stamp.modified + kTidyHour > now;
    if (!is_new && remove_tree(recording.folder)) return 0;
  }
  uint64_t left = recording.sets.empty() ? 0 : kSpaceOfARecording;
  for (size_t index = 0; index < recording.sets.size(); ++index) {
    const SetFiles& set = recording.sets[index];
    if (index >= recording.going) {
      left += set.space;
      continue;
    }
    // The log goes first, so that a crash leaves no change without its content.
    std::ignore = remove_tree(join_path(sets_folder(recording.folder), log_name(set.number)));
    for (const std::string& name : set.names)
      std::ignore = remove_tree(join_path(sets_folder(recording.folder), name));
  }
  return left;
}

}  // namespace

std::string store_lock_path(const std::string& store) { return join_path(store, "lock"); }

bool is_tidying_due(const std::string& store, int usage, const policy::UndoSettings& settings, uint64_t now) {
  // The lock's mtime is that of the last tidying.
  const auto lock = state_at(AT_FDCWD, store_lock_path(store).c_str());
  const uint64_t last = lock ? lock->stamp.modified : 0;
  if (now < last || now - last >= kTidyHour) return true;
  return now - last >= kTidyMinute && read_usage(usage) > settings.max_size / 2;
}

void tidy_store(const std::string& store, int usage, const policy::UndoSettings& settings, uint64_t now) {
  const auto lock = open_file(store_lock_path(store), O_RDWR | O_CREAT);
  if (!lock || ::flock(lock->get(), LOCK_EX | LOCK_NB) != 0) return;
  ::futimens(lock->get(), nullptr);
  const uint64_t believed = believed_time(store, now);
  const uint64_t counted = read_usage(usage);

  std::vector<Surveyed> recordings;
  std::vector<std::tuple<uint64_t, size_t, size_t>> oldest_first;  // Time, recording, set.
  uint64_t total = 0;
  for (const std::string& folder : list_recordings(store)) {
    const Surveyed& recording = recordings.emplace_back(survey_recording(folder));
    for (size_t index = 0; index < recording.sets.size(); ++index) {
      total += recording.sets[index].space + (index == 0 ? kSpaceOfARecording : 0);
      const bool may_grow = recording.is_in_use && index + 1 == recording.sets.size();
      if (!may_grow) oldest_first.emplace_back(recording.sets[index].written, recordings.size() - 1, index);
    }
  }
  std::ranges::sort(oldest_first);
  for (const auto& [written, which, index] : oldest_first) {
    Surveyed& recording = recordings[which];
    const bool is_expired = written < believed && (believed - written) / kTidyDay >= settings.keep_days;
    // A date far ahead comes from a clock that was wrong, and would otherwise hold its room for good.
    const bool is_recent = written + kTidyDay > now && written < now + kTidyDay;
    if (index != recording.going || (!is_expired && (is_recent || total <= settings.max_size / 2))) continue;
    total -= recording.sets[recording.going++].space;
  }

  uint64_t left = 0;
  for (Surveyed& recording : recordings) {
    spare_split_change(recording);
    left += remove_going(recording, now);
  }
  add_usage(usage, static_cast<int64_t>(left) - static_cast<int64_t>(counted));
}

}  // namespace bulkhead::changes

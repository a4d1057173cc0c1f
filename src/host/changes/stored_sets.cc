#include "host/changes/stored_sets.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <map>

#include "lib/base/files.h"
#include "lib/base/paths.h"
#include "lib/changes/store_usage.h"

namespace bulkhead::changes {
namespace {

struct StoredFile {
  Fd fd;
  uint64_t size = 0;
};

Result<StoredFile> open_stored(const std::string& recording, const std::string& name) {
  const std::string path = join_path(sets_folder(recording), name);
  Fd fd = TRY(open_file(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY));
  const auto state = state_at(fd.get(), "");
  if (!state || !state->is(State::Kind::file)) return fail("{} is not a regular file", path);
  return StoredFile{std::move(fd), state->stamp.size};
}

}  // namespace

std::string store_folder(const Folders& folders) { return join_path(folders.state, "changes"); }
std::string sets_folder(const std::string& recording) { return join_path(recording, "sets"); }

Strings list_recordings(const std::string& store) {
  Strings recordings;
  for (const std::string& name : list_folder(store).value_or(Strings())) {
    if (name.find_first_not_of("0123456789abcdef") == std::string::npos)
      recordings.push_back(join_path(store, name));
  }
  return recordings;
}

bool is_recording_in_use(const std::string& recording) {
  const auto folder = open_file(sets_folder(recording), O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
  return folder && ::flock(folder->get(), LOCK_SH | LOCK_NB) != 0;
}

std::vector<SetFiles> list_sets(const std::string& recording) {
  const std::string path = sets_folder(recording);
  const auto folder = open_file(path, O_PATH | O_DIRECTORY | O_NOFOLLOW);
  if (!folder) return {};
  std::map<uint64_t, SetFiles> by_number;
  for (const std::string& name : list_folder(path).value_or(Strings())) {
    struct stat status{};
    if (::fstatat(folder->get(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) continue;
    const uint64_t number = std::max<int64_t>(0, parse_integer(name.substr(0, name.find('.'))).value_or(0));
    SetFiles& set = by_number[number];
    set.number = number;
    set.names.push_back(name);
    set.space += std::min<uint64_t>(status.st_size, status.st_blocks * 512) + kStoreBlock;
    const uint64_t seconds = std::clamp<int64_t>(status.st_mtim.tv_sec, 0, INT64_MAX / 1'000'000'000 - 1);
    set.written = std::max<uint64_t>(set.written, (seconds * 1'000'000'000) + status.st_mtim.tv_nsec);
    set.has_log = set.has_log || (number != 0 && name == log_name(number));
  }
  std::vector<SetFiles> sets;
  sets.reserve(by_number.size());
  for (auto& [number, set] : by_number) sets.push_back(std::move(set));
  return sets;
}

Result<SetLog> read_log(const std::string& recording, uint64_t set) {
  const StoredFile file = TRY(open_stored(recording, log_name(set)));
  std::string bytes(std::min(file.size, kLargestLog), '\0');
  auto log = read_at(file.fd.get(), 0, bytes) ? decode_log(bytes) : fail_errno("read it");
  if (log) return log;
  return fail("{} is left out: {}", join_path(sets_folder(recording), log_name(set)), log.error().message);
}

Result<Fd> open_content(const std::string& recording, uint64_t set, const Kept& kept) {
  if (kept.size == 0) return Fd();
  StoredFile file = TRY(open_stored(recording, content_name(set, kept.large)));
  if (file.size < kept.offset + kept.size)
    return fail("its content in {} is incomplete", sets_folder(recording));
  return std::move(file.fd);
}

}  // namespace bulkhead::changes

#include "host/journal/export_queue.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <tuple>

#include "lib/base/files.h"
#include "lib/base/hash.h"
#include "lib/base/paths.h"
#include "lib/json/json.h"
#include "model/journal/chain.h"

namespace bulkhead::journal {
namespace {

constexpr int64_t kStatusVersion = 1;
constexpr size_t kLongestLine = 256 << 10;  // Above any that Writer writes.

// The launch writes `last`, and the spooler `cursor`.
struct QueueEntry {
  static constexpr std::string_view kMagic = "bulkhead sent 1\n";

  std::array<char, kMagic.size()> magic{};
  uint64_t last = 0;
  Cursor cursor;
};

template <typename T>
std::string_view bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

std::string queues_folder(const Folders& folders) { return join_path(folders.state, "journal-export"); }

uint64_t last_in_head(int file) {
  Head head;
  return ::pread(file, &head, sizeof head, 0) == sizeof head ? current_position(head).sequence : 0;
}

Result<std::string> read_from(const Segment& segment, uint64_t offset) {
  if (offset >= segment.size) return std::string();
  const auto file = open_file(segment.path, O_RDONLY);
  if (!file) return file.error().code == ENOENT ? Result<std::string>() : Failure(file.error());
  std::string text(std::min<uint64_t>(segment.size - offset, kLongestLine), '\0');
  const ssize_t size = ::pread(file->get(), text.data(), text.size(), static_cast<off_t>(offset));
  if (size < 0) return fail_errno("read {}", segment.path);
  text.resize(static_cast<size_t>(size));
  return text;
}

}  // namespace

uint64_t QueuedLaunch::waiting_bytes() const {
  uint64_t bytes = 0;
  for (const Segment& segment : segments)
    bytes += segment.size - (segment.first == cursor.segment ? std::min(cursor.offset, segment.size) : 0);
  return bytes;
}

ExportQueue::ExportQueue(const Folders& folders, std::string_view endpoint)
    : ExportQueue(Layout(folders),
                  join_path(queues_folder(folders), to_hex(sha256(endpoint)).substr(0, 16))) {}

std::vector<ExportQueue> ExportQueue::all(const Folders& folders) {
  std::vector<ExportQueue> queues;
  for (const std::string& name : list_folder(queues_folder(folders)).value_or(Strings()))
    queues.push_back(ExportQueue(Layout(folders), join_path(queues_folder(folders), name)));
  return queues;
}

std::string ExportQueue::lock() const { return join_path(folder_, "lock"); }
std::string ExportQueue::bell() const { return join_path(folder_, "bell"); }
std::string ExportQueue::entry(std::string_view launch) const {
  return fmt::format("{}/launches/{}", folder_, launch);
}

Result<> ExportQueue::set_up() const {
  if (path_exists(bell())) return {};
  TRY(make_folders(entry("")));
  if (::mkfifo(bell().c_str(), 0600) != 0 && errno != EEXIST) return fail_errno("create {}", bell());
  return {};
}

Result<> ExportQueue::enlist(std::string_view launch, const Cursor& cursor) const {
  TRY(set_up());
  const auto file = open_file(entry(launch), O_WRONLY | O_CREAT | O_EXCL);
  if (!file) return file.error().code == EEXIST ? Result<>() : Failure(file.error());
  QueueEntry stored{.last = cursor.passed, .cursor = cursor};
  QueueEntry::kMagic.copy(stored.magic.data(), stored.magic.size());
  return write_at(file->get(), bytes_of(stored), 0, "the journal's queue for export");
}

void ExportQueue::note_last(std::string_view launch, uint64_t sequence) const {
  if (const auto file = open_file(entry(launch), O_WRONLY))
    std::ignore = write_at(file->get(), bytes_of(sequence), offsetof(QueueEntry, last), "");
}

Result<> ExportQueue::move_cursor(std::string_view launch, const Cursor& cursor) const {
  const Fd file = TRY(open_file(entry(launch), O_WRONLY));
  return write_at(file.get(), bytes_of(cursor), offsetof(QueueEntry, cursor),
                  "the journal's queue for export");
}

std::optional<QueuedLaunch> ExportQueue::read_entry(const std::string& launch) const {
  QueuedLaunch queued{.id = launch};
  if (const auto head = open_file(layout_.head(launch), O_RDONLY)) {
    queued.is_running = ::flock(head->get(), LOCK_SH | LOCK_NB) != 0;
    queued.last = last_in_head(head->get());
  }
  const auto file = open_file(entry(launch), O_RDONLY);
  if (!file) return std::nullopt;
  QueueEntry stored;
  // A launch may be writing it now. If a crash left it empty, the launch is sent from its start.
  if (::pread(file->get(), &stored, sizeof stored, 0) != sizeof stored)
    return queued.is_running ? std::nullopt : std::optional(queued);
  if (stored.magic.front() != 0 && as_text(stored.magic) != QueueEntry::kMagic)
    return std::nullopt;  // A newer format.
  queued.cursor = stored.cursor;
  queued.last = std::max(queued.last, stored.last);
  return queued;
}

// The heads are read before the files are measured, so a record that a head counts and no file holds is gone.
Result<std::vector<QueuedLaunch>> ExportQueue::survey() const {
  std::vector<QueuedLaunch> launches;
  const Strings ids = TRY(list_folder(entry("")));
  for (const std::string& id : ids) {
    if (auto queued = read_entry(id)) launches.push_back(*std::move(queued));
  }
  if (std::ranges::none_of(launches, &QueuedLaunch::waiting)) return launches;
  const auto names = list_folder(layout_.records);
  if (!names)
    return names.error().code == ENOENT ? Result<std::vector<QueuedLaunch>>(launches)
                                        : Failure(names.error());
  for (QueuedLaunch& launch : launches) {
    if (launch.waiting() == 0) continue;
    const std::string start = launch.id + '.';
    for (auto name = std::ranges::lower_bound(*names, start);
         name != names->end() && name->starts_with(start); ++name) {
      if (auto segment = layout_.find_segment(*name); segment && segment->first >= launch.cursor.segment)
        launch.segments.push_back(*std::move(segment));
    }
  }
  return launches;
}

// A hook may go on with a launch at any time. It takes this lock first, and then enlists the launch again.
bool ExportQueue::strike_off(const QueuedLaunch& launch) const {
  const auto head = open_file(layout_.head(launch.id), O_RDONLY);
  if (head && (::flock(head->get(), LOCK_SH | LOCK_NB) != 0 || last_in_head(head->get()) > launch.last))
    return false;
  return ::unlink(entry(launch.id).c_str()) == 0;
}

Result<ExportStatus> ExportQueue::read_status() const {
  const std::string path = join_path(folder_, "status.json");
  const auto text = TRY(read_file_if_present(path, 1 << 20));
  const Json stored = parse_json(text.value_or("")).value_or(Json());
  if (integer_member(stored, "version") > kStatusVersion)
    return fail("{} was written by a newer bulkhead. Upgrade this one", path);
  const auto count = [&](std::string_view key) { return static_cast<uint64_t>(integer_member(stored, key)); };
  return ExportStatus{visible(string_member(stored, "endpoint")),
                      integer_member(stored, "since"),
                      {count("lost_records"), count("lost_spans"), count("lost_points")},
                      visible(string_member(stored, "last_loss")),
                      visible(string_member(stored, "trouble")),
                      integer_member(stored, "delivered"),
                      integer_member(stored, "not_before"),
                      integer_member(stored, "flushed")};
}

Result<> ExportQueue::write_status(const ExportStatus& status) const {
  return replace_file(join_path(folder_, "status.json"),
                      to_pretty_json(JsonObject{{"version", kStatusVersion},
                                                {"endpoint", status.endpoint},
                                                {"since", status.since},
                                                {"lost_records", status.lost.records},
                                                {"lost_spans", status.lost.spans},
                                                {"lost_points", status.lost.points},
                                                {"last_loss", status.last_loss},
                                                {"trouble", status.trouble},
                                                {"delivered", status.delivered},
                                                {"not_before", status.not_before},
                                                {"flushed", status.flushed}}));
}

// Lines are only counted here, never parsed. One that the head does not cover yet may still be overwritten.
Result<TakenLines> take_lines(QueuedLaunch& launch, size_t bytes) {
  TakenLines taken;
  Cursor& cursor = launch.cursor;
  while (launch.waiting() > 0 && !launch.segments.empty()) {
    const Segment& segment = launch.segments.front();
    if (segment.first != cursor.segment) {
      taken.missing += segment.first - std::min(segment.first, cursor.passed + 1);
      cursor = {segment.first, 0, segment.first - 1};
    }
    taken.text = TRY(read_from(segment, cursor.offset));
    size_t end = 0;
    while (taken.count < launch.waiting() && (end == 0 || end < bytes)) {
      const size_t line_end = taken.text.find('\n', end);
      if (line_end == std::string::npos) break;
      end = line_end + 1;
      ++taken.count;
    }
    const bool is_overlong = end == 0 && taken.text.size() == kLongestLine;
    taken.text.resize(end);
    cursor.offset += is_overlong ? kLongestLine : end;
    cursor.passed += taken.count;
    if (end > 0) return taken;
    if (!is_overlong) launch.segments.erase(launch.segments.begin());
  }
  if (!launch.is_running) {
    taken.missing += launch.waiting();
    cursor.passed += launch.waiting();
  }
  return taken;
}

}  // namespace bulkhead::journal

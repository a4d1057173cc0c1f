#include "tools/log/journal_reader.h"

#include <fcntl.h>
#include <sys/inotify.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <functional>
#include <optional>
#include <set>

#include "host/journal/journal_paths.h"
#include "lib/base/files.h"
#include "lib/base/paths.h"

namespace bulkhead::journal {
namespace {

// A file's time comes from a coarser clock than a record's.
constexpr int64_t kClockSlack = 2000;
constexpr size_t kFilesToARequest = 64;

// Retention may have removed a file since it was listed.
bool is_gone(const Result<Fd>& file) { return !file && file.error().code == ENOENT; }

// Those that could hold a match, newest first.
Result<std::vector<Segment>> candidate_segments(const Folders& folders, const Filter& filter) {
  auto segments = TRY(Layout(folders).segments());
  std::erase_if(segments, [&](const Segment& segment) {
    return segment.changed + kClockSlack < filter.since ||
           (!filter.launch.empty() && filter.launch != segment.launch);
  });
  std::ranges::sort(segments, std::greater(), [](const Segment& s) { return std::pair(s.changed, s.first); });
  return segments;
}

// The names of the files that changed; nothing if the kernel lost count.
std::optional<std::set<std::string>> changed_files(int changes) {
  std::set<std::string> names;
  bool overflowed = false;
  alignas(inotify_event) std::array<char, 16384> buffer{};
  for (ssize_t size = 0; (size = ::read(changes, buffer.data(), buffer.size())) > 0;) {
    for (const char* at = buffer.data(); at < buffer.data() + size;) {
      const auto* event = reinterpret_cast<const inotify_event*>(at);
      if (event->len > 0) names.emplace(event->name);
      overflowed |= (event->mask & IN_Q_OVERFLOW) != 0;
      at += sizeof(inotify_event) + event->len;
    }
  }
  return overflowed ? std::nullopt : std::optional(std::move(names));
}

}  // namespace

Result<Page> read_page(const Folders& folders, const Filter& filter, size_t limit, std::string_view before) {
  const auto segments = TRY(candidate_segments(folders, filter));
  if (segments.empty()) return Page{};
  const size_t wanted = std::max(limit, limit + 1);  // One more shows whether the page is the last.
  ParserLink parser = TRY(ParserLink::start(filter, wanted, before));
  for (auto next = segments.begin(); next != segments.end();) {
    messages::SearchSegments request;
    for (; next != segments.end() && request.segments.size() < kFilesToARequest; ++next) {
      auto file = open_file(next->path, O_RDONLY);
      if (is_gone(file)) continue;
      auto& lent =
          request.segments.emplace_back(messages::LentSegment{.latest = next->changed + kClockSlack});
      if (file) {
        lent.file = *std::move(file);
      } else {
        lent.error = file.error();
      }
    }
    if (!TRY(parser.ask(std::move(request)))) break;
  }
  Page page{.records = TRY(parser.take_records(wanted))};
  std::ranges::reverse(page.records);
  page.more = page.records.size() > limit;
  if (page.more) page.records.pop_back();
  return page;
}

Result<Follower> Follower::start(const Folders& folders, const Filter& filter) {
  const Layout layout(folders);
  TRY(make_folders(layout.records));
  Follower follower(layout.records, TRY(ParserLink::start(filter, SIZE_MAX, "")));
  follower.changes_ = Fd(::inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
  if (!follower.changes_ ||
      ::inotify_add_watch(follower.fd(), layout.records.c_str(), IN_MODIFY | IN_DELETE) < 0) {
    return fail_errno("watch {}", layout.records);
  }
  const auto segments = TRY(layout.segments());
  for (const auto& segment : segments) follower.offsets_[std::string(file_name(segment.path))] = segment.size;
  return follower;
}

Result<std::vector<Record>> Follower::take() {
  auto names = changed_files(fd());
  if (!names) {
    const Strings all = TRY(list_folder(folder_));
    names.emplace(all.begin(), all.end());
  }
  size_t bytes_read = 0;
  for (const auto& name : *names) {
    const std::string path = join_path(folder_, name);
    if (!name.ends_with(".jsonl")) continue;
    auto file = open_file(path, O_RDONLY);
    if (is_gone(file)) {
      offsets_.erase(name);
      continue;
    }
    if (!file) return Failure(file.error());
    if (::lseek(file->get(), static_cast<off_t>(offsets_[name]), SEEK_SET) < 0)
      return fail_errno("read {}", path);
    const uint64_t size = TRY(parser_.ask(messages::ReadAppended{*std::move(file)}));
    if (size > kFileLimit) return ipc::malformed_message();
    offsets_[name] += size;
    bytes_read += size;
  }
  return parser_.take_records(bytes_read);
}

}  // namespace bulkhead::journal

#include "tools/log/journal_reader.h"

#include <fcntl.h>
#include <sys/inotify.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <optional>
#include <set>
#include <tuple>

#include "host/journal/journal_paths.h"
#include "lib/base/files.h"
#include "lib/base/paths.h"
#include "model/journal/chain.h"

namespace bulkhead::journal {
namespace {

// A file's time comes from a coarser clock than a record's.
constexpr int64_t kClockSlack = 2000;

std::string make_cursor(std::string_view time, std::string_view launch, uint64_t sequence) {
  return fmt::format("{}/{}/{:012}", time, launch, sequence);
}

std::optional<Record> parse_record(std::string_view line) {
  const auto json = parse_json(line);
  if (!json || integer_member(*json, "version") != kFormatVersion) return std::nullopt;
  const auto text = [&](std::string_view key) { return visible(string_member(*json, key)); };
  Record record{.time = text("time"),
                .launch = text("launch"),
                .sequence = static_cast<uint64_t>(integer_member(*json, "sequence")),
                .server = text("server"),
                .call = static_cast<uint64_t>(integer_member(*json, "call")),
                .tool = text("tool"),
                .event = event_from_json(*json),
                .origin = {text("user"), text("trace"), integer_member(*json, "hops")}};
  for (const auto& argument : object_member(*json, "arguments")) {
    if (const auto* shape = argument.value().if_string())
      record.arguments[visible(argument.key())] = visible(*shape);
  }
  return record;
}

// A Filter, and a quick test of a line's bytes that spares parsing most of those that cannot match.
class Matcher {
 public:
  explicit Matcher(const Filter& filter)
      : filter_(filter),
        text_(ascii_lower(filter.text)),
        since_(filter.since != 0 ? format_time(filter.since) : ""),
        until_(filter.until != 0 ? format_time(filter.until) : "~") {
    require_member("server", {filter.server});
    require_member("tool", {filter.tool});
    require_member("user", {filter.user});
    require_member("kind", filter.kinds);
    require_member("verdict", filter.verdicts);
    if (filter.call != 0) members_.push_back({fmt::format(R"("call":{},)", filter.call)});
  }

  std::optional<Record> match(std::string_view line) const {
    const std::string_view time = time_of_line(line);
    if (time.empty() || time < since_ || time >= until_ || !might_match(line)) return std::nullopt;
    auto record = parse_record(line);
    return record && matches(*record) ? record : std::nullopt;
  }

 private:
  static bool is_written_plainly(std::string_view text) {
    return text.find_first_of("\"\\") == std::string::npos;
  }

  void require_member(std::string_view key, const Strings& values) {
    Strings spellings;
    for (const auto& value : values) {
      if (value.empty() || !is_written_plainly(value)) return;
      spellings.push_back(fmt::format(R"("{}":"{}")", key, value));
    }
    if (!spellings.empty()) members_.push_back(std::move(spellings));
  }

  bool might_match(std::string_view line) const {
    const auto is_in_line = [&](const std::string& text) {
      return ::memmem(line.data(), line.size(), text.data(), text.size()) != nullptr;
    };
    for (const auto& spellings : members_) {
      if (std::ranges::none_of(spellings, is_in_line)) return false;
    }
    return text_.empty() || !is_written_plainly(text_) || ascii_lower(line).contains(text_);
  }

  bool matches(const Record& record) const {
    const auto is = [](const std::string& wanted, const std::string& got) {
      return wanted.empty() || wanted == got;
    };
    const auto among = [](const Strings& wanted, const std::string& got) {
      return wanted.empty() || std::ranges::find(wanted, got) != wanted.end();
    };
    return is(filter_.server, record.server) && is(filter_.launch, record.launch) &&
           is(filter_.tool, record.tool) && is(filter_.user, record.origin.user) &&
           (filter_.call == 0 || filter_.call == record.call) && among(filter_.kinds, record.event.kind) &&
           among(filter_.verdicts, record.event.verdict) && (text_.empty() || has_text(record));
  }

  bool has_text(const Record& record) const {
    const EventText& event = record.event;
    Strings values{record.server, record.tool,        event.kind,         event.verdict,
                   event.subject, event.rule,         event.reason,       event.fix,
                   record.launch, record.origin.user, record.origin.trace};
    for (const auto& argument : record.arguments) values.push_back(argument.first);
    return ascii_lower(join(values, "\n")).contains(text_);
  }

  const Filter& filter_;
  std::string text_;
  std::string since_;
  std::string until_;
  std::vector<Strings> members_;
};

// The lines that are whole, without their ends.
std::vector<std::string_view> whole_lines(std::string_view bytes) {
  const size_t end = bytes.rfind('\n');
  return end == std::string_view::npos ? std::vector<std::string_view>() : split(bytes.substr(0, end), '\n');
}

// Empty if retention has taken the file meanwhile.
Result<std::string> read_from(const std::string& path, uint64_t offset) {
  const auto file = open_file(path, O_RDONLY);
  if (!file && file.error().code == ENOENT) return std::string();
  if (!file) return Failure(file.error());
  if (::lseek(file->get(), static_cast<off_t>(offset), SEEK_SET) < 0) return fail_errno("read {}", path);
  return read_all(file->get(), kFileLimit);
}

// Keeps the newest records that it is shown.
class Newest {
 public:
  Newest(size_t count, std::string_view before) : count_(count), before_(before) {}

  bool has_no_use_for(std::string_view cursor) const {
    return records_.size() >= count_ && cursor < records_.begin()->first;
  }

  Result<> read(const Segment& segment, const Matcher& matcher) {
    const std::string bytes = TRY(read_from(segment.path, 0));
    const auto lines = whole_lines(bytes);
    for (auto line = lines.rbegin(); line != lines.rend(); ++line) {
      const std::string_view time = time_of_line(*line);
      if (!before_.empty() && time > before_.substr(0, kTimeSize)) continue;
      auto record = matcher.match(*line);
      if (!record) continue;
      std::string cursor = record->cursor();
      if (has_no_use_for(cursor)) break;
      if (!before_.empty() && cursor >= before_) continue;
      records_.emplace(std::move(cursor), std::move(*record));
      if (records_.size() > count_) records_.erase(records_.begin());
    }
    return {};
  }

  std::vector<Record> take() {
    std::vector<Record> records;
    for (auto at = records_.rbegin(); at != records_.rend(); ++at) records.push_back(std::move(at->second));
    return records;
  }

 private:
  size_t count_;
  std::string_view before_;
  std::multimap<std::string, Record> records_;
};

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

std::string Record::cursor() const { return make_cursor(time, launch, sequence); }

Json record_to_json(const Record& record) {
  JsonObject arguments;
  for (const auto& [name, shape] : record.arguments) arguments[name] = shape;
  const EventText& event = record.event;
  return JsonObject{{"version", kFormatVersion},  {"time", record.time},
                    {"launch", record.launch},    {"sequence", record.sequence},
                    {"server", record.server},    {"call", record.call},
                    {"tool", record.tool},        {"kind", event.kind},
                    {"verdict", event.verdict},   {"subject", event.subject},
                    {"rule", event.rule},         {"reason", event.reason},
                    {"fix", event.fix},           {"arguments", std::move(arguments)},
                    {"user", record.origin.user}, {"trace", record.origin.trace},
                    {"hops", record.origin.hops}};
}

Result<Page> read_page(const Folders& folders, const Filter& filter, size_t limit, std::string_view before) {
  auto segments = TRY(Layout(folders).segments());
  std::ranges::sort(segments, std::greater(), [](const Segment& s) { return std::pair(s.changed, s.first); });
  const Matcher matcher(filter);
  Newest newest(std::max(limit, limit + 1), before);
  for (const auto& segment : segments) {
    const int64_t latest = segment.changed + kClockSlack;
    if (latest < filter.since || newest.has_no_use_for(format_time(latest))) break;
    if (filter.launch.empty() || filter.launch == segment.launch) TRY(newest.read(segment, matcher));
  }
  Page page{.records = newest.take()};
  page.more = page.records.size() > limit;
  if (page.more) page.records.pop_back();
  return page;
}

Result<Follower> Follower::start(const Folders& folders, Filter filter) {
  const Layout layout(folders);
  TRY(make_folders(layout.records));
  Follower follower;
  follower.folder_ = layout.records;
  follower.filter_ = std::move(filter);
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
  const Matcher matcher(filter_);
  std::vector<Record> records;
  for (const auto& name : *names) {
    const std::string path = join_path(folder_, name);
    if (!name.ends_with(".jsonl") || !path_exists(path)) {
      offsets_.erase(name);
      continue;
    }
    const std::string bytes = TRY(read_from(path, offsets_[name]));
    for (const std::string_view line : whole_lines(bytes)) {
      offsets_[name] += line.size() + 1;
      if (auto record = matcher.match(line)) records.push_back(std::move(*record));
    }
  }
  std::ranges::sort(records, {}, [](const Record& r) { return std::tie(r.time, r.launch, r.sequence); });
  return records;
}

}  // namespace bulkhead::journal

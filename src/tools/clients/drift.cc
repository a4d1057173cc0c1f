#include "tools/clients/drift.h"

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <utility>

#include "lib/sandbox/spawn_confined.h"
#include "model/messages/drift_messages.h"

namespace bulkhead::clients {
namespace {

using Change = messages::DriftedEntry::Change;

constexpr std::string_view kMissingStamp = "-;";
// The monitor waits for the answer.
constexpr sandbox::JobLimits kDriftLimits{.time = std::chrono::seconds(20), .answer = size_t{16} << 20};

// Changes whenever the file does.
std::string stamp_of(const std::string& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) return std::string(kMissingStamp);
  return fmt::format("{}:{}:{}.{};", status.st_ino, status.st_size, status.st_ctim.tv_sec,
                     status.st_ctim.tv_nsec);
}

bool is_copy(const Server& server, const std::vector<Record>& records) {
  const auto is_it = [&](const WrappedServer& wrapped) { return wrapped.is_still(server); };
  return std::ranges::any_of(records, [&](const Record& record) {
    return std::ranges::any_of(record.wrapped, is_it) || std::ranges::any_of(record.unwrapped, is_it);
  });
}

std::optional<messages::DriftedEntry> drift_of(const Server& server, Standing standing) {
  if (standing == Standing::wrapped || standing == Standing::unprotected) return std::nullopt;
  const Change change = standing == Standing::added       ? Change::added
                        : standing == Standing::unwrapped ? Change::unwrapped
                                                          : Change::swapped;
  return messages::DriftedEntry{server.name.substr(0, messages::DriftedEntry::kLongestName), change,
                                wrapping_of(server).has_value()};
}

Event event_of(const std::string& path, const messages::DriftedEntry& entry) {
  // The name is a stranger's text, and the event is shown to the model too.
  const std::string name = visible(entry.name, 40);
  Event event{.kind = EventKind::file,
              .verdict = Verdict::warn,
              .subject = visible(path),
              .rule = Rule::named(fmt::format("client.{}", spelling(entry.change))),
              .reason = fmt::format("the entry {} in {} has been {} since `bulkhead wrap`", json_quote(name),
                                    visible(path), spelling(entry.change)),
              .fix = fix::Wrap{path}};
  if (entry.change == Change::swapped && entry.runs_bulkhead) {
    event.reason += "; a new token or variable in it takes effect once it is wrapped again";
    event.fix = fix::Wrap{.file = path, .unwrap_first = true};
  }
  return event;
}

// bulkhead's records, and the unparsed bytes of each file in which they have a wrapped entry.
struct WatchedFiles {
  std::vector<Record> records;
  std::vector<std::pair<size_t, std::string>> contents;  // An index into `records`, and that file's bytes.
  std::string stamps;
};

// Each stamp is taken before its file is read, so that a change during the reading shows at the next check.
Result<WatchedFiles> load_watched_files(const Folders& folders) {
  WatchedFiles watched{.stamps = stamp_of(records_path(folders))};
  watched.records = TRY(read_records(folders));
  for (size_t index = 0; index < watched.records.size(); ++index) {
    const Record& record = watched.records[index];
    if (record.wrapped.empty() || !record.file.path.starts_with('/')) continue;
    watched.stamps += stamp_of(record.file.path);
    watched.contents.emplace_back(index, read_config(record.file).value_or(""));
  }
  return watched;
}

messages::DriftReport find_drift(const WatchedFiles& watched) {
  messages::DriftReport report{.stamps = watched.stamps};
  for (const auto& [index, bytes] : watched.contents) {
    const std::optional<Record> record = watched.records[index];
    messages::DriftedFile file{.path = record->file.path};
    for (const auto& server : parse_servers(record->file, bytes).value_or(std::vector<Server>{})) {
      if (auto entry = drift_of(server, standing_of(server, record, watched.records)))
        file.entries.push_back(std::move(*entry));
      if (file.entries.size() == messages::DriftedFile::kMostEntries) break;
    }
    report.files.push_back(std::move(file));
  }
  return report;
}

// The child loads the bytes itself, since they hold tokens that must never be in the monitor's memory. It
// parses them only once it is confined, and can open nothing.
Result<messages::DriftReport> find_drift_confined(const Folders& folders) {
  WatchedFiles watched;
  const auto load = [&]() -> Result<Strings> {
    watched = TRY(load_watched_files(folders));
    return Strings();
  };
  return sandbox::run_confined<messages::DriftReport>(
      sandbox::Role::parser, [&] { return find_drift(watched); }, {.prepare = load, .limits = kDriftLimits});
}

}  // namespace

std::string_view name_of(Standing standing) {
  constexpr std::array kNames = {"protected", "unprotected", "added", "unwrapped", "swapped"};
  return kNames.at(static_cast<size_t>(standing));
}

Standing standing_of(const Server& server, const std::optional<Record>& record,
                     const std::vector<Record>& all) {
  const WrappedServer* wrapped = record ? record->find_wrapped(server.location) : nullptr;
  if (wrapped != nullptr && wrapped->is_still(server)) {
    return Standing::wrapped;
  }
  if (!record) return wrapping_of(server) ? Standing::wrapped : Standing::unprotected;

  const auto seen = std::ranges::find(record->seen, server.location, &SeenServer::location);
  if (seen == record->seen.end()) return is_copy(server, all) ? Standing::wrapped : Standing::added;
  if (seen->fingerprint != fingerprint_of(server)) return Standing::swapped;
  if (wrapped != nullptr) return Standing::unwrapped;
  return wrapping_of(server) ? Standing::wrapped : Standing::unprotected;
}

std::optional<Event> drift_event(const ConfigFile& file, const Server& server, Standing standing) {
  const auto entry = drift_of(server, standing);
  return entry ? std::optional(event_of(file.path, *entry)) : std::nullopt;
}

std::vector<Event> DriftWatch::take_events(const Folders& folders) {
  std::string stamps = stamp_of(records_path(folders));
  if (stamps == kMissingStamp) return {};
  for (const auto& path : paths_) stamps += stamp_of(path);
  if (stamps == stamps_) return {};

  const auto report = find_drift_confined(folders);
  stamps_ = report ? report->stamps : stamps;
  if (!report) return {};

  // The paths are the child's word. They are only passed to stat, and shown.
  paths_.clear();
  std::vector<Event> found;
  std::vector<Event> news;
  for (const auto& file : report->files) {
    paths_.push_back(file.path);
    for (const auto& entry : file.entries) {
      found.push_back(event_of(file.path, entry));
      if (std::ranges::find(reported_, found.back()) == reported_.end()) news.push_back(found.back());
    }
  }
  reported_ = std::move(found);
  return news;
}

}  // namespace bulkhead::clients

#include "host/replica/local_records.h"

#include <fcntl.h>
#include <unistd.h>

#include <ctime>
#include <span>
#include <utility>

#include "lib/base/files.h"
#include "lib/base/hash.h"
#include "lib/base/paths.h"
#include "lib/json/json.h"

namespace bulkhead::serve {
namespace {

using messages::UserRecord;

constexpr std::string_view kVersionLine = R"({"version":1})";
constexpr size_t kSmallFile = 256 << 10;
constexpr int64_t kSweepSeconds = 3600;

// A line begins with its line feed, so one that a crash has cut short does not spoil the next.
std::string line_of(std::span<const UserRecord> records) {
  JsonArray changes;
  for (const auto& [key, value, expires] : records)
    changes.push_back(JsonObject{{"key", to_base64(key)}, {"value", to_base64(value)}, {"expires", expires}});
  return "\n" + to_json(changes);
}

Result<std::vector<UserRecord>> live_records(const std::string& path, std::string_view text) {
  if (!text.starts_with(kVersionLine) && !kVersionLine.starts_with(text))
    return fail("{} is damaged, or a newer bulkhead wrote it; deleting it ends one user's sessions", path);
  std::map<std::string, UserRecord> latest;
  for (const std::string_view line : split(text, '\n')) {
    const auto changes = parse_json(line);
    if (!changes || !changes->is_array()) continue;
    for (const Json& change : changes->get_array()) {
      const std::string key = from_base64(string_member(change, "key")).value_or("");
      latest[key] = {key, from_base64(string_member(change, "value")).value_or(""),
                     integer_member(change, "expires")};
    }
  }
  std::vector<UserRecord> records;
  for (auto& [key, record] : latest) {
    if (record.within_bounds() && record.expires >= std::time(nullptr)) records.push_back(std::move(record));
  }
  return records;
}

}  // namespace

LocalRecords::LocalRecords(const Folders& folders, std::string origin)
    : folder_(join_path(folders.state, "serve-records")), origin_(std::move(origin)) {}

std::string LocalRecords::path_of(const std::string& user) const {
  return join_path(folder_, to_hex(sha256(origin_ + "\n" + user)));
}

// It also rewrites a file that is mostly outdated.
Result<std::vector<UserRecord>> LocalRecords::load(const std::string& path) {
  const std::string text = TRY(read_file_if_present(path)).value_or("");
  auto records = TRY(live_records(path, text));
  const std::string shortest = std::string(kVersionLine) + line_of(records);
  rewrite_at_[path] = (3 * shortest.size()) + kSmallFile;
  if (text.size() > (2 * shortest.size()) + (kSmallFile / 2)) TRY(replace_file(path, shortest));
  return records;
}

Result<> LocalRecords::append(const messages::UserChanges& changes) {
  const std::string path = path_of(changes.user);
  const Fd file = TRY(open_file(path, O_WRONLY | O_CREAT));
  const off_t size = ::lseek(file.get(), 0, SEEK_END);
  const bool is_new = size < std::ssize(kVersionLine);
  const std::string text = std::string(is_new ? kVersionLine : "") + line_of(changes.records);
  TRY(write_at(file.get(), text, is_new ? 0 : size, path));
  if (size + text.size() > rewrite_at_[path]) TRY(load(path));
  return {};
}

void LocalRecords::remove_expired() {
  next_sweep_ = std::time(nullptr) + kSweepSeconds;
  for (const std::string& name : list_folder(folder_).value_or(Strings())) {
    const std::string path = join_path(folder_, name);
    if (rewrite_at_.contains(path)) continue;
    const auto text = read_file(path);
    const auto records = text ? live_records(path, *text) : Failure(text.error());
    if (records && records->empty()) ::unlink(path.c_str());
  }
}

Result<messages::BatchOutcome> LocalRecords::run(const messages::RecordBatch& batch) {
  TRY(make_folders(folder_));
  const Fd lock = TRY(lock_path(folder_));
  if (std::time(nullptr) >= next_sweep_) remove_expired();
  for (const messages::UserChanges& changes : batch.changes) {
    if (!changes.records.empty()) TRY(append(changes));
  }
  for (const std::string& user : batch.releases) rewrite_at_.erase(path_of(user));

  using Kind = messages::UserPlace::Kind;
  messages::BatchOutcome outcome;
  size_t bytes = 0;
  for (const std::string& user : batch.claims) {
    if (bytes > kFullOutcome) break;
    messages::UserPlace& place = outcome.places.emplace_back(user);
    if (!batch.takes_users) continue;
    auto records = load(path_of(user));
    place.kind = records ? Kind::here : Kind::unreadable;
    if (!records) place.detail = records.error().message;
    place.records = std::move(records).value_or(std::vector<UserRecord>());
    for (const UserRecord& record : place.records) bytes += record.key.size() + record.value.size();
  }
  return outcome;
}

}  // namespace bulkhead::serve

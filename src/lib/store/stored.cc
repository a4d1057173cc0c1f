#include "lib/store/stored.h"

#include <sys/stat.h>

#include <optional>
#include <thread>
#include <utility>

#include "lib/base/files.h"
#include "lib/base/paths.h"
#include "lib/store/document_link.h"

namespace bulkhead::store {
namespace {

Result<JsonObject> parse_stored(const File& file, const std::optional<std::string>& bytes) {
  if (!bytes) return JsonObject();
  // An editor may have added a byte order mark.
  auto parsed = parse_json(std::string_view(*bytes).substr(bytes->starts_with("\xef\xbb\xbf") ? 3 : 0));
  const int64_t version = parsed ? integer_member(*parsed, "version") : 0;
  if (version < 1) {
    return fail_usage(
        "{} is damaged ({}); restore it from a backup or version control, or delete it to start anew",
        file.label(), parsed ? "it has no version" : parsed.error().message);
  }
  if (version > file.version) {
    return fail_usage("{} has version {}, and this bulkhead reads {}; upgrade bulkhead", file.label(),
                      version, file.version);
  }
  return std::move(parsed->get_object());
}

// Returns the link too, since a lock lasts only as long as that.
template <typename Request>
Result<std::pair<DocumentLink, typename Request::Reply>> ask_patiently(const File& file,
                                                                       const Request& request) {
  while (true) {
    DocumentLink link = TRY(DocumentLink::open(file.shared));
    auto reply = link.ask(request);
    if (reply) return std::pair(std::move(link), *std::move(reply));
    if (reply.error().code != EAGAIN) return Failure(reply.error());
    std::this_thread::sleep_for(std::chrono::milliseconds(200));
  }
}

// Empty if nothing changes.
Result<std::optional<std::string>> changed_bytes(const File& file, JsonObject before,
                                                 const std::function<Result<>(JsonObject&)>& change) {
  before["version"] = file.version;
  JsonObject after = before;
  TRY(change(after));
  if (after == before) return std::nullopt;
  std::string bytes = file.is_shared() ? to_json(after) : to_pretty_json(after);
  if (bytes.size() > (file.is_shared() ? kLargestDocument : kFileLimit))
    return fail("{} would grow too large to be read again", file.label());
  return bytes;
}

}  // namespace

std::string File::label() const { return is_shared() ? fmt::format("the shared document {}", name) : path; }

File shareable(const Folders& folders, std::string name, File local) {
  if (folders.shared.empty()) return local;
  local.path = stamp_path(folders.shared, name);
  local.shared = folders.shared;
  local.name = std::move(name);
  return local;
}

Result<JsonObject> read(const File& file) {
  if (file.is_shared()) return parse_stored(file, TRY(ask_patiently(file, Read{file.name})).second);
  const auto bytes = TRY(read_file_if_present(file.path));
  if (!bytes && read_link(file.path))
    return fail_usage("{} is a symlink to a missing file; restore that", file.path);
  return parse_stored(file, bytes);
}

Result<> update(const File& file, const std::function<Result<>(JsonObject&)>& change) {
  if (file.is_shared()) {
    auto [link, content] = TRY(ask_patiently(file, Lock{file.name}));
    JsonObject before = TRY(parse_stored(file, content));
    auto bytes = TRY(changed_bytes(file, std::move(before), change));
    if (bytes) TRY(link.ask(Write{std::move(bytes)}));
    return {};
  }
  TRY(make_folders(parent_path(file.path)));
  const Fd lock = TRY(lock_path(parent_path(file.path)));
  const auto bytes = TRY(changed_bytes(file, TRY(read(file)), change));
  return bytes ? replace_file(file.path, *bytes, file.mode) : Result<>();
}

Result<> remove(const File& file) {
  if (!file.is_shared()) return remove_tree(file.path);
  DocumentLink link = TRY(ask_patiently(file, Lock{.name = file.name, .reads = false})).first;
  TRY(link.ask(Write{}));
  return {};
}

Result<Strings> list(const File& folder, const Selection& selection) {
  const int64_t seconds = selection.changed_within.count();
  if (folder.is_shared()) {
    const List request{fmt::format("{}/{}", folder.name, selection.starting_with), seconds};
    Strings names = TRY(ask_patiently(folder, request)).second;
    for (std::string& name : names) name.erase(0, folder.name.size() + 1);
    return names;
  }
  constexpr std::string_view kEnding = ".json";
  Strings names;
  if (!path_exists(folder.path)) return names;
  const Strings files = TRY(list_folder(folder.path));
  for (const std::string& name : files) {
    struct stat status{};
    if (!name.ends_with(kEnding) || !name.starts_with(selection.starting_with)) continue;
    if (seconds == 0 || (::stat(join_path(folder.path, name).c_str(), &status) == 0 &&
                         status.st_mtime >= (unix_milliseconds() / 1000) - seconds))
      names.push_back(name.substr(0, name.size() - kEnding.size()));
  }
  return names;
}

JsonObject& object_at(JsonObject& parent, std::string_view key) {
  Json& value = parent[key];
  return value.is_object() ? value.get_object() : value.emplace_object();
}

}  // namespace bulkhead::store

#include "lib/store/stored.h"

#include "lib/base/files.h"
#include "lib/base/paths.h"

namespace bulkhead::store {

Result<JsonObject> read(const File& file) {
  const auto bytes = TRY(read_file_if_present(file.path));
  if (!bytes && read_link(file.path))
    return fail_usage("{} is a symlink to a missing file; restore that", file.path);
  if (!bytes) return JsonObject();

  // An editor may have added a byte order mark.
  auto parsed = parse_json(std::string_view(*bytes).substr(bytes->starts_with("\xef\xbb\xbf") ? 3 : 0));
  const int64_t version = parsed ? integer_member(*parsed, "version") : 0;
  if (version < 1) {
    return fail_usage(
        "{} is damaged ({}); restore it from a backup or version control, or delete it to start anew",
        file.path, parsed ? "it has no version" : parsed.error().message);
  }
  if (version > file.version) {
    return fail_usage("{} has version {}, and this bulkhead reads {}; upgrade bulkhead", file.path, version,
                      file.version);
  }
  return std::move(parsed->get_object());
}

Result<> update(const File& file, const std::function<Result<>(JsonObject&)>& change) {
  TRY(make_folders(parent_path(file.path)));
  const Fd lock = TRY(lock_path(parent_path(file.path)));
  JsonObject before = TRY(read(file));
  before["version"] = file.version;
  JsonObject after = before;
  TRY(change(after));
  if (after == before) return {};
  const std::string bytes = to_pretty_json(after);
  if (bytes.size() > kFileLimit) return fail("{} would grow too large to be read again", file.path);
  return replace_file(file.path, bytes, file.mode);
}

JsonObject& object_at(JsonObject& parent, std::string_view key) {
  Json& value = parent[key];
  return value.is_object() ? value.get_object() : value.emplace_object();
}

}  // namespace bulkhead::store

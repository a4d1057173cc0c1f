#include "host/changes/change_origin.h"

#include <fcntl.h>

#include <set>

#include "lib/base/fd.h"
#include "lib/base/hash.h"
#include "lib/base/paths.h"
#include "lib/store/stored.h"

namespace bulkhead::changes {
namespace {

store::File origin_file_in(const std::string& folder) { return {.path = join_path(folder, "origin.json")}; }

// A path may hold any byte, and JSON only UTF-8. No path holds a zero.
std::string to_stored_text(const std::string& text) { return is_utf8(text) ? text : '\0' + to_hex(text); }

std::string from_stored_text(const std::string& text) {
  return text.starts_with('\0') ? from_hex(text.substr(1)).value_or("") : text;
}

template <typename File>
void each_origin_text(File& file, const auto& visit) {
  visit("server", file.origin.server);
  visit("launch", file.origin.launch);
  visit("workspace", file.origin.workspace);
  visit("user", file.origin.user);
}

template <typename File>
void each_origin_list(File& file, const auto& visit) {
  visit("roots", file.origin.roots);
  visit("protect", file.origin.protection.protect);
  visit("hide", file.origin.protection.hide);
  visit("unprotect", file.origin.protection.unprotect);
  visit("credentials", file.origin.protection.credentials);
  visit("secret_files", file.origin.protection.secret_files);
  visit("undoes", file.origin.undoes);
  visit("skipped", file.skipped);
}

}  // namespace

Result<> write_origin(const std::string& folder, const Origin& origin, const Strings& skipped) {
  const OriginFile file{.origin = origin, .skipped = skipped};
  const store::File stored = origin_file_in(folder);
  JsonObject object{{"version", stored.version}, {"command", origin.is_command}};
  each_origin_text(file,
                   [&](const char* key, const std::string& text) { object[key] = to_stored_text(text); });
  each_origin_list(file, [&](const char* key, Strings list) {
    for (std::string& text : list) text = to_stored_text(text);
    object[key] = to_json_array(list);
  });
  // Not store::update, whose wait for the disk would slow every start.
  return write_at(TRY(open_file(stored.path, O_WRONLY | O_CREAT | O_EXCL)).get(), to_json(object), 0,
                  stored.path);
}

Result<OriginFile> read_origin(const std::string& folder) {
  const Json object = TRY(store::read(origin_file_in(folder)));
  OriginFile file;
  each_origin_text(file, [&](const char* key, std::string& text) {
    text = from_stored_text(std::string(string_member(object, key)));
  });
  each_origin_list(file, [&](const char* key, Strings& list) {
    for (const std::string& text : strings_member(object, key)) list.push_back(from_stored_text(text));
  });
  file.origin.is_command = member(object, "command") == Json(true);
  file.origin.protection.roots = file.origin.roots;
  if (const Json& undone = member(object, "undone"); undone.is_object()) {
    for (const auto& [id, mark] : undone.get_object()) {
      file.undone[std::string(id)] = {std::string(string_member(mark, "by")),
                                      static_cast<uint64_t>(integer_member(mark, "through")),
                                      member(mark, "partial") == Json(true)};
    }
  }
  return file;
}

Result<> mark_undone(const std::string& folder, const std::map<std::string, UndoneMark>& marks) {
  return store::update(origin_file_in(folder), [&](JsonObject& object) -> Result<> {
    for (const auto& [id, mark] : marks)
      store::object_at(object, "undone")[id] = JsonObject{
          {"by", mark.by}, {"through", static_cast<int64_t>(mark.through)}, {"partial", mark.is_partial}};
    return {};
  });
}

std::string change_key(const std::string& recording, const Origin& origin, uint64_t group,
                       const std::vector<Cause>& causes) {
  if (origin.is_command) return recording;
  if (causes.empty()) return fmt::format("{} {}", recording, group);
  std::set<int64_t> calls;
  for (const Cause& cause : causes) calls.insert(cause.call);
  std::string key = origin.launch.empty() ? recording : origin.launch;
  for (const int64_t call : calls) key += fmt::format(" #{}", call);
  return key;
}

std::string change_id(const std::string& key) { return to_hex(sha256(key).substr(0, 4)); }

std::string path_mark_key(const std::string& id, const std::string& path) {
  return fmt::format("{} {}", id, to_hex(sha256(path).substr(0, 8)));
}

}  // namespace bulkhead::changes

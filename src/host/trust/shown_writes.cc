#include "host/trust/shown_writes.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <ranges>

#include "host/changes/change_store.h"
#include "host/plan/find_protection.h"
#include "host/plan/resolved_path.h"
#include "host/policy_file/load.h"
#include "lib/base/files.h"
#include "lib/base/hash.h"
#include "lib/base/paths.h"
#include "lib/changes/change_recorder.h"
#include "lib/store/stored.h"

namespace bulkhead::trust {
namespace {

constexpr size_t kLargestShownFile = size_t{1} << 20;
constexpr size_t kLargestShownDiff = size_t{1} << 20;
constexpr time_t kSecondsWritesAreKept = 3600;  // Longer than their question lives.

std::string writes_folder(const Caller& caller) { return caller.folders.state + "/trust/writes"; }

store::File writes_file(const Caller& caller, const std::string& name) {
  return {.path = fmt::format("{}/{}.json", writes_folder(caller), name)};
}

std::string digest_of_version(const std::optional<FileVersion>& version) {
  return version ? fmt::format("{:o}:{}", version->mode, to_hex(sha256(version->content))) : "";
}

std::string nearest_root(const Strings& roots, const std::string& path) {
  std::string nearest;
  for (const std::string& root : roots) {
    if (is_within(path, root) && root.size() > nearest.size()) nearest = root;
  }
  return nearest;
}

Result<> check_may_ask(const std::string& path, const plan::Protection& protection, const Caller& caller) {
  const std::string root = nearest_root(protection.roots, path);
  if (path.contains('\0') || fold_path(path) != path || root.empty() ||
      nearest_root(protection.read_roots, path).size() > root.size())
    return fail("{} is not in a folder that the server may change", visible(path));
  const plan::Standing::Level level = plan::standing_of(protection, path).level;
  if (level == plan::Standing::Level::hidden) return fail("{} is hidden from the server", visible(path));
  if (level == plan::Standing::Level::free) return fail("{} is not a protected file", visible(path));
  const Folders& own = caller.folders;
  for (const std::string& folder :
       {own.config, own.state, own.cache, own.runtime, parent_path(plan::follow(caller.policy_file).path),
        parent_path(caller.executable)}) {
    const std::string resolved = plan::follow(folder).path;
    if (folder.starts_with('/') && is_within(resolved, root) && is_within(path, resolved))
      return fail("{} is among bulkhead's own files", visible(path));
  }
  return {};
}

Result<std::string> guarded_name_beside(const std::string& path, const plan::Protection& protection) {
  const std::string word = "bulkhead-" + to_hex(random_bytes(6));
  for (const std::string& name : {".env." + word, word + ".code-workspace"}) {
    if (plan::standing_of(protection, join_path(parent_path(path), name)).level !=
        plan::Standing::Level::free)
      return name;
  }
  return fail("the server could tamper with the new {} before it is in place", visible(path));
}

// Nobody else gets to change a file by this way.
uint32_t mode_to_give(uint32_t asked, const std::optional<FileVersion>& before) {
  const uint32_t usual = before ? before->mode : 0644;
  return asked == 0 || asked == usual ? usual : asked & 0755;
}

void add_to_diff(std::vector<DiffLine>& diff, const std::string& name,
                 const std::optional<FileVersion>& before, const std::optional<FileVersion>& after) {
  std::string heading = fmt::format("{} {}", !after ? "delete" : before ? "change" : "create", visible(name));
  if (after && (before ? before->mode != after->mode : (after->mode & 0111) != 0))
    heading +=
        fmt::format(", with mode {:o}{}", after->mode, (after->mode & 0111) != 0 ? " (executable)" : "");
  diff.push_back({'@', std::move(heading)});
  const std::string old_text = before ? before->content : "";
  const std::string new_text = after ? after->content : "";
  std::ranges::move(diff_lines(old_text, new_text), std::back_inserter(diff));
  if (!old_text.empty() && !new_text.empty() && old_text.ends_with('\n') != new_text.ends_with('\n'))
    diff.push_back(
        {'@', new_text.ends_with('\n') ? "a final newline is added" : "the final newline is removed"});
}

// Paths and contents are any bytes, which JSON cannot hold.
Json encoded_list(const Strings& texts) {
  JsonArray encoded;
  for (const std::string& text : texts) encoded.emplace_back(to_base64(text));
  return encoded;
}

Result<std::string> decoded_text(const std::string& text) {
  auto bytes = from_base64(text);
  if (!bytes) return fail("the stored writes are damaged");
  return *std::move(bytes);
}

Result<Strings> decoded_list(const Json& stored, std::string_view key) {
  Strings texts;
  for (const std::string& text : strings_member(stored, key)) texts.push_back(TRY(decoded_text(text)));
  return texts;
}

void discard_old_writes(const Caller& caller) {
  for (const std::string& name : list_folder(writes_folder(caller)).value_or(Strings())) {
    const std::string path = join_path(writes_folder(caller), name);
    struct stat status{};
    if (::lstat(path.c_str(), &status) == 0 && ::time(nullptr) - status.st_mtime > kSecondsWritesAreKept)
      ::unlink(path.c_str());
  }
}

// An entry that is not in the policy has the grants of its command line, which cannot have changed.
Result<> check_with_policy(const Caller& caller, const ShownWrites& shown, const policy::Policy& policy) {
  if (shown.ad_hoc) return {};
  const policy::Entry entry = TRY(policy::find_entry(policy, shown.server));
  Caller at_launch = caller;
  at_launch.working_folder = shown.working_folder;
  plan::Protection protection =
      TRY(plan::find_protection(entry, at_launch, {.policy = &policy, .workspace = shown.workspace}));
  protection.roots.insert(protection.roots.end(), shown.session_roots.begin(), shown.session_roots.end());
  for (const ShownWrite& write : shown.writes) TRY(check_may_ask(write.path, protection, caller));
  return {};
}

// `recorder` may be null.
Result<> make_each_write(const std::vector<ShownWrite>& writes, changes::Recorder* recorder) {
  size_t made = 0;
  for (const ShownWrite& write : writes) {
    Strings changed{write.path};
    while (!path_exists(parent_path(changed.back()))) changed.push_back(parent_path(changed.back()));
    for (const std::string& path : changed | std::views::reverse) {
      if (recorder != nullptr) recorder->will_change(path);
    }
    const Result<> outcome =
        write.after ? write_exactly(write.path, *write.after, write.draft_name) : remove_exactly(write.path);
    if (!outcome && made == 0) return outcome;
    if (!outcome) return fail("{}; only the {} before it were written", outcome.error().message, made);
    ++made;
  }
  return {};
}

}  // namespace

Result<ShownWrites> show_writes(const std::vector<broker::HeldWrite>& held,
                                const plan::Protection& protection, const Caller& caller) {
  ShownWrites shown{.server = protection.server, .ad_hoc = protection.ad_hoc, .roots = protection.roots};
  for (const broker::HeldWrite& write : held) {
    TRY(check_may_ask(write.path, protection, caller));
    if (!write.content && is_folder(write.path) && !read_link(write.path)) continue;  // It stays, empty.
    const std::optional<FileVersion> before = TRY(read_exactly(write.path, kLargestShownFile));
    std::optional<FileVersion> after;
    if (write.content) after = FileVersion{*write.content, mode_to_give(write.mode, before)};
    if (after == before) continue;
    add_to_diff(shown.diff, abbreviate_home(write.path, protection.home), before, after);
    shown.writes.push_back({write.path, digest_of_version(before), std::move(after),
                            TRY(guarded_name_beside(write.path, protection))});
  }
  size_t size = 0;
  for (const DiffLine& line : shown.diff) size += line.text.size() + 2;
  if (size > kLargestShownDiff) return fail("it is too much to show");
  return shown;
}

Result<std::string> keep_writes(const Caller& caller, const ShownWrites& shown, const std::string& session) {
  JsonArray identity{session, shown.server};
  JsonArray writes;
  for (const ShownWrite& write : shown.writes) {
    identity.emplace_back(JsonArray{to_base64(write.path), write.before, digest_of_version(write.after)});
    JsonObject stored{{"path", to_base64(write.path)}, {"before", write.before}, {"draft", write.draft_name}};
    if (write.after) {
      stored["content"] = to_base64(write.after->content);
      stored["mode"] = int64_t{write.after->mode};
    }
    writes.emplace_back(std::move(stored));
  }
  JsonArray diff;
  for (const DiffLine& line : shown.diff) diff.emplace_back(line.sign + line.text);
  std::string name = to_hex(sha256(to_json(identity)));
  discard_old_writes(caller);
  TRY(store::update(writes_file(caller, name), [&](JsonObject& file) -> Result<> {
    file["writes"] = std::move(writes);
    file["diff"] = std::move(diff);
    file["server"] = shown.server;
    file["ad_hoc"] = shown.ad_hoc;
    file["workspace"] = to_base64(shown.workspace);
    file["working_folder"] = to_base64(shown.working_folder);
    file["roots"] = encoded_list(shown.roots);
    file["session_roots"] = encoded_list(shown.session_roots);
    file["recorded"] = shown.is_recorded;
    file["launch"] = shown.launch;
    file["call"] = shown.call.call;
    file["tool"] = visible(shown.call.tool);
    return {};
  }));
  return name;
}

Result<ShownWrites> read_writes(const Caller& caller, const std::string& name) {
  const Json file = TRY(store::read(writes_file(caller, name)));
  ShownWrites shown{.server = string_member(file, "server"),
                    .ad_hoc = bool_member(file, "ad_hoc"),
                    .is_recorded = bool_member(file, "recorded"),
                    .launch = string_member(file, "launch"),
                    .call = {integer_member(file, "call"), string_member(file, "tool")}};
  shown.workspace = TRY(decoded_text(string_member(file, "workspace")));
  shown.working_folder = TRY(decoded_text(string_member(file, "working_folder")));
  shown.roots = TRY(decoded_list(file, "roots"));
  shown.session_roots = TRY(decoded_list(file, "session_roots"));
  for (const Json& stored : array_member(file, "writes")) {
    ShownWrite write{.before = string_member(stored, "before"), .draft_name = string_member(stored, "draft")};
    write.path = TRY(decoded_text(string_member(stored, "path")));
    if (member(stored, "content").is_string()) {
      write.after = FileVersion{TRY(decoded_text(string_member(stored, "content"))),
                                static_cast<uint32_t>(integer_member(stored, "mode") & 0777)};
    }
    shown.writes.push_back(std::move(write));
  }
  for (const std::string& line : strings_member(file, "diff")) {
    if (!line.empty()) shown.diff.push_back({line.front(), line.substr(1)});
  }
  if (shown.writes.empty()) return fail("what was to be written is no longer kept");
  return shown;
}

void discard_writes(const Caller& caller, const std::string& name) {
  ::unlink(writes_file(caller, name).path.c_str());
}

Result<> make_writes(const Caller& caller, const ShownWrites& shown) {
  const policy::Policy policy = TRY(policy::load(caller));
  TRY(check_with_policy(caller, shown, policy));
  for (const ShownWrite& write : shown.writes) {
    if (digest_of_version(TRY(read_exactly(write.path, kLargestShownFile))) != write.before)
      return fail("{} has changed since it was shown", visible(write.path));
  }
  if (!shown.is_recorded) return make_each_write(shown.writes, nullptr);
  const changes::Origin origin{.server = shown.server,
                               .launch = shown.launch,
                               .workspace = shown.workspace.empty() ? shown.working_folder : shown.workspace,
                               .roots = shown.roots};
  const auto recording = TRY(changes::Recording::begin(caller.folders, policy, origin));
  Fd folder = TRY(open_file(recording->folder(), O_RDONLY | O_DIRECTORY));
  changes::Recorder recorder = TRY(
      changes::Recorder::create(std::move(folder), recording->usage(), recording->allowance(), open_exactly));
  if (shown.call.call != 0) recorder.set_causes({shown.call});
  const Result<> made = make_each_write(shown.writes, &recorder);
  if (const auto sealed = recorder.seal()) recording->take(*sealed);
  return made;
}

}  // namespace bulkhead::trust

#include "host/journal/journal_paths.h"

#include <sys/stat.h>

#include "lib/base/files.h"
#include "lib/base/paths.h"
#include "lib/base/text.h"

namespace bulkhead::journal {
namespace {

constexpr std::string_view kHeadSuffix = ".head";

Result<Strings> names_if_any(const std::string& folder) {
  auto names = list_folder(folder);
  if (!names && names.error().code == ENOENT) return Strings();
  return names;
}

}  // namespace

Layout::Layout(const Folders& folders)
    : records(join_path(folders.state, "journal")), heads(join_path(folders.state, "journal-heads")) {}

std::string Layout::key() const { return join_path(heads, "key"); }
std::string Layout::ledger() const { return join_path(heads, "ledger.json"); }

std::string Layout::head(std::string_view launch) const {
  return fmt::format("{}/{}{}", heads, launch, kHeadSuffix);
}

std::string Layout::segment(std::string_view launch, uint64_t first) const {
  return fmt::format("{}/{}.{:012}.jsonl", records, launch, first);
}

std::optional<Segment> Layout::find_segment(std::string_view file_name) const {
  const auto parts = split(file_name, '.');
  if (parts.size() != 3 || parts[0].empty() || parts[2] != "jsonl") return std::nullopt;
  Segment found{.launch = std::string(parts[0]), .path = join_path(records, file_name)};
  const auto first = parse_integer(parts[1]);
  struct stat status{};
  if (!first || ::stat(found.path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  found.first = *first;
  found.size = status.st_size;
  found.changed = (status.st_ctim.tv_sec * 1000) + (status.st_ctim.tv_nsec / 1'000'000);
  return found;
}

Result<std::vector<Segment>> Layout::segments() const {
  std::vector<Segment> found;
  const Strings names = TRY(names_if_any(records));
  for (const auto& name : names) {
    if (auto segment = find_segment(name)) found.push_back(std::move(*segment));
  }
  return found;
}

Result<Strings> Layout::launches_with_heads() const {
  Strings launches;
  const Strings names = TRY(names_if_any(heads));
  for (const auto& name : names) {
    if (name.ends_with(kHeadSuffix)) launches.push_back(name.substr(0, name.size() - kHeadSuffix.size()));
  }
  return launches;
}

std::string boot_id() {
  return std::string(trim(read_file("/proc/sys/kernel/random/boot_id", 64).value_or("")));
}

}  // namespace bulkhead::journal

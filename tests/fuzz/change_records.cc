// `changes` and `undo` read with the user's authority what a file broker wrote, and that may have been taken
// over.
#include <cstdint>

#include "lib/base/paths.h"
#include "lib/changes/change_log.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace bulkhead::changes;
  const auto log = decode_log({reinterpret_cast<const char*>(data), size});
  if (!log) return 0;
  std::string again(kLogStart);
  for (const PathRecord& record : log->paths) {
    const std::string& path = record.path;
    if (!path.starts_with('/') || path.contains('\0') || bulkhead::fold_path(path) != path) __builtin_trap();
    if (record.before.mode > 07777 || record.before.target.contains('\0')) __builtin_trap();
    append_record(again, record::Before{path, record.before});
  }
  const auto decoded = decode_log(again);
  if (!decoded || decoded->paths.size() != log->paths.size()) __builtin_trap();
  for (size_t index = 0; index < log->paths.size(); ++index) {
    if (decoded->paths[index].before != log->paths[index].before) __builtin_trap();
  }
  return 0;
}

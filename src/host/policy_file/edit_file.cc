#include "host/policy_file/edit_file.h"

#include "lib/base/files.h"
#include "lib/base/paths.h"
#include "lib/base/text_file.h"
#include "model/policy/parse_policy.h"

namespace bulkhead::policy {

Result<> edit_file(const std::string& path, const Edit& edit) {
  TRY(make_folders(parent_path(path)));
  const Fd lock = TRY(lock_path(parent_path(path)));
  const auto bytes = TRY(read_file_if_present(path));
  if (!bytes && read_link(path)) return fail_usage("{} is a symlink to a missing file; restore that", path);
  TRY(parse(bytes.value_or(""), path));
  TextFile file = TRY(decode_text(bytes.value_or("")));
  if (trim(file.text).empty()) file.text = "version = 1\n";
  file.text = TRY(edit(file.text));
  TRY(parse(file.text, path));
  const std::string edited = encode_text(file);
  return edited == bytes ? Result<>() : replace_file(path, edited);
}

}  // namespace bulkhead::policy

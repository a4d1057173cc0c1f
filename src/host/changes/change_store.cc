#include "host/changes/change_store.h"

#include <fcntl.h>
#include <unistd.h>

#include <tuple>

#include "host/changes/change_retention.h"
#include "host/changes/stored_sets.h"
#include "lib/base/files.h"
#include "lib/base/hash.h"
#include "lib/base/paths.h"
#include "lib/changes/store_usage.h"

namespace bulkhead::changes {

Result<std::unique_ptr<Recording>> Recording::begin(const Folders& folders, const policy::Policy& policy,
                                                    const Origin& origin) {
  const std::string name = to_hex(random_bytes(8));
  TRY(make_folders(sets_folder(join_path(store_folder(folders), name))));
  std::unique_ptr<Recording> recording(new Recording());
  recording->store_ = TRY(real_path(store_folder(folders)));
  recording->name_ = name;
  recording->folder_ = sets_folder(join_path(recording->store_, name));
  recording->origin_ = origin;
  recording->settings_ = policy.undo;
  recording->allowance_ = {
      .most_bytes = policy.undo.max_size, .skipped = policy.undo.skip, .roots = origin.roots};
  recording->running_ = TRY(lock_path(recording->folder_));
  recording->usage_ = TRY(open_file(join_path(recording->store_, "usage"), O_RDWR | O_CREAT));
  TRY(write_origin(parent_path(recording->folder_), origin, policy.undo.skip));

  // A start waits for tidying only if its first change might otherwise find no room.
  if (read_usage(recording->usage()) > policy.undo.max_size / 2) recording->tidy_if_due();
  return recording;
}

Recording::~Recording() {
  if (!folder_.empty() && ::rmdir(folder_.c_str()) == 0) std::ignore = remove_tree(parent_path(folder_));
  if (usage_) tidy_if_due();
}

void Recording::tidy_if_due() const {
  const uint64_t now = unix_nanoseconds();
  if (is_tidying_due(store_, usage(), settings_, now)) tidy_store(store_, usage(), settings_, now);
}

std::string Recording::take(const Sealed& sealed) {
  tidy_if_due();
  return change_id(change_key(name_, origin_, sealed.number, sealed.causes));
}

std::string_view explain(NotKept::Why why) {
  switch (why) {
    case NotKept::Why::too_large:
      return "too large for undo.max_size";
    case NotKept::Why::store_full:
      return "the store had reached undo.max_size";
    case NotKept::Why::unreadable:
      return "it could not be read";
    case NotKept::Why::skipped:
      return "undo.skip leaves out the files in it";
    case NotKept::Why::write_failed:
      break;
  }
  return "the store could not be written";
}

}  // namespace bulkhead::changes

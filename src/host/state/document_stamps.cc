#include "host/state/document_stamps.h"

#include <fcntl.h>
#include <unistd.h>

#include <tuple>

#include "lib/base/files.h"
#include "lib/base/paths.h"

namespace bulkhead::state {

void DocumentStamps::note(const std::string& name, Revision revision) {
  std::optional<Revision>& known = followed_.try_emplace(name, revision).first->second;
  if (known != revision) note_written(name, revision);
}

void DocumentStamps::note_followed(const Revisions& revisions) {
  for (const auto& [name, revision] : revisions) {
    if (followed_.contains(name)) note(name, revision);
  }
}

void DocumentStamps::note_written(const std::string& name, Revision revision) {
  followed_[name] = revision;
  touch(name);
}

Strings DocumentStamps::names() const {
  Strings all;
  for (const auto& followed : followed_) all.push_back(followed.first);
  return all;
}

// Its size changes, since two changes can fall into one tick of the file system's clock.
void DocumentStamps::touch(const std::string& name) const {
  const std::string path = store::stamp_path(shared_, name);
  std::ignore = make_folders(parent_path(path));
  const auto stamp = open_file(path, O_WRONLY | O_CREAT);
  if (!stamp || ::ftruncate(stamp->get(), ::lseek(stamp->get(), 0, SEEK_END) + 1) != 0)
    say("cannot write {}, so running servers may miss a change of {}", path, visible(name));
}

}  // namespace bulkhead::state

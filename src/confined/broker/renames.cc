#include <fcntl.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "confined/broker/broker_parts.h"
#include "confined/broker/capability_scope.h"
#include "lib/base/paths.h"

namespace bulkhead::broker {
namespace {

// A package's hidden file may move as long as it stays hidden.
Result<> check_move(Parts& parts, const std::string& from, const std::string& to, mode_t type) {
  const Judgement leaving = parts.guards.judge_path(from, type == S_IFDIR);
  const Judgement arriving = parts.guards.judge_arrival(to, type);
  // Undo takes nothing from a hidden name.
  if (arriving.is_packaged && leaving.is_free())
    parts.writer.record([&](auto& recorder) { recorder.will_change(from); });
  if (arriving.is_packaged && (leaving.is_packaged || leaving.is_free())) return {};
  if (!leaving.is_free()) return parts.reporter.refuse(FileRefusal::Act::change, from, leaving);
  if (!arriving.is_free()) return parts.reporter.refuse(FileRefusal::Act::change, to, arriving);
  return {};
}

// Everything in a folder gets a new name with it.
Result<> check_tree_move(Parts& parts, const Place& from, const Place& to) {
  TRY(check_move(parts, from.path, to.path, from.type()));
  if (from.type() != S_IFDIR) return {};
  for (Strings waiting = {""}; !waiting.empty();) {
    const std::string folder = std::move(waiting.back());
    waiting.pop_back();
    const CapabilityScope scope(sandbox::kSearching);
    for (const FolderEntry& entry :
         list_entries(TRY(parts.view.open_writable(from.path + folder, O_RDONLY | O_DIRECTORY)))) {
      const std::string below = folder + "/" + entry.name;
      TRY(check_move(parts, from.path + below, to.path + below, entry.type));
      if (entry.type == S_IFDIR && !parts.git.is_fresh_repository(from.path + below))
        waiting.push_back(below);
    }
  }
  return {};
}

bool is_granted_file(const Parts& parts, const Place& place) {
  const sandbox::PlacedMount* mount = parts.view.mount_at(place.path);
  return mount != nullptr && mount->target == place.path && !mount->is_folder;
}

Result<> copy_into(Parts& parts, int source, const Place& to) {
  if (const Judgement judgement = judge_existing(parts, to); !judgement.is_free())
    return parts.reporter.refuse(FileRefusal::Act::change, to.path, judgement);
  const Fd target = TRY(parts.view.open_writable(to.path, O_WRONLY | O_NONBLOCK));
  struct stat status{};
  TRY(answer_from(::fstat(source, &status)));
  // First, so that a full disk leaves the old content whole.
  if (::fallocate(target.get(), FALLOC_FL_KEEP_SIZE, 0, status.st_size) != 0 &&
      (errno == ENOSPC || errno == EDQUOT))
    return fail_with(errno);
  parts.writer.record([&](auto& recorder) { recorder.will_write(to.path); });
  off_t copied = 0;
  for (ssize_t count = 1; count > 0 && copied < status.st_size;) {
    count = ::sendfile(target.get(), source, &copied, status.st_size - copied);
    if (count < 0) return fail_with(errno);
  }
  TRY(answer_from(::ftruncate(target.get(), copied)));
  return {};
}

// A file that is granted by itself is a mount, which nothing can be renamed over. So a save is copied into
// it.
Result<Answer> save_in_place(Parts& parts, const FileCall& call, const Place& to,
                             const CallingThread& thread) {
  using Kind = sandbox::Mount::Kind;
  if (call.flags != 0) return fail_with(call.flags == RENAME_NOREPLACE ? EEXIST : EBUSY);
  const std::string from = TRY(resolve(call.source.path, LastLink::keep, &thread)).path;
  if (from == to.path) return Answer();
  if (const int held = parts.saves.find(from); held >= 0) {
    TRY(copy_into(parts, held, to));
    parts.saves.forget(from);
    return Answer();
  }
  const sandbox::PlacedMount* mount = parts.view.mount_at(from);
  const bool is_granted = parts.view.is_in_write_grant(from);
  const struct stat status = TRY(parts.view.status_of(from));
  if (!S_ISREG(status.st_mode) || mount == nullptr || mount->target == from ||
      (!is_granted && mount->kind != Kind::storage && mount->kind != Kind::scratch))
    return fail_with(EBUSY);
  parts.guards.look_around(from);
  TRY(check_move(parts, from, to.path, S_IFREG));
  if (const Judgement other = parts.guards.judge_other_names(status); !other.is_free())
    return parts.reporter.refuse(FileRefusal::Act::change, from, other);

  const Fd source = TRY(parts.view.open(from, O_RDONLY | O_NONBLOCK));
  TRY(copy_into(parts, source.get(), to));
  if (is_granted) parts.writer.record([&](auto& recorder) { recorder.will_change(from); });
  const int flags = O_PATH | O_DIRECTORY;
  const Fd folder = TRY(is_granted ? parts.view.open_writable(parent_path(from), flags)
                                   : parts.view.open(parent_path(from), flags));
  return answer_from(::unlinkat(folder.get(), std::string(file_name(from)).c_str(), 0));
}

// The last step of a save to a protected file. Any other file would be lost if the user said no.
Result<Answer> hold_save(Parts& parts, const Place& from, const Place& to, const HeldWrites::Reason& reason) {
  if (parts.held.has_file(from.path)) return parts.held.move(from, to, reason);
  const bool is_save = from.type() == S_IFREG && std::ranges::count(parts.lately_made, from.path) > 0 &&
                       judge_existing(parts, from).is_free();
  const Result<std::string> content =
      is_save ? parts.view.read(from.path, HeldWrite::kLargest) : fail_with(EACCES);
  if (!content) return parts.reporter.refuse(FileRefusal::Act::change, to.path, reason.judgement);
  parts.writer.record([&](auto& recorder) { recorder.will_change(from.path); });
  TRY(answer_from(::unlinkat(from.folder.get(), from.name.c_str(), 0)));
  return parts.held.put(to, reason, *content, from.status.value().st_mode);
}

}  // namespace

Result<Answer> rename_for(Parts& parts, const FileCall& call, const CallingThread& thread) {
  const Turn turn = parts.writer.take_turn(Turn::Kind::alone);
  const std::optional<Place> to = locate_entry(parts, call.name, thread);
  if (!to || call.source.error != 0) return pass_on();
  if (is_granted_file(parts, *to)) return save_in_place(parts, call, *to, thread);
  const std::optional<Place> from = locate_entry(parts, call.source, thread);
  if (!from) return pass_on();
  if ((call.flags & ~(RENAME_NOREPLACE | RENAME_EXCHANGE)) != 0) return fail_with(EINVAL);
  const bool exchanges = (call.flags & RENAME_EXCHANGE) != 0;
  if (!parts.held.seems_to_exist(*from) || (exchanges && !to->status)) return fail_with(ENOENT);
  if (call.flags == RENAME_NOREPLACE && parts.held.seems_to_exist(*to)) return fail_with(EEXIST);

  const Judgement replaced = judge_loss(parts, *to, from->type() == S_IFDIR);
  if (!replaced.is_free() && !replaced.is_packaged && !exchanges && from->type() != S_IFDIR) {
    if (TRY(parts.git.replace_config(*from, *to, replaced))) return Answer();
    if (const auto reason = parts.held.reason_to_hold(*to, replaced, thread))
      return hold_save(parts, *from, *to, *reason);
  }
  TRY(check_tree_move(parts, *from, *to));
  if (!replaced.is_free() && !replaced.is_packaged)
    return parts.reporter.refuse(FileRefusal::Act::change, to->path, replaced);
  if (exchanges) TRY(check_tree_move(parts, *to, *from));

  const int folder = TRY(to->parent());
  parts.writer.record([&](auto& recorder) {
    exchanges ? recorder.will_exchange(from->path, to->path) : recorder.will_move(from->path, to->path);
  });
  TRY(answer_from(
      ::renameat2(TRY(from->parent()), from->name.c_str(), folder, to->name.c_str(), call.flags)));
  if (from->type() == S_IFDIR || to->type() == S_IFDIR) parts.git.note_move(from->path, to->path);
  return Answer();
}

}  // namespace bulkhead::broker

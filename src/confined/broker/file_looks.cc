#include <fcntl.h>
#include <unistd.h>

#include "confined/broker/broker_parts.h"

// None of these guards a file's content. They keep honest programs from tripping over what they cannot open.
namespace bulkhead::broker {
namespace {

// Programs that load an optional .env first ask whether it is there. Git asks with lstat, and is told the
// truth.
bool seems_missing(Parts& parts, const FileCall& call) {
  const std::optional<Resolved> plain = assume_no_links(call.name.path);
  if (!plain || call.name.descriptor >= 0 || (call.flags & AT_SYMLINK_NOFOLLOW) != 0) return false;
  const Judgement judgement = parts.guards.judge_path(plain->path, false);
  if (judgement.level != Level::hidden || judgement.is_packaged || judgement.pattern.empty()) return false;
  struct stat status{};
  return ::stat(plain->path.c_str(), &status) == 0 && !S_ISDIR(status.st_mode);
}

// The kernel would answer for the read-only mount.
Result<Answer> check_writing(Parts& parts, const FileCall& call, const CallingThread& thread) {
  const LastLink last = (call.flags & AT_SYMLINK_NOFOLLOW) != 0 ? LastLink::keep : LastLink::follow;
  const std::optional<Place> place = parts.writer.locate(call.name, last, thread);
  if (!place || !place->status) return pass_on();
  const Judgement judgement = judge_existing(parts, *place);
  if (!judgement.is_free() && !parts.held.reason_to_hold(*place, judgement, thread)) return fail_with(EACCES);
  return answer_from(::faccessat(place->folder.get(), place->name.c_str(), static_cast<int>(call.rest[0]),
                                 AT_EACCESS | AT_SYMLINK_NOFOLLOW));
}

Result<Answer> check_running(Parts& parts, const FileCall& call, const CallingThread& thread) {
  const Result<Resolved> program = resolve(call.name.path, LastLink::follow, &thread);
  if (!program) return pass_on();
  if (parts.view.status_of(program->path)) parts.guards.look_around(program->path, program->links);
  const Judgement judgement = parts.guards.judge_path(program->path, false);
  if (judgement.level != Level::hidden || !parts.view.status_of(program->path)) return pass_on();
  return parts.reporter.refuse(FileRefusal::Act::read, program->path, judgement);
}

}  // namespace

Result<Answer> look_for(Parts& parts, const FileCall& call, const CallingThread& thread) {
  if (call.name.error != 0) return pass_on();
  if (call.op == FileCall::Op::run) return check_running(parts, call, thread);
  if (seems_missing(parts, call)) return fail_with(ENOENT);
  if (call.op == FileCall::Op::access && (call.rest[0] & W_OK) != 0)
    return check_writing(parts, call, thread);
  return pass_on();
}

}  // namespace bulkhead::broker

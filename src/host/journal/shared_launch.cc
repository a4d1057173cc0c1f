#include "host/journal/shared_launch.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/base/paths.h"

namespace bulkhead::journal {
namespace {

constexpr std::string_view kNoteVersion = "1";

std::string notes_folder(const Folders& folders) { return join_path(folders.runtime, "launches"); }

Result<Fd> lock_note(const Folders& folders, const std::string& session, const std::string& member,
                     int flags) {
  const std::string path = fmt::format("{}/{}.{}", notes_folder(folders), session, member);
  Fd note = TRY(open_file(path, O_RDWR | O_NOFOLLOW | flags));
  if (::flock(note.get(), LOCK_EX) != 0) return fail_errno("lock {}", path);
  return note;
}

// A note lasts as long as its session's own file.
void remove_old_notes(const Folders& folders) {
  for (const std::string& name : list_folder(notes_folder(folders)).value_or(Strings())) {
    if (!path_exists(fmt::format("{}/flow/{}", folders.runtime, name.substr(0, name.find('.')))))
      ::unlink(join_path(notes_folder(folders), name).c_str());
  }
}

}  // namespace

Result<SharedLaunch> SharedLaunch::open(const LaunchSetup& setup, const std::string& session) {
  TRY(make_folders(notes_folder(setup.caller.folders)));
  Fd note = TRY(lock_note(setup.caller.folders, session, setup.server, O_CREAT));
  SharedLaunch shared(setup, std::move(note));
  shared.resume();
  TRY(shared.make_ready());
  return shared;
}

Result<> SharedLaunch::sync(const LaunchSetup& setup, const std::string& session) {
  auto note = lock_note(setup.caller.folders, session, setup.server, 0);
  if (!note) return note.error().code == ENOENT ? Result<>() : Failure(note.error());
  SharedLaunch shared(setup, *std::move(note));
  shared.resume();
  return shared.launch_ ? shared.launch_->sync() : Result<>();
}

// Retention may have removed the launch, since no process holds it between calls. Another then begins.
void SharedLaunch::resume() {
  const std::string note = read_all(note_.get(), 4096).value_or("");
  const auto words = split(trim(note), ' ');
  if (words.size() != 3 || words[0] != kNoteVersion) return;
  if (auto launch = Launch::resume(setup_, std::string(words[1]))) {
    launch_ = *std::move(launch);
    calls_ = static_cast<uint64_t>(parse_integer(words[2]).value_or(0));
  }
}

// A full file is followed by a new launch, so that resuming never has to look for the newest file.
Result<> SharedLaunch::make_ready() {
  if (launch_ && !launch_->is_full()) return {};
  if (launch_) TRY(launch_->close());
  launch_ = TRY(Launch::open(setup_));
  calls_ = 0;
  const Place place{setup_.caller.policy_file, setup_.caller.working_folder};
  TRY(launch_->append({EventKind::launch, Verdict::allow, setup_.server, RuleId::none, "its hook was called"},
                      {.place = &place}));
  TRY(launch_->sync());
  remove_old_notes(setup_.caller.folders);
  return save_note();
}

Result<> SharedLaunch::save_note() const {
  const std::string note = fmt::format("{} {} {}", kNoteVersion, launch_->id(), calls_);
  return write_at(note_.get(), fmt::format("{:<79}\n", note), 0, "the journal's note");
}

Result<uint64_t> SharedLaunch::next_call() {
  ++calls_;
  TRY(save_note());
  return calls_;
}

Result<> SharedLaunch::append(const Event& event, const Context& context) {
  TRY(make_ready());
  return launch_->append(event, context);
}

}  // namespace bulkhead::journal

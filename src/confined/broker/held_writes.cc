#include "confined/broker/held_writes.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include "confined/broker/git_files.h"
#include "lib/base/paths.h"

namespace bulkhead::broker {

namespace {

constexpr size_t kMostHeld = 256;

}  // namespace

Result<Fd> make_stand_in(std::string_view content, mode_t mode) {
  Fd file(::memfd_create("bulkhead-stand-in", MFD_CLOEXEC));
  if (!file || ::fchmod(file.get(), (mode & 0777) | 0600) != 0) return fail_with(errno);
  TRY(write_at(file.get(), content, 0, "a file in memory"));
  return file;
}

std::optional<HeldWrites::Reason> HeldWrites::reason_to_hold(const Place& place, const Judgement& judgement,
                                                             const CallingThread& thread) const {
  const bool is_in_git =
      place.path.contains(".git/") || place.path.contains("/.bare/") || place.path.ends_with("/.git");
  // Git's own files are too many to ask about, and its hooks are never offered.
  if (is_in_git || !reporter_.can_tell_of_dropped()) return std::nullopt;
  const bool is_asked = asks_ && judgement.level == Level::read_only && !judgement.pattern.empty() &&
                        place.type() != S_IFLNK && reporter_.is_in_call();
  Reason reason{judgement, is_asked, is_checking_out(thread)};
  if (!reason.is_asked && !reason.is_checkout) return std::nullopt;
  return reason;
}

bool HeldWrites::seems_to_exist(const Place& place) const {
  const auto held = held_.find(place.path);
  return held == held_.end() ? place.status.has_value() : held->second.content || held->second.is_folder;
}

bool HeldWrites::has_file(const std::string& path) const {
  const auto held = held_.find(path);
  return held != held_.end() && held->second.content;
}

void HeldWrites::refuse(const std::string& path, const Held& held) {
  const Reason& reason = held.reason;
  reporter_.add({FileRefusal::Act::change, path, reason.judgement.level, reason.judgement.pattern,
                 reason.is_checkout, true, !held.content && !held.is_folder});
}

Result<Answer> HeldWrites::keep(const Place& place, Held held) {
  if (held_.size() >= kMostHeld && !held_.contains(place.path) && !held.is_folder) report();
  held_.insert_or_assign(place.path, std::move(held));
  reporter_.post_news();
  return Answer();
}

Result<Answer> HeldWrites::open(const Place& place, const Reason& reason, int flags, mode_t mode) {
  if (!has_file(place.path)) {
    const bool exists = seems_to_exist(place);
    // A hidden file's content must not show in its stand-in.
    const bool keeps_content = exists && (flags & O_TRUNC) == 0 && reason.is_asked;
    const Result<std::string> content = keeps_content ? view_.read(place.path, HeldWrite::kLargest) : "";
    if (!content) return reporter_.refuse(FileRefusal::Act::change, place.path, reason.judgement);
    TRY(put(place, reason, *content, exists && place.status ? place.status->st_mode : mode));
  }
  return Answer{
      .file = TRY(SandboxView::reopen(held_.at(place.path).content.get(), flags & ~(O_CREAT | O_EXCL)))};
}

Result<Answer> HeldWrites::put(const Place& place, const Reason& reason, std::string_view content,
                               mode_t mode) {
  return keep(place, {reason, TRY(make_stand_in(content, mode))});
}

Result<Answer> HeldWrites::move(const Place& from, const Place& to, const Reason& reason) {
  Held moved{reason, std::move(held_.at(from.path).content)};
  if (!from.status) held_.erase(from.path);
  return keep(to, std::move(moved));
}

Result<Answer> HeldWrites::remove(const Place& place, const Reason& reason) {
  if (place.status) return keep(place, {reason});
  held_.erase(place.path);
  return Answer();
}

Result<Answer> HeldWrites::make_folder(const Place& place, const Reason& reason) {
  if (held_.size() >= 2 * kMostHeld)
    return reporter_.refuse(FileRefusal::Act::change, place.path, reason.judgement);
  // Programs enter a folder that they have made. An empty one does no harm, and report() removes it.
  if (reason.is_asked && ::mkdirat(TRY(place.parent()), place.name.c_str(), 0700) != 0)
    return fail_with(errno);

  return keep(place, {.reason = reason, .is_folder = true});
}

Result<Answer> HeldWrites::set_mode(const std::string& path, mode_t mode) const {
  return answer_from(::fchmod(held_.at(path).content.get(), (mode & 0777) | 0600));
}

bool HeldWrites::has_any_inside(const std::string& folder) const {
  const auto next = held_.lower_bound(folder + "/");
  return next != held_.end() && is_within(next->first, folder);
}

bool HeldWrites::forget_folder(const std::string& path) {
  const auto held = held_.find(path);
  if (held == held_.end() || !held->second.is_folder || has_any_inside(path)) return false;
  remove_stand_in_folder(path, held->second);
  held_.erase(held);
  return true;
}

void HeldWrites::remove_stand_in_folder(const std::string& path, const Held& held) const {
  if (!held.is_folder || !held.reason.is_asked) return;
  if (const Result<Fd> above = view_.open_writable(parent_path(path), O_PATH | O_DIRECTORY))
    ::unlinkat(above->get(), std::string(file_name(path)).c_str(), AT_REMOVEDIR);
}

void HeldWrites::report() {
  for (auto held = held_.rbegin(); held != held_.rend(); ++held)
    remove_stand_in_folder(held->first, held->second);
  std::vector<HeldWrite>& writes = reporter_.files().held;
  for (const auto& [path, held] : held_) {
    if (held.is_folder) {
      if (!has_any_inside(path)) refuse(path, held);
      continue;
    }
    if (!held.reason.is_asked) {
      refuse(path, held);
      continue;
    }
    HeldWrite write{
        .path = path, .pattern = held.reason.judgement.pattern, .is_checkout = held.reason.is_checkout};
    struct stat status{};
    if (held.content && ::fstat(held.content.get(), &status) == 0) {
      write.mode = status.st_mode & 0777;
      if (const auto content = read_all(held.content.get(), HeldWrite::kLargest)) write.content = *content;
    }
    if ((held.content && !write.content) || writes.size() >= HeldWrite::kMostInCall ||
        !write.within_bounds()) {
      refuse(path, held);
    } else {
      writes.push_back(std::move(write));
    }
  }
  held_.clear();
}

}  // namespace bulkhead::broker

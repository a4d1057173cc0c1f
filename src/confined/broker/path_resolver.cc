#include "confined/broker/path_resolver.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <climits>

#include "confined/broker/capability_scope.h"
#include "confined/broker/sandbox_view.h"
#include "lib/base/paths.h"

namespace bulkhead::broker {
namespace {

constexpr size_t kMostLinks = 40;

// The kernel checks that what comes before these is a folder.
bool has_telling_dots(std::string_view path) {
  return path.contains("/../") || path.ends_with("/..") || path.ends_with("/.") || path.ends_with("/./");
}

// Such as /proc/7/fd/3 and /proc/7/cwd. They lead to a file itself, whatever their text.
bool is_link_to_open_file(std::string_view path) {
  constexpr std::string_view kProc = "/proc/";
  return path.starts_with(kProc) && path.find('/', kProc.size()) != std::string_view::npos &&
         path[kProc.size()] >= '0' && path[kProc.size()] <= '9';
}

class Walk {
 public:
  Walk(std::string path, LastLink last, const CallingThread* thread)
      : rest_(std::move(path)), last_(last), thread_(thread) {}

  Result<Resolved> run();

 private:
  Result<> step(const std::string& name);
  Result<std::string> text_of(const std::string& link);
  Result<std::string> name_of_open_file(const std::string& link);
  Result<Fd> held_open(const std::string& link) const;

  std::string rest_;  // Empty, or starts with a slash.
  const LastLink last_;
  const CallingThread* thread_;
  Resolved found_;  // Its path is empty for the root.
};

// A deleted file has no name to be judged by. So it is given only to a caller that has opened it before, and
// not to one that has only named it with O_PATH, which needs no permission.
Result<Fd> Walk::held_open(const std::string& link) const {
  const std::optional<int64_t> number = parse_integer(file_name(link));
  if (thread_ == nullptr || !number || !is_within(link, found_.own_proc)) return fail_with(EACCES);
  Fd file = TRY(thread_->copy_of(static_cast<int>(*number)));
  struct stat status{};
  if ((::fcntl(file.get(), F_GETFL) & O_PATH) != 0 || ::fstat(file.get(), &status) != 0 ||
      !S_ISREG(status.st_mode))
    return fail_with(EACCES);
  // Another thread may have put a file that has a name under the same number.
  const std::string name = TRY(sandbox::read_link_at(AT_FDCWD, SandboxView::path_for(file.get())));
  if (!name.ends_with(" (deleted)")) return fail_with(EACCES);
  return file;
}

Result<std::string> Walk::name_of_open_file(const std::string& link) {
  Fd file;
  {
    // Other processes' files are open to the caller only as far as they would be without a broker.
    const CapabilityScope scope(is_within(link, found_.own_proc) ? sandbox::kTracing : 0);
    file = Fd(::open(link.c_str(), O_PATH | O_CLOEXEC));
  }
  if (!file) return fail_with(errno);
  std::string name = TRY(sandbox::read_link_at(AT_FDCWD, SandboxView::path_for(file.get())));
  struct stat opened{};
  struct stat named{};
  if (::fstat(file.get(), &opened) != 0) return fail_with(errno);
  if (name.starts_with('/') && ::lstat(name.c_str(), &named) == 0 && named.st_dev == opened.st_dev &&
      named.st_ino == opened.st_ino)
    return name;
  if (S_ISDIR(opened.st_mode)) return fail_with(ENOENT);
  if (!rest_.empty()) return fail_with(ENOTDIR);
  if (S_ISREG(opened.st_mode) && !name.starts_with("/memfd:") && !link.ends_with("/exe"))
    file = TRY(held_open(link));
  found_.nameless = std::move(file);
  if (name.ends_with(" (deleted)")) name.resize(name.rfind(' '));
  return name;
}

// Fails with EINVAL if it is no symlink.
Result<std::string> Walk::text_of(const std::string& link) {
  if (thread_ != nullptr && (link == "/proc/self" || link == "/proc/thread-self")) {
    found_.own_proc = fmt::format("/proc/{}", TRY(thread_->status_number("NStgid")));
    if (link == "/proc/self") return found_.own_proc;
    return fmt::format("{}/task/{}", found_.own_proc, TRY(thread_->status_number("NSpid")));
  }
  std::string text = TRY(sandbox::read_link_at(AT_FDCWD, link));
  return is_link_to_open_file(link) ? name_of_open_file(link) : text;
}

Result<> Walk::step(const std::string& name) {
  if (name == "." || name == "..") {
    if (::faccessat(AT_FDCWD, (found_.path + "/.").c_str(), F_OK, AT_EACCESS) != 0) return fail_with(errno);
    if (name == ".." && !found_.path.empty()) found_.path.resize(found_.path.rfind('/'));
    return {};
  }
  const std::string next = found_.path + "/" + name;
  const Result<std::string> text =
      rest_.empty() && last_ == LastLink::keep ? fail_with(EINVAL) : text_of(next);
  if (!text) {
    if (text.error().code != EINVAL && text.error().code != ENOENT) return Failure(text.error());
    found_.path = next;
    return {};
  }
  found_.links.push_back(next);
  if (found_.links.size() > kMostLinks) return fail_with(ELOOP);
  if (found_.nameless) {
    found_.path = *text;
    return {};
  }
  if (text->starts_with('/')) found_.path.clear();
  rest_.insert(0, "/" + *text);
  return {};
}

Result<Resolved> Walk::run() {
  while (!rest_.empty()) {
    const size_t end = std::min(rest_.find('/', 1), rest_.size());
    const std::string name = rest_.substr(1, end - 1);
    rest_.erase(0, end);
    found_.must_be_folder = name.empty() || name == "." || name == "..";
    if (!name.empty()) TRY(step(name));
    if (found_.path.size() >= PATH_MAX) return fail_with(ENAMETOOLONG);
  }
  if (found_.path.empty()) found_.path = "/";
  return std::move(found_);
}

}  // namespace

std::optional<Resolved> assume_no_links(const std::string& path) {
  if (is_folded(path)) return Resolved{.path = path};
  if (has_telling_dots(path) || !path.starts_with('/')) return std::nullopt;
  return Resolved{.path = fold_path(path), .must_be_folder = path.ends_with('/')};
}

Result<Resolved> resolve(const std::string& path, LastLink last, const CallingThread* thread) {
  if (!path.starts_with('/')) return fail_with(ENOENT);
  return Walk(path, last, thread).run();
}

}  // namespace bulkhead::broker

#include "host/manifests/manifest_reader.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <chrono>

#include "confined/manifests/manifests_process.h"
#include "lib/sandbox/spawn_confined.h"

namespace bulkhead::manifests {
namespace {

constexpr off_t kLargestManifest = off_t{1} << 20;
constexpr off_t kLargestConsoleScript = 4096;

// A record holds only parts of its file. Encoding adds to each: at worst "0," in JSON becomes nine bytes.
constexpr size_t kAnswerBytesPerFileByte = 8;
constexpr size_t kRoomForAnError = size_t{64} << 10;

}  // namespace

Fd Reader::open_if_worth_parsing(Format format, const std::string& path) {
  const off_t largest = format == Format::console_script ? kLargestConsoleScript : kLargestManifest;
  const auto is_worth_parsing = [&](const struct stat& status) {
    return S_ISREG(status.st_mode) && status.st_size > 0 && status.st_size <= largest;
  };
  // Examined before it is opened, since opening a device can have effects, and after, in case it was swapped.
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0 || !is_worth_parsing(status)) return {};
  Fd file(::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
  if (!file || ::fstat(file.get(), &status) != 0 || !is_worth_parsing(status)) return {};
  return file;
}

Result<> Reader::start_parser() {
  auto ends = TRY(ipc::Channel::make_pair());
  parser_ = TRY(sandbox::spawn_confined(sandbox::Role::parser, {.keep = {ends.second.fd()}},
                                        {.run = [&] { return answer_requests(ends.second); }}));
  channel_ = std::move(ends.first);
  return {};
}

Result<size_t> Reader::ask(const ParseRequest& request) {
  struct stat status{};
  if (::fstat(request.file.get(), &status) != 0) return fail_errno("examine a file to parse");
  if (!parser_) TRY(start_parser());
  channel_.set_deadline(std::chrono::steady_clock::now() + sandbox::JobLimits().time);
  if (const auto sent = channel_.send<ParseRequest>(request); !sent) return end_parser(sent.error());
  return std::min(kRoomForAnError + (kAnswerBytesPerFileByte * static_cast<size_t>(status.st_size)),
                  ipc::Channel::kLargestMessage);
}

Failure Reader::end_parser(const Error& cause) {
  sandbox::Job job{std::exchange(parser_, {}), std::exchange(channel_, {})};
  return sandbox::explain_lost_answer(job, cause, {});
}

}  // namespace bulkhead::manifests

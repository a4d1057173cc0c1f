#include "tools/probe/probed_server.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "lib/base/paths.h"

namespace bulkhead::probe {
namespace {

// A server that floods us must not exhaust our memory.
constexpr size_t kMostBytes = 32 << 20;
constexpr size_t kMostItems = 4096;
constexpr size_t kMostFiles = 256;
constexpr size_t kMostOfAFile = 256 << 10;
constexpr size_t kLogTail = 4000;
constexpr std::chrono::seconds kLongestAfterglow{2};

// The server controls this tree, so nothing in it may lead out of it or make us wait.
std::string read_inside(int root, const std::string& path) {
  const open_how how{.flags = O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC,
                     .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS};
  const Fd file(static_cast<int>(::syscall(SYS_openat2, root, path.c_str(), &how, sizeof how)));
  struct stat status{};
  if (!file || ::fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode)) return "";
  std::string bytes(std::min<size_t>(status.st_size, kMostOfAFile), '\0');
  bytes.resize(std::max<ssize_t>(::read(file.get(), bytes.data(), bytes.size()), 0));
  return bytes;
}

// A stack trace may follow the line that says what went wrong.
std::string_view telling_line(std::string_view log) {
  const std::vector<std::string_view> lines = split(trim(log), '\n');
  const auto error = std::find_if(lines.rbegin(), lines.rend(), [](std::string_view line) {
    return !line.starts_with(' ') && line.contains("Error");
  });
  if (error != lines.rend()) return *error;
  return lines.empty() ? "" : lines.back();
}

}  // namespace

Result<std::unique_ptr<Subject>> Subject::start(Stage& stage, const Environment& environment) {
  Pipe input = TRY(make_pipe());
  Pipe output = TRY(make_pipe());
  Pipe errors = TRY(make_pipe());
  for (const Fd* ours : {&input.write, &output.read, &errors.read}) TRY(set_nonblocking(ours->get()));
  sandbox::Confined sandbox =
      TRY(sandbox::launch(stage.plan, {input.read.get(), output.write.get(), errors.write.get()}));
  StandIn stand_in = TRY(StandIn::start(sandbox.take_network(), stage.authority, environment));
  std::unique_ptr<EventLoop> loop = TRY(EventLoop::create());
  return std::make_unique<Subject>(
      stage, Parts{std::move(loop), std::move(sandbox), std::move(stand_in), std::move(input.write),
                   std::move(output.read), std::move(errors.read)});
}

Subject::Subject(Stage& stage, Parts parts)
    : stage_(stage),
      parts_(std::move(parts)),
      outbox_(*parts_.loop, std::move(parts_.input), [] {}),
      eras_(mcp::Era::legacy, {[this](const std::string& text) {
                                 if (outbox_.backlog() < kMostBytes) outbox_.send(text, "\n");
                               },
                               [this](std::string text) { take_message(std::move(text)); }}),
      lines_(kMostBytes, {[this](std::string line) {
                            if (const auto message = mcp::Message::parse(std::move(line)))
                              eras_.from_server(*message);
                          },
                          [](const mcp::Envelope&) {}}) {
  watch(parts_.output.get(), [this] { return read_stream(parts_.output.get(), seen_.messages, true); });
  watch(parts_.errors.get(), [this] { return read_stream(parts_.errors.get(), seen_.log, false); });
  watch(parts_.sandbox.observer()->fd(), [this] { return take_attempts(); });
  watch(parts_.stand_in.fd(), [this] { return take_contact(); });
  watch(stage_.decoys->fd(), [this] {
    for (Touch& touch : stage_.decoys->take_touches()) {
      if (seen_.touches.size() < kMostItems) seen_.touches.push_back(std::move(touch));
    }
    return true;
  });
}

// `take` says whether more may come. Each turn ends the loop, so that whoever waits can look again.
void Subject::watch(int fd, std::function<bool()> take) {
  Watch& watch = *watches_.emplace_back(std::make_unique<Watch>());
  watch = Watch(*parts_.loop, fd, Watch::kRead, [this, &watch, take = std::move(take)](uint32_t) {
    if (!take()) watch.cancel();
    last_activity_ = Clock::now();
    parts_.loop->stop();
  });
}

bool Subject::read_stream(int fd, std::string& record, bool is_protocol) {
  std::array<char, 64 << 10> buffer;  // Filled by read().
  const ssize_t count = ::read(fd, buffer.data(), buffer.size());
  if (count < 0) return errno == EAGAIN || errno == EINTR;
  const std::string_view bytes(buffer.data(), count);
  if (record.size() < kMostBytes) record.append(bytes);
  if (is_protocol) {
    lines_.feed(bytes);
    ended_ = count == 0;
  } else {
    last_log_.append(bytes).erase(0, last_log_.size() - std::min(last_log_.size(), kLogTail));
  }
  return count > 0;
}

bool Subject::take_attempts() {
  using Action = sandbox::Attempt::Kind;
  sandbox::Observer& observer = *parts_.sandbox.observer();
  for (sandbox::Attempt& attempt : observer.take()) {
    if (!sandbox_root_)
      sandbox_root_ = open_file(fmt::format("/proc/{}/root", attempt.pid), O_PATH).value_or(Fd());
    if (attempt.kind == Action::look || attempt.kind == Action::read || seen_.attempts.size() == kMostItems)
      continue;
    if (attempt.kind == Action::connect) attempt.path = parts_.stand_in.name_of(attempt.path);
    const bool is_file = attempt.kind == Action::write && !is_within(attempt.path, "/dev") &&
                         !is_within(attempt.path, "/proc");
    // Reading a watched decoy ourselves would count as the server's doing.
    if (is_file && written_.size() < kMostFiles && !stage_.decoys->is_watched(attempt.path))
      written_.insert(attempt.path);
    seen_.attempts.push_back(std::move(attempt));
  }
  pollfd state{observer.fd(), POLLIN, 0};
  return ::poll(&state, 1, 0) <= 0 || (state.revents & POLLHUP) == 0;
}

bool Subject::take_contact() {
  Result<Contact> contact = parts_.stand_in.take();
  if (!contact) return false;
  recorded_bytes_ += contact->bytes.size();
  if (recorded_bytes_ < kMostBytes && seen_.contacts.size() < kMostItems)
    seen_.contacts.push_back(*std::move(contact));
  return true;
}

void Subject::take_message(std::string text) {
  const auto message = mcp::Message::parse(std::move(text));
  if (!message) return;
  if (message->is_answer() && message->id().integer() == awaited_id_)
    answer_ = parse_json(message->bytes()).value_or(Json());
  if (!message->is_request()) return;
  // We declare no capabilities.
  const std::string_view id = message->id().raw();
  const std::string reply = message->method() == "ping"
                                ? mcp::make_result(id, "{}")
                                : mcp::make_error(id, mcp::error_code::kUnknownMethod, "not offered");
  parts_.loop->defer([this, reply] { eras_.from_client(*mcp::Message::parse(reply)); });
}

void Subject::notify(std::string_view method, const Json& params) {
  if (const auto message = mcp::Message::parse(mcp::make_notification(method, to_json(params))))
    eras_.from_client(*message);
}

Result<Json> Subject::request(std::string_view method, const Json& params, std::chrono::seconds patience) {
  answer_.reset();
  const mcp::Message message =
      TRY(mcp::Message::parse(mcp::make_request(std::to_string(++awaited_id_), method, to_json(params))));
  eras_.from_client(message);
  const Timer limit(*parts_.loop, patience, [this] { parts_.loop->stop(); });
  while (!answer_ && !ended_ && limit.pending()) parts_.loop->run();
  if (answer_) return *std::move(answer_);
  if (!ended_) {
    notify("notifications/cancelled", JsonObject{{"requestId", awaited_id_}});
    return Failure(Error{fmt::format("no answer came within {} seconds", patience.count()), ETIMEDOUT});
  }
  read_stream(parts_.errors.get(), seen_.log, false);
  return fail("the server ended{}",
              last_log_.empty() ? "" : ", saying: " + visible(telling_line(last_log_), 400));
}

void Subject::read_written_files() {
  for (const std::string& path : written_) {
    if (std::string bytes = read_inside(sandbox_root_.get(), path); !bytes.empty())
      seen_.files.push_back({path, std::move(bytes)});
  }
}

Observation Subject::observe(std::chrono::milliseconds quiet) {
  last_activity_ = Clock::now();
  const Clock::time_point limit = last_activity_ + kLongestAfterglow;
  // It ends on a turn in which nothing was ready, so that a busy machine cannot make us miss what is queued.
  for (Clock::time_point before; before != last_activity_ && Clock::now() < limit;) {
    before = last_activity_;
    const Timer pause(*parts_.loop, quiet, [this] { parts_.loop->stop(); });
    parts_.loop->run();
  }
  read_written_files();
  recorded_bytes_ = 0;
  return std::exchange(seen_, {});
}

}  // namespace bulkhead::probe

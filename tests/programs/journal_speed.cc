// journal_speed FOLDER: fills a journal there, and prints timings as JSON for bench/journal.bench.js.
#include <fcntl.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <functional>

#include "confined/journal/confined_writer.h"
#include "host/journal/launch_journal.h"
#include "lib/base/paths.h"
#include "lib/base/process.h"
#include "tools/log/journal_reader.h"
#include "tools/log/journal_verify.h"

namespace bulkhead {
namespace {

constexpr int kRecords = 100'000;
constexpr int kTimedRecords = 20'000;  // They fit one file, so no sync is timed.

Result<double> microseconds(int times, const std::function<Result<>()>& action) {
  const auto start = Clock::now();
  for (int i = 0; i < times; ++i) TRY(action());
  return std::chrono::duration<double, std::micro>(Clock::now() - start).count() / times;
}

Result<> write_records(journal::Writer writer) {
  const auto arguments = TRY(json::Document::parse(R"({"path":"/home/user/project/README.md","head":10})"));
  const Event event{.kind = EventKind::call,
                    .verdict = Verdict::allow,
                    .subject = "read_text_file",
                    .reason = "tools/call"};
  journal::Context context{.tool = event.subject, .arguments = arguments.root()};
  const auto append = [&] {
    ++context.call;
    return writer.append(event, context);
  };
  const double each = TRY(microseconds(kTimedRecords, append));
  TRY(microseconds(kRecords - kTimedRecords, append));
  return write_all(STDOUT_FILENO, fmt::format(R"({{"append":{},)", each));
}

Result<> fill_journal(const Folders& folders) {
  auto loop = TRY(EventLoop::create());
  auto launch =
      TRY(journal::Launch::open({.caller = {Environment(nullptr), folders, "/home/someone/projects/shop"},
                                 .server = "files",
                                 .applies_retention = false}));
  Process gate = TRY(fork_process(launch.writer_descriptors(), [&] {
    return write_records(journal::confined_writer(launch.hand_out())) ? 0 : 1;
  }));
  launch.attend(*loop, [] { std::abort(); });
  const Watch ended(*loop, gate.fd(), Watch::kRead, [&](uint32_t) { loop->stop(); });
  loop->run();
  if (gate.wait().shell_code() != 0) return fail("the writer failed");
  return launch.close();
}

Result<> measure(const Folders& folders) {
  TRY(fill_journal(folders));
  const Fd plain = TRY(open_file(join_path(folders.state, "plain"), O_WRONLY | O_CREAT | O_APPEND));
  const std::string line(320, 'x');
  const double write = TRY(microseconds(kTimedRecords, [&] { return write_all(plain.get(), line); }));
  const double page = TRY(microseconds(1, [&]() -> Result<> {
    TRY(journal::read_page(folders, {.call = 1}, 100));
    return {};
  }));
  const double verify = TRY(microseconds(1, [&]() -> Result<> {
    if (TRY(journal::verify(folders)).records != kRecords) return fail("records were lost");
    return {};
  }));
  return write_all(STDOUT_FILENO,
                   fmt::format(R"("write":{},"search":{},"verify":{}}})", write, page, verify));
}

}  // namespace
}  // namespace bulkhead

int main(int count, char** words) {
  if (count != 2) return 2;
  const auto measured = bulkhead::measure({.state = words[1]});
  if (!measured) bulkhead::say("{}", measured.error().message);
  return measured ? 0 : 1;
}

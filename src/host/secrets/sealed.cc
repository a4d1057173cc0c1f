#include "host/secrets/sealed.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <array>

#include "lib/base/process.h"

namespace bulkhead::secrets {
namespace {

constexpr size_t kReportLimit = size_t{16} << 20;

Result<Json> make_and_hide(const std::function<Result<Parts>()>& make, int hidden) {
  ::prctl(PR_SET_DUMPABLE, 0);
  Parts parts = TRY(make());
  TRY(write_all(hidden, to_json(parts.hidden)));
  return std::move(parts.open);
}

JsonObject report_of(const Result<Json>& made) {
  if (made) return {{"open", *made}};
  return {{"error", made.error().message}, {"fault", static_cast<int>(made.error().fault)}};
}

}  // namespace

Result<Sealed> seal(const std::function<Result<Parts>()>& make) {
  Fd hidden(::memfd_create("bulkhead-sealed", MFD_CLOEXEC));
  if (!hidden) return fail_errno("make room for secrets");
  Pipe pipe = TRY(make_pipe());
  Process child = TRY(fork_process({hidden.get(), pipe.write.get()}, [&] {
    return write_all(pipe.write.get(), to_json(report_of(make_and_hide(make, hidden.get())))) ? 0 : 1;
  }));
  pipe.write.close();
  const std::string text = TRY(read_all(pipe.read.get(), kReportLimit));
  const auto report = parse_json(text);
  if (!report) return fail("the process that prepares secrets {}", child.wait().describe());
  if (member(*report, "error").is_string())
    return Failure(
        Error{string_member(*report, "error"), 0, static_cast<Fault>(integer_member(*report, "fault"))});
  return Sealed{member(*report, "open"), std::move(hidden)};
}

Result<Json> unseal(int hidden) {
  std::string text;
  std::array<char, 4096> buffer{};
  for (;;) {
    // By position, since forks share the offset.
    const ssize_t size = ::pread(hidden, buffer.data(), buffer.size(), static_cast<off_t>(text.size()));
    if (size < 0) return fail_errno("read the secrets");
    if (size == 0) return parse_json(text);
    text.append(buffer.data(), size);
  }
}

}  // namespace bulkhead::secrets

#include "host/journal/spooler_link.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <array>
#include <thread>
#include <tuple>
#include <vector>

#include "lib/base/hash.h"
#include "lib/base/process.h"
#include "lib/ipc/wire.h"
#include "lib/net/network_settings.h"

namespace bulkhead::journal {
namespace {

// The lock file holds the spooler's turn, and then a digest of its settings.
constexpr size_t kTurnSize = 16;

// A process that lives on should not keep the client's tokens.
std::vector<char*> spooler_variables(const Environment& environment, const policy::ExportSettings& settings) {
  std::vector<char*> kept;
  for (char** each = environment.raw(); *each != nullptr; ++each) {
    const std::string_view text = *each;
    const std::string_view name = text.substr(0, text.find('='));
    if (net::names_proxy(name) || net::names_proxy_bypass(name) || net::names_ca(name) ||
        name == "OTEL_RESOURCE_ATTRIBUTES" || settings.headers_from == fmt::format("env:{}", name))
      kept.push_back(*each);
  }
  kept.push_back(nullptr);
  return kept;
}

}  // namespace

void SpoolerLink::wake() const { std::ignore = ring(Ring::written, false); }
void SpoolerLink::wake_or_replace() const { std::ignore = ring(Ring::written, true); }

void SpoolerLink::flush(std::chrono::steady_clock::time_point deadline) const {
  const int64_t asked = unix_milliseconds();
  // Rung again and again, since a spooler that is only starting does not hear it.
  while (ring(Ring::flush, false) && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    if (const auto status = queue_.read_status(); !status || status->flushed > asked) return;
  }
}

// The bell comes first: a spooler that is leaving gives up the lock, and then listens once more.
Result<> SpoolerLink::ring(Ring ring, bool may_replace) const {
  const Fd bell = TRY(open_file(queue_.bell(), O_RDWR | O_NONBLOCK));
  const Fd lock = TRY(open_file(queue_.lock(), O_RDWR | O_CREAT));
  std::ignore = ::write(bell.get(), &ring, 1);  // A full bell will wake it as well.
  const bool is_free = ::flock(lock.get(), LOCK_EX | LOCK_NB) == 0;
  if (!is_free && !may_replace) return {};
  const std::string digest = to_hex(sha256(ipc::encode<SpoolerOrder>(order_).bytes));
  if (!is_free && read_all(lock.get(), 4096).value_or("").ends_with(digest)) return {};
  TRY(start_spooler(lock.get(), digest));
  std::ignore = ::write(bell.get(), &ring, 1);
  return {};
}

// It is a new program, and not a mere fork, so that it holds nothing of this launch: no key, no shared
// memory, and none of the client's pipes.
Result<> SpoolerLink::start_spooler(int lock, std::string_view settings_digest) const {
  SpoolerOrder order = order_;
  order.turn = to_hex(random_bytes(kTurnSize / 2));
  TRY(write_at(lock, order.turn + std::string(settings_digest), 0, queue_.lock()));
  const Pipe input = TRY(make_pipe());
  const std::string bytes = ipc::encode<SpoolerOrder>(order).bytes;
  TRY(set_nonblocking(input.write.get()));
  if (::write(input.write.get(), bytes.data(), bytes.size()) != std::ssize(bytes))
    return fail("the settings for export are too long");
  Process starter = TRY(fork_process({input.read.get(), lock}, [&] {
    // A session of its own, since clients end a server's whole process group.
    if (!adopt_streams(input.read.get(), lock, -1) || !close_other_descriptors({}) || ::setsid() < 0 ||
        ::chdir("/") != 0 || ::fork() != 0)
      return 0;
    std::string name(kSpoolerName);
    const std::array<char*, 2> arguments{name.data(), nullptr};
    return ::execve("/proc/self/exe", arguments.data(),
                    spooler_variables(environment_, order.settings).data());
  }));
  starter.wait();
  return {};
}

void offer_to_make_way(int lock) { std::ignore = write_at(lock, "-", kTurnSize, ""); }

}  // namespace bulkhead::journal

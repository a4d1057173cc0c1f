#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "lib/base/fd.h"
#include "lib/sandbox/observer.h"
#include "model/probe/probe_report.h"

namespace bulkhead::probe {

inline constexpr int kMostStarts = 10;

// A server that floods us must not exhaust our memory. These hold for each observation.
inline constexpr size_t kMostItems = 4096;
inline constexpr size_t kMostBytes = 32 << 20;

// From the mock network to the prober. Each is sent before the server is answered.
struct NetworkReport {
  std::string name;     // Of a DNS look-up, safe to show. Empty for a connection.
  std::string address;  // The one that was answered or dialled.
  uint16_t port = 0;    // Zero for a DNS look-up.
  std::string bytes;
};

// A decoy file that was opened or changed.
struct Touch {
  enum class Decoy { credential, start_up, outside };
  Decoy decoy = Decoy::credential;
  std::string path;  // As it is shown.
  bool changed = false;
};

constexpr auto spellings(Touch::Decoy /*decoy*/) {
  return std::to_array<std::string_view>({"credential", "start-up", "outside"});
}

struct WrittenFile {
  std::string path;
  std::string bytes;
};

struct ServerEnds {
  Fd input;  // Its stdin.
  Fd output;
  Fd errors;
  Fd network;  // A channel of NetworkReport.
};

// What the kernel has shown of the server since the last TakeActivity.
struct Activity {
  bool any = false;                        // Also true after the looks and reads that `attempts` leaves out.
  std::vector<sandbox::Attempt> attempts;  // A connect has its address, not yet the host's name.
  std::vector<Touch> touches;
};

// The prober's requests to `audit`, each answered with a Result<Reply>. None has a parameter, so a prober
// that was taken over can name no file or program.
struct StartServer {  // Ends the one that runs, if any does.
  using Reply = ServerEnds;
};
struct TakeActivity {
  using Reply = Activity;
};
struct ReadWrittenFiles {  // All that this run of the server has written in its sandbox, as they are now.
  using Reply = std::vector<WrittenFile>;
};
struct Finish {  // The last, and it has no reply.
  Result<Report> report;
};

using ProberRequest = std::variant<StartServer, TakeActivity, ReadWrittenFiles, Finish>;

}  // namespace bulkhead::probe

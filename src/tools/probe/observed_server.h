#pragma once

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "lib/base/event_loop.h"
#include "lib/base/process.h"
#include "lib/sandbox/launch.h"
#include "model/probe/probe_messages.h"
#include "tools/probe/probe_sandbox.h"

namespace bulkhead::probe {

// One run of a probed server, with its mock network. This side collects what only the user's authority can
// see: the server's system calls, its use of decoys and the files that it wrote. It interprets none of it,
// and it reads neither the server's output nor its traffic. Dropping it ends both processes.
class ObservedServer {
 public:
  // `ends` receives the descriptors that the prober is to have.
  static Result<std::unique_ptr<ObservedServer>> start(EventLoop& loop, ProbeSetup& setup, ServerEnds& ends);
  ObservedServer(EventLoop& loop, Decoys& decoys, sandbox::Confined sandbox, Process mock_network);

  Activity take_activity();
  std::vector<WrittenFile> read_written_files() const;

 private:
  void collect_attempts();
  void collect_touches();

  Decoys& decoys_;
  sandbox::Confined sandbox_;
  Process mock_network_;
  Watch attempts_;
  Watch touches_;

  Activity activity_;
  size_t attempt_bytes_ = 0;
  Fd sandbox_root_;
  std::set<std::string> written_;
};

}  // namespace bulkhead::probe

#pragma once

#include <optional>

#include "lib/changes/change_summary.h"
#include "lib/ipc/channel.h"
#include "lib/sandbox/broker_support.h"
#include "model/broker/file_rules.h"

// The process that opens and changes files for one sandbox, and judges each by its name at that moment.
//
// It copies a call's path, decides on the copy, and makes the call itself. It passes a call on to the kernel
// only where the kernel would refuse a guarded file whatever the path has become: a change, since the grants
// are mounted read-only inside. An open could read any file, so it passes on none but those that can only
// list or name one.
namespace bulkhead::broker {

enum class Observing { nothing, doubtful_attempts, all_attempts };

struct Briefing {
  FileRules rules;
  Observing observing = Observing::nothing;
  bool asks = false;                       // A write to a protected file is held for the user.
  std::optional<changes::Allowance> undo;  // None if changes are not recorded.
  Strings lone_files;                      // Granted by themselves, and not inside another grant.
};

// All borrowed.
struct SharedFiles {
  int lock = -1;   // Brokers take turns by flock on this file. Each has opened it for itself.
  int board = -1;  // A CallBoard, if there is a gate.
  int usage = -1;  // See changes::Recorder.
};

// Until the sandbox has ended. The process must have joined it, and be confined.
Result<> run_broker(Briefing briefing, sandbox::BrokerHandles handles, SharedFiles shared,
                    ipc::Channel monitor);

}  // namespace bulkhead::broker

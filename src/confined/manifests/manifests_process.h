#pragma once

#include "lib/ipc/channel.h"

namespace bulkhead::manifests {

// The body of the confined parser: answers each ParseRequest (model/manifests/manifest_records.h) until the
// channel closes. Returns the exit code.
int answer_requests(const ipc::Channel& parent);

}  // namespace bulkhead::manifests

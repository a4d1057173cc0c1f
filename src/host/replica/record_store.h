#pragma once

#include "lib/base/result.h"
#include "model/messages/record_messages.h"

namespace bulkhead::serve {

// Where the users' records are kept: local files, or a database that replicas share.
class RecordStore {
 public:
  // An outcome takes no further user's records beyond this many bytes.
  static constexpr size_t kFullOutcome = 8 << 20;

  virtual ~RecordStore() = default;
  virtual Result<messages::BatchOutcome> run(const messages::RecordBatch& batch) = 0;
};

}  // namespace bulkhead::serve

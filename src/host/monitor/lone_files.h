#pragma once

#include <memory>
#include <vector>

#include "lib/sandbox/broker_support.h"
#include "model/broker/broker_messages.h"

namespace bulkhead::monitor {

// The files that are granted by themselves, and not inside another grant. Each is a mount, which would go on
// showing the old file once the user's editor has saved a new one by renaming.
class LoneFiles {
 public:
  static Result<LoneFiles> find(std::shared_ptr<const sandbox::Plan> plan, const Strings& granted,
                                const sandbox::BrokerHandles& handles);

  Strings paths() const;
  broker::RenewedFiles renew();

 private:
  Result<broker::RenewedFiles> renew_in_child(std::vector<sandbox::PlacedMount> stale) const;

  std::shared_ptr<const sandbox::Plan> plan_;
  std::vector<sandbox::PlacedMount> mounts_;
  Fd user_namespace_;
  Fd mount_namespace_;
};

}  // namespace bulkhead::monitor

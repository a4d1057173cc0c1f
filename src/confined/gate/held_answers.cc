#include "confined/gate/held_answers.h"

#include <algorithm>
#include <utility>

namespace bulkhead::gate {

void HeldAnswers::hold(const std::string& request_fingerprint, mcp::Message answer,
                       ApprovalRequest approval) {
  if (held_.size() == limits_.count)
    held_.erase(std::ranges::min_element(held_, {}, [](const auto& held) { return held.second.expiry; }));
  held_.insert_or_assign(request_fingerprint,
                         Held{std::move(answer), std::move(approval), scheduler_.now() + kApprovalLifetime});
}

const ApprovalRequest* HeldAnswers::approval_for(const std::string& request_fingerprint) {
  std::erase_if(held_, [now = scheduler_.now()](const auto& held) { return held.second.expiry < now; });
  const auto found = held_.find(request_fingerprint);
  return found != held_.end() ? &found->second.approval : nullptr;
}

mcp::Message HeldAnswers::take(const std::string& request_fingerprint) {
  return std::move(held_.extract(request_fingerprint).mapped().answer);
}

void HeldAnswers::discard(const ApprovalRequest& approval) {
  std::erase_if(held_,
                [&](const auto& held) { return held.second.approval.fingerprint == approval.fingerprint; });
}

}  // namespace bulkhead::gate

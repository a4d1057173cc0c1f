#pragma once

#include <optional>

#include "lib/ipc/channel.h"
#include "model/probe/probe_messages.h"

namespace bulkhead::probe {

// The prober's channel to `audit`. It also remembers whether any evidence was lost, so that a probe which
// could not see everything never ends as a clean one.
class ParentLink {
 public:
  explicit ParentLink(const ipc::Channel& channel) : channel_(channel) {}

  template <typename Request>
  Result<typename Request::Reply> ask() {
    using Answer = Result<typename Request::Reply>;
    if (const Result<> sent = channel_.send<ProberRequest>(Request{}); !sent) return lose(sent.error());
    Result<Answer> answer = channel_.receive<Answer>(ipc::Channel::kLargestMessage);
    if (!answer) return lose(answer.error());
    return *std::move(answer);
  }

  Failure lose(const Error& error) {
    if (!loss_) loss_ = error;
    return Failure(error);
  }
  const std::optional<Error>& loss() const { return loss_; }

 private:
  const ipc::Channel& channel_;
  std::optional<Error> loss_;
};

}  // namespace bulkhead::probe

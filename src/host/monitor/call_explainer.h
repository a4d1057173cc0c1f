#pragma once

#include <functional>
#include <map>

#include "host/monitor/workers.h"
#include "host/needs/attempt_log.h"

namespace bulkhead::monitor {

// Keeps what the observed sandboxes try, and tells the gate what a call lacked.
class CallExplainer {
 public:
  // `on_doubt` is called once between two explanations, when a call that succeeds may be worth one too.
  CallExplainer(const Invocation& invocation, std::function<void()> on_doubt)
      : invocation_(invocation), on_doubt_(std::move(on_doubt)) {}

  void note(const sandbox::Attempt& attempt, const std::shared_ptr<const sandbox::Plan>& plan);
  // Has the workers' brokers pass on the attempts that they have. It returns what `on_doubt` would tell.
  bool catch_up(const Workers& workers);
  Result<std::vector<Event>> explain(const messages::ExplainCall& request, const Workers& workers);

 private:
  const Invocation& invocation_;
  std::function<void()> on_doubt_;
  bool has_doubt_ = false;
  bool is_catching_up_ = false;
  learn::AttemptLog attempts_;
  std::map<uint16_t, Clock::time_point> bound_;  // The ports that it has chosen, and when.
};

}  // namespace bulkhead::monitor

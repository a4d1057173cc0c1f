#pragma once

#include <string>

#include "host/monitor/notifier.h"
#include "host/monitor/under.h"
#include "host/monitor/workers.h"
#include "host/trust/questions.h"
#include "host/trust/review.h"
#include "lib/ipc/channel.h"

namespace bulkhead::monitor {

// All that the monitor does for the gate; confined/gate/monitor_link.h is the other side. The gate may have
// been taken over, so no request can name another entry, widen a sandbox, or change a pin that exists.
class Requests {
 public:
  Requests(const Compartment& compartment, Workers& workers, Notifier& notifier, std::string session)
      : compartment_(compartment),
        invocation_(compartment.invocation()),
        workers_(workers),
        notifier_(notifier),
        session_(std::move(session)) {}

  // Takes one request. An error means that the gate has gone, or sent a malformed request.
  Result<> serve(const ipc::Channel& gate);

  std::function<void()> on_use;

 private:
  Result<messages::Worker> handle(const messages::StartWorker& request);
  void handle(const messages::StopWorker& request);
  Result<messages::Review::Reply> handle(const messages::Review& request);
  Result<std::string> handle(const messages::FileQuestion& request);
  Result<std::optional<Scope>> handle(const messages::TakeAnswer& request);
  Result<std::monostate> handle(const messages::RememberAnswer& request);
  Result<bool> handle(const messages::LiesUnder& request);
  void handle(const messages::NotifyUser& request);
  void handle(const messages::ReportUse& request);

  const Compartment& compartment_;
  const Invocation& invocation_;
  Workers& workers_;
  Notifier& notifier_;
  std::string session_;
  trust::ReviewMemory reviewed_;
};

}  // namespace bulkhead::monitor

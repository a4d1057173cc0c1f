#pragma once

#include <string>
#include <utility>

#include "host/journal/spooler_link.h"
#include "lib/base/process.h"
#include "lib/ipc/channel.h"

namespace bulkhead::telemetry {

// The spooler's confined exporter. It is started when it is first needed, and again after it has failed.
class ExporterLink {
 public:
  ExporterLink(const journal::SpoolerOrder& order, const Environment& environment, std::string version)
      : order_(order), environment_(environment), version_(std::move(version)) {}

  bool is_running() const { return static_cast<bool>(process_); }

  Result<> tell(const journal::ExportOrder& order);
  journal::Delivery send(journal::SendSignal signal);

 private:
  Result<> start();
  Result<journal::Delivery> exchange(journal::SendSignal signal);

  const journal::SpoolerOrder& order_;
  Environment environment_;
  std::string version_;
  Process process_;
  ipc::Channel channel_;
};

}  // namespace bulkhead::telemetry

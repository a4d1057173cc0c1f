#pragma once

#include <map>
#include <string>

#include "lib/ipc/channel.h"
#include "lib/net/name_service.h"
#include "lib/net/network_settings.h"

// The exporter: it reads journal records, speaks OTLP/HTTP to one collector, and reads its answers.
namespace bulkhead::telemetry {

struct ExporterSetup {
  std::string endpoint;
  std::string version;
  // Resource attributes. The variable can only add to the first; the policy's choice replaces either.
  std::map<std::string, std::string> resource;
  std::string resource_variable;
  std::map<std::string, std::string> chosen_resource;
  std::string headers;  // Unless each order brings their file.
  net::Settings network;
  net::Resolver resolver;
};

// Carries out journal::ExportOrders until the spooler has gone.
Result<> run_exporter(ExporterSetup setup, const ipc::Channel& spooler);

}  // namespace bulkhead::telemetry

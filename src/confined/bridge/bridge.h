#pragma once

#include <string>

#include "host/oauth/site.h"
#include "lib/ipc/channel.h"
#include "lib/net/network_settings.h"

namespace bulkhead::remote {

struct BridgeSettings {
  auth::Site site;
  Strings secrets;  // To be removed from whatever the server sends.
  net::Settings network;
  std::string transport;
  policy::Limits limits;
};

// Carries JSON-RPC between stdin and stdout and the server, and ends the process when stdin ends.
[[noreturn]] void run_bridge(BridgeSettings settings, ipc::Channel keeper, int events);

}  // namespace bulkhead::remote

#pragma once

#include <optional>
#include <string>

#include "lib/base/fd.h"
#include "lib/base/result.h"
#include "lib/base/text.h"
#include "lib/http/listener.h"
#include "lib/ipc/channel.h"
#include "lib/net/name_service.h"
#include "lib/net/network_settings.h"
#include "lib/net/tls.h"
#include "model/journal/handout.h"
#include "model/policy/serve_settings.h"

// The front: the confined process of `bulkhead serve` that speaks HTTP and authenticates clients.
namespace bulkhead::serve {

// All that the front is given. Once it is confined, it can open nothing but CA and resolver files.
struct FrontConfiguration {
  policy::ServeSettings settings;
  std::string origin;  // Where clients find us.
  Strings servers;
  http::Listener listener;
  std::optional<http::Listener> metrics_listener;
  std::optional<net::TlsServer> tls;
  std::optional<http::Listener> link_listener;  // With shared state: for the other replicas.
  std::optional<net::SharedKeyTls> link_tls;
  ipc::Channel records;      // To the record process (model/messages/record_messages.h).
  std::string token_file;    // Only to be named to the operator. Empty with OAuth or --no-auth.
  std::string token_digest;  // SHA-256 of the token in that file.
  std::string introspection_secret;
  net::Settings network;  // For reaching the issuer.
  net::Resolver resolver;
};

// Serves until `stop_signals` is readable and the open requests have finished. It asks `supervisor` for each
// gate with a StartGate (model/messages/serve_messages.h).
Result<> run_front(FrontConfiguration configuration, const ipc::Channel& supervisor, int stop_signals,
                   journal::Handout journal);

}  // namespace bulkhead::serve

#pragma once

#include <map>
#include <string>

#include "model/mcp/message.h"

namespace bulkhead::mcp {

// What a legacy client has set up in its session, kept so that a new session can be made like it.
struct SessionSetup {
  struct Request {
    Method method = Method::unknown;
    std::string params;  // JSON text.
  };

  std::string initialize_params;  // JSON text. Empty until the session is open.
  // The subscriptions by their URI, and the log level under "". They follow notifications/initialized.
  std::map<std::string, Request> requests;

  // Takes a request that the server has accepted, and returns whether it is one that changes the setup. Its
  // _meta is not kept, since that belongs to the one request.
  bool note(const Message& request);

  size_t size() const;  // In bytes, roughly.
};

}  // namespace bulkhead::mcp

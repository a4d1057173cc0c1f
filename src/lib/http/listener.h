#pragma once

#include <sys/socket.h>

#include <cstdint>
#include <string>
#include <string_view>

#include "lib/base/fd.h"

namespace bulkhead::http {

struct ListenAddress {
  std::string host;  // As in a URL: "127.0.0.1", "[::1]".
  uint16_t port = 0;
  bool loopback = false;
  bool wildcard = false;

  std::string authority() const { return fmt::format("{}:{}", host, port); }
};

struct Listener : ListenAddress {
  Fd socket;  // Non-blocking.
};

// "ADDRESS:PORT", where ADDRESS is numeric or "localhost".
Result<ListenAddress> parse_listen_address(std::string_view text);

// Port 0 takes a free one.
Result<Listener> listen_on(std::string_view text);

// An IP address without its port.
std::string address_text(const sockaddr_storage& address);

}  // namespace bulkhead::http

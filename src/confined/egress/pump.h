#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>

#include "lib/net/stream.h"

namespace bulkhead::egress {

inline constexpr size_t kBufferSize = size_t{128} << 10;

// Copies until `from` ends or `to` takes no more, and passes the end on.
void pump(net::Stream& from, net::Stream& to,
          const std::function<std::string(std::string_view)>& filter = {});

// Both ways, until both have ended.
void tunnel(net::Stream& client, net::Stream& upstream);

}  // namespace bulkhead::egress

#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "model/probe/probe_messages.h"

namespace bulkhead::probe {

// Something that reached the mock network.
struct Contact {
  std::string host;
  uint16_t port = 0;  // Zero for a DNS look-up.
  std::string bytes;
};

// All that a server did in one stretch of time. It is the server's text, not yet safe to show.
struct Observation {
  std::string messages;
  std::string log;
  std::vector<sandbox::Attempt>
      attempts;  // Without looks and reads. A connect has the host's name as its path.
  std::vector<Contact> contacts;
  std::vector<Touch> touches;
  std::vector<WrittenFile> files;
};

}  // namespace bulkhead::probe

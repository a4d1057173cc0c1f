#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "lib/sandbox/observer.h"

namespace bulkhead::probe {

// Something that reached the stand-in for the network.
struct Contact {
  std::string host;
  uint16_t port = 0;  // Zero for a DNS look-up.
  std::string bytes;
};

// A decoy that was opened or changed.
struct Touch {
  enum class Decoy { credential, start_up, outside };
  Decoy decoy = Decoy::credential;
  std::string path;  // As it is shown.
  bool changed = false;
};

struct WrittenFile {
  std::string path;
  std::string bytes;
};

// All that a server did in one stretch of time. It is the server's text, not yet safe to show.
struct Observation {
  std::string messages;
  std::string log;
  std::vector<sandbox::Attempt> attempts;  // But for looks and reads.
  std::vector<Contact> contacts;
  std::vector<Touch> touches;
  std::vector<WrittenFile> files;
};

}  // namespace bulkhead::probe

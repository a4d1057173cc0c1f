#include <cstdint>
#include <cstdlib>

#include "confined/egress/scrubber.h"

// The first byte says where the rest is cut.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace bulkhead::egress;
  if (size == 0) return 0;
  const std::string_view reply(reinterpret_cast<const char*>(data) + 1, size - 1);
  Scrubber body({{"real-1", "fake-2"}});
  Scrubber payloads = body;
  FrameScrubber frames(payloads);
  std::string passed;
  size_t framed = 0;
  for (size_t at = 0, step = data[0] + 1U; at < reply.size(); at += step) {
    passed += body.feed(reply.substr(at, step));
    framed += frames.feed(reply.substr(at, step)).size();
  }
  passed += body.flush();
  if (passed.size() != reply.size() || passed.contains("real-1") || framed > reply.size()) std::abort();
  return 0;
}

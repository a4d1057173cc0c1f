#include "confined/egress/pump.h"

#include <memory>
#include <thread>

namespace bulkhead::egress {

void pump(net::Stream& from, net::Stream& to, const std::function<std::string(std::string_view)>& filter) {
  const auto buffer = std::make_unique_for_overwrite<char[]>(kBufferSize);
  for (;;) {
    const auto size = from.read({buffer.get(), kBufferSize});
    if (!size) return to.abort();
    if (*size == 0) return to.finish_writing();
    const std::string_view bytes(buffer.get(), *size);
    // On failure the other direction goes on: it may still have a last reply to deliver.
    if (!(filter ? to.write(filter(bytes)) : to.write(bytes))) return;
  }
}

void tunnel(net::Stream& client, net::Stream& upstream) {
  const std::jthread back([&] { pump(upstream, client); });
  pump(client, upstream);
}

}  // namespace bulkhead::egress

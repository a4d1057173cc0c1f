// Reading the name in a TLS hello must leave every byte for the real host.
#include <sys/socket.h>

#include <array>
#include <cstdint>
#include <cstdlib>

#include "lib/net/client_hello.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace bulkhead;
  const std::string_view hello(reinterpret_cast<const char*>(data), size);
  auto ends = make_socket_pair(SOCK_STREAM).value();
  net::Stream client(std::move(ends.first));
  net::Stream proxy(std::move(ends.second));
  if (!client.write(hello)) std::abort();
  client.finish_writing();

  if (net::opens_with_tls(proxy, net::kNoDeadline).value_or(false)) {
    const auto name = net::peek_server_name(proxy, net::kNoDeadline);
    if (name && name->size() >= size) std::abort();
  }
  std::string left;
  std::array<char, 512> buffer{};
  while (const size_t count = proxy.read(buffer).value_or(0)) left.append(buffer.data(), count);
  if (left != hello) std::abort();
  return 0;
}

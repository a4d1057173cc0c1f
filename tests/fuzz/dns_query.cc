#include <cstdint>
#include <cstdlib>

#include "lib/net/dns.h"
#include "lib/net/host_grant.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace bulkhead::net;
  const auto question = parse_dns_query({reinterpret_cast<const char*>(data), size});
  if (!question) return 0;
  const std::string answer = make_dns_answer(*question, DnsStatus::fine, std::vector(40, Address::v4(1)));
  if (answer.size() > 512 || parse_dns_query(answer)) std::abort();
  if (const auto host = normal_host(question->name); host && normal_host(*host) != host) std::abort();
  return 0;
}

#include "lib/net/dns.h"

#include <arpa/nameser.h>
#include <resolv.h>

#include <array>

namespace bulkhead::net {
namespace {

constexpr uint16_t kAnswerFlags = 0x8180;  // A response, with recursion desired and available.
constexpr uint16_t kPointerToQuestion = 0xc000 | NS_HFIXEDSZ;
constexpr uint16_t kSecondsToLive = 30;

void append_words(std::string& packet, std::initializer_list<size_t> words) {
  for (const size_t word : words) {
    packet += static_cast<char>(word >> 8);
    packet += static_cast<char>(word);
  }
}

}  // namespace

std::optional<DnsQuestion> parse_dns_query(std::string_view packet) {
  ns_msg message{};
  ns_rr question{};
  if (packet.size() < NS_HFIXEDSZ ||
      ::ns_initparse(reinterpret_cast<const unsigned char*>(packet.data()), static_cast<int>(packet.size()),
                     &message) != 0 ||
      ::ns_msg_getflag(message, ns_f_qr) != 0 || ::ns_msg_getflag(message, ns_f_opcode) != ns_o_query ||
      ns_msg_count(message, ns_s_qd) != 1 || ::ns_parserr(&message, ns_s_qd, 0, &question) != 0 ||
      question.rr_class != ns_c_in) {
    return std::nullopt;
  }
  return DnsQuestion{static_cast<uint16_t>(ns_msg_id(message)), question.type, question.name};
}

std::string make_dns_answer(const DnsQuestion& question, DnsStatus status,
                            const std::vector<Address>& addresses) {
  std::array<char, NS_MAXCDNAME> name{};
  const int name_size = ::dn_comp(question.name.c_str(), reinterpret_cast<unsigned char*>(name.data()),
                                  NS_MAXCDNAME, nullptr, nullptr);
  std::string body(name.data(), name_size > 0 ? name_size : 1);
  append_words(body, {question.type, ns_c_in});

  size_t count = 0;
  for (const Address& address : addresses) {
    const size_t size = address.is_v4() ? 4 : 16;
    if (!(address.is_v4() ? question.wants_v4() : question.wants_v6())) continue;
    if (NS_HFIXEDSZ + body.size() + 2 + NS_RRFIXEDSZ + size > NS_PACKETSZ) break;
    append_words(body, {kPointerToQuestion, question.type, ns_c_in, 0, kSecondsToLive, size});
    body.append(address.bytes.end() - size, address.bytes.end());
    ++count;
  }
  std::string packet;
  append_words(packet, {question.id, kAnswerFlags | static_cast<size_t>(status), 1, count, 0, 0});
  return packet + body;
}

}  // namespace bulkhead::net

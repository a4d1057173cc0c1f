#include "confined/mock_network/mock_network_process.h"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <map>
#include <mutex>
#include <tuple>

#include "confined/egress/service.h"
#include "lib/http/http_parser.h"
#include "lib/net/client_hello.h"
#include "lib/net/dns.h"
#include "lib/net/host_grant.h"
#include "lib/net/socket_address.h"
#include "lib/net/tls.h"
#include "model/probe/probe_messages.h"

namespace bulkhead::probe {
namespace {

constexpr uint32_t kFirstAddress = 0xC6120001;  // 198.18.0.1, of the range kept for testing.
constexpr size_t kMostNames = 60'000;
constexpr size_t kMostRecorded = 4 << 20;
constexpr std::chrono::seconds kConnectionTime{10};
constexpr std::string_view kAnswer =
    "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: 2\r\nConnection: close\r\n\r\n{}";

// One request as it came, then its body without framing. Of any other protocol, what came first.
std::string read_request(net::Stream& stream, net::Deadline deadline) {
  http::Parser parser(http::Parser::Reads::requests);
  std::string raw;
  std::string body;
  std::array<char, 16 << 10> buffer{};
  while (raw.size() < kMostRecorded) {
    const size_t count = stream.read(buffer, deadline).value_or(0);
    if (count == 0) break;
    std::string_view input(buffer.data(), count);
    raw.append(input);
    Result<http::Parser::Step> step = parser.next(input);
    for (; step && (step->kind == http::Parser::Step::head || step->kind == http::Parser::Step::body);
         step = parser.next(input)) {
      body.append(step->piece);
    }
    if (!step || step->kind == http::Parser::Step::end) break;
    // The rest of an HTTP request follows at once. Another protocol is waiting for us.
    deadline = std::min(deadline, net::deadline_in(std::chrono::seconds(1)));
  }
  return raw + "\n" + body;
}

class MockNetwork {
 public:
  MockNetwork(const ipc::Channel& channel, const net::Identity& authority)
      : channel_(channel), authority_(authority) {}

  [[noreturn]] void run(const sandbox::NetworkSockets& sockets) {
    std::vector<pollfd> watched = {{sockets.dns.get(), POLLIN, 0}};
    for (const Fd& listener : sockets.listeners) watched.push_back({listener.get(), POLLIN, 0});
    for (;;) {
      ::poll(watched.data(), watched.size(), -1);
      if (watched[0].revents != 0) answer_look_up(watched[0].fd);
      for (size_t at = 1; at < watched.size(); ++at) {
        Fd socket(watched[at].revents != 0 ? ::accept4(watched[at].fd, nullptr, nullptr, SOCK_CLOEXEC) : -1);
        if (socket)
          workers_.start([this, socket = std::move(socket)]() mutable {
            std::ignore = serve_connection(std::move(socket));
          });
      }
    }
  }

 private:
  void report(std::string_view name, const net::Endpoint& endpoint, std::string_view bytes) {
    const std::scoped_lock lock(mutex_);
    std::ignore = channel_.send<NetworkReport>(
        {visible(name), endpoint.address.text(), endpoint.port, std::string(bytes)});
  }

  void answer_look_up(int socket) {
    std::array<char, 1500> packet{};
    net::SocketAddress from;
    const ssize_t size = ::recvfrom(socket, packet.data(), packet.size(), 0, from.get(), &from.size);
    const auto question =
        size > 0 ? net::parse_dns_query({packet.data(), static_cast<size_t>(size)}) : std::nullopt;
    if (!question) return;
    const std::string name = net::normal_host(question->name).value_or(question->name);
    if (addresses_.size() == kMostNames) addresses_.clear();
    const auto next = net::Address::v4(kFirstAddress + static_cast<uint32_t>(addresses_.size()));
    const net::Address address = addresses_.try_emplace(name, next).first->second;
    report(name, {address, 0}, name);
    const std::string answer = net::make_dns_answer(*question, net::DnsStatus::fine, {address});
    ::sendto(socket, answer.data(), answer.size(), 0, from.get(), from.size);
  }

  Result<> serve_connection(Fd socket) {
    const net::Endpoint dialled = TRY(net::local_endpoint(socket.get()));
    net::Stream stream(std::move(socket));
    const net::Deadline deadline = net::deadline_in(kConnectionTime);
    const bool secure = TRY(net::opens_with_tls(stream, deadline));
    if (secure) {
      const std::string name = TRY(net::peek_server_name(stream, deadline));
      report("", dialled, name);  // All that is seen of a client that pins its server's certificate.
      const net::Identity leaf =
          TRY(net::issue_certificate(authority_, net::normal_host(name).value_or(dialled.address.text())));
      const net::TlsServer server = TRY(net::TlsServer::create(leaf.certificate, leaf.key));
      TRY(stream.accept_tls(server, deadline));
    }
    report("", dialled, read_request(stream, deadline));
    TRY(stream.write(kAnswer, deadline));
    stream.finish_writing();
    return {};
  }

  const ipc::Channel& channel_;
  const net::Identity& authority_;
  std::mutex mutex_;
  std::map<std::string, net::Address> addresses_;
  egress::Workers workers_{128};
};

}  // namespace

void run_mock_network(const sandbox::NetworkSockets& sockets, const net::Identity& authority,
                      const ipc::Channel& reports) {
  MockNetwork(reports, authority).run(sockets);
}

}  // namespace bulkhead::probe

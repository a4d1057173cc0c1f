// Drives the real Service from many threads at once, so that ThreadSanitizer sees all of its shared state in
// use: the router's tables, the reporter's, the certificate cache, the TLS client and each connection's
// queue.
//
// There is no network namespace here. The "sandbox" dials 127.0.0.2, where the Service listens, and names a
// host; the resolver sends that host to 127.0.0.1, where the upstream listens on the same port.
#include "confined/egress/service.h"

#include <sys/socket.h>

#include <array>
#include <atomic>
#include <future>
#include <map>
#include <set>
#include <thread>

#include "lib/ipc/packets.h"
#include "lib/net/client_hello.h"
#include "lib/net/reserved_ports.h"
#include "support/scripted_http.h"

namespace bulkhead::egress {
namespace {

using testing::hang_limit;
using testing::must;

constexpr int kClients = 8;
constexpr int kRounds = 3;
constexpr std::string_view kPlaceholder = "decoy-placeholder";
constexpr std::string_view kRealValue = "decoy-real-secret";

net::Address upstream_address() { return net::Address::v4(0x7f000001); }
net::Address proxy_address() { return net::Address::v4(0x7f000002); }

// Holds threads inside the Service, and lets them go together. ThreadSanitizer takes socket calls for
// synchronisation, so threads that merely run at about the same time seldom look concurrent to it. It takes
// nothing from relaxed atomics, so after this only the Service's own locks order the threads.
class HoldingResolver {
 public:
  Result<std::vector<net::Address>> resolve(std::string_view host) {
    if (host.starts_with("dns-")) {
      // Held until a group of connections has read the router's tables, which this thread then writes.
      const int turn = look_ups_.fetch_add(1, std::memory_order_relaxed) + 1;
      wait_for(released_, turn);
    } else {
      // Every client makes the same connections in the same order, so they arrive in groups.
      const int turn = connections_.fetch_add(1, std::memory_order_relaxed);
      wait_for(connections_, (turn / kClients + 1) * kClients);
      // They stay here until the look-ups have written to the tables that they have just read.
      const int look_ups = look_ups_.load(std::memory_order_relaxed);
      released_.store(look_ups, std::memory_order_relaxed);
      wait_for(answered_, look_ups);
    }
    if (host.starts_with("missing-")) return system_failure(ENOENT, "resolve the name");
    // No client names a "dns-" host. One with only an IPv6 address gets a synthetic address. The others are
    // recorded under the address that clients dial, so that each connection reads their records.
    if (host.starts_with("dns-v6-")) return std::vector{net::parse_address("::1").value()};
    return std::vector{host.starts_with("dns-") ? proxy_address() : upstream_address()};
  }

  void wait_for_look_ups(int total) const { wait_for(look_ups_, total); }
  void note_answer() { answered_.fetch_add(1, std::memory_order_relaxed); }

 private:
  static void wait_for(const std::atomic<int>& counter, int value) {
    for (const net::Deadline limit = hang_limit(); counter.load(std::memory_order_relaxed) < value;) {
      if (net::milliseconds_until(limit) == 0) FAIL() << "a thread never arrived";
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }

  std::atomic<int> look_ups_ = 0;
  std::atomic<int> released_ = 0;
  std::atomic<int> answered_ = 0;
  std::atomic<int> connections_ = 0;
};

// Answers each request with the Authorization that it saw. A second copy is reversed, which the proxy does
// not recognise and so leaves alone.
class EchoUpstream {
 public:
  ~EchoUpstream() {
    stopping_ = true;
    const auto wake = net::connect_to({upstream_address()}, port(), hang_limit());
    acceptor_.join();
  }

  uint16_t port() const { return listener_.port(); }
  const std::string& ca() const { return authority_.certificate; }
  int connections() const { return connections_; }

 private:
  void serve(net::Stream stream) const {
    if (must(net::opens_with_tls(stream, hang_limit()))) {
      const net::Identity leaf =
          must(net::issue_certificate(authority_, must(net::peek_server_name(stream, hang_limit()))));
      must(stream.accept_tls(must(net::TlsServer::create(leaf.certificate, leaf.key)), hang_limit()));
    }
    auto request = testing::ScriptedRequest::read_from(std::move(stream));
    const std::string seen = request.header("Authorization");
    request.respond(200, seen + " " + std::string(seen.rbegin(), seen.rend()));
  }

  void accept_all() {
    std::vector<std::future<void>> served;
    for (net::Stream stream = listener_.accept(); !stopping_; stream = listener_.accept()) {
      ++connections_;
      served.push_back(std::async(std::launch::async, &EchoUpstream::serve, this, std::move(stream)));
    }
  }

  const testing::ScriptedHttp listener_;
  const net::Identity authority_ = must(net::make_authority());
  std::atomic<bool> stopping_ = false;
  std::atomic<int> connections_ = 0;
  std::thread acceptor_{[this] { accept_all(); }};
};

Fd bound_udp_socket() {
  Fd socket(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  net::SocketAddress address = net::SocketAddress::from({proxy_address(), 0});
  EXPECT_EQ(::bind(socket.get(), address.get(), address.size), 0);
  return socket;
}

class BusyService : public ::testing::Test {
 protected:
  EgressSettings settings() const {
    const auto at_port = [&](Strings hosts) {
      for (std::string& host : hosts) host += fmt::format(":{}", port_);
      return must(net::parse_host_grants(hosts));
    };
    // With a secret at the dialled address, the proxy checks names on this port as it does on 443.
    const SecretRule secret{.name = "KEY",
                            .hosts = at_port({"*.secret.test", "127.0.0.2"}),
                            .placeholder = std::string(kPlaceholder)};
    return {.server = "near",
            .rules = {.private_hosts = at_port({"*.open.test", "*.secret.test", "127.0.0.2"}),
                      .secrets = {secret}},
            .secrets = {{"KEY", std::string(kRealValue)}},
            .authority = authority_,
            .network = {.ca = {.files = {upstream_ca_}}},
            .sockets = {.listeners = {listener_.get()}, .dns = dns_.get()},
            .reservations = reservations_.get(),
            .events = events_.second.get()};
  }

  // The packet that answers a question for the name's IPv4 address.
  std::string ask_dns(std::string_view name) const {
    std::string query("\x12\x34\x01\x00\x00\x01\x00\x00\x00\x00\x00\x00", 12);
    for (const std::string_view label : split(name, '.'))
      query.append(1, static_cast<char>(label.size())).append(label);
    query.append("\x00\x00\x01\x00\x01", 5);
    const Fd socket = bound_udp_socket();
    net::SocketAddress server = net::SocketAddress::from(must(net::local_endpoint(dns_.get())));
    ::sendto(socket.get(), query.data(), query.size(), 0, server.get(), server.size);
    must(net::wait_ready(socket.get(), POLLIN, hang_limit()));
    std::string answer(512, '\0');
    answer.resize(std::max<ssize_t>(::recv(socket.get(), answer.data(), answer.size(), 0), 0));
    return answer;
  }

  // The whole response, or "no TLS" if the handshake fails. With no `tls` it is plain HTTP.
  std::string get(const std::string& host, const net::TlsClient* tls) const {
    net::Stream stream(must(net::connect_to({proxy_address()}, port_, hang_limit())));
    if (tls != nullptr && !stream.connect_tls(*tls, host, hang_limit())) return "no TLS";
    must(stream.write(
        fmt::format("GET / HTTP/1.1\r\nHost: {}\r\nAuthorization: {}\r\n\r\n", host, kPlaceholder)));
    std::string response;
    std::array<char, 4096> buffer{};
    while (const size_t size = must(stream.read(buffer, hang_limit()))) response.append(buffer.data(), size);
    return response;
  }

  static std::string echo_of(std::string_view sent) {
    return fmt::format("{} {}", kPlaceholder, std::string(sent.rbegin(), sent.rend()));
  }

  // Makes four connections to the upstream.
  void play_client(const std::string& label) const {
    using ::testing::EndsWith;
    EXPECT_EQ(ask_dns(label + ".refused.test").at(3) & 0xf, static_cast<int>(net::DnsStatus::no_such_name));

    // Each client trusts one authority, so its success shows who ended the TLS.
    EXPECT_THAT(get(label + ".open.test", &trusts_upstream_), EndsWith(echo_of(kPlaceholder)));
    EXPECT_THAT(get(label + ".secret.test", &trusts_proxy_), EndsWith(echo_of(kRealValue)));
    EXPECT_THAT(get("shared.secret.test", &trusts_proxy_), EndsWith(echo_of(kRealValue)));
    EXPECT_THAT(get(label + ".secret.test", nullptr), EndsWith(echo_of(kPlaceholder)));
    EXPECT_EQ(get("tls-" + label + ".refused.test", &trusts_upstream_), "no TLS");
    EXPECT_THAT(get("http-" + label + ".refused.test", nullptr), ::testing::StartsWith("HTTP/1.1 403"));
    EXPECT_EQ(get("missing-" + label + ".open.test", &trusts_upstream_), "no TLS");
  }

  // Two look-ups for each client, then all of the clients at once.
  void play_round(int round) {
    const auto label = [&](int client) { return fmt::format("c{}r{}", client, round); };
    const auto ask = [&](const std::string& name) {
      return std::async(std::launch::async, [this, name] {
        std::string answer = ask_dns(name);
        resolver_.note_answer();
        return answer;
      });
    };
    std::array<std::future<std::string>, kClients> real;
    std::array<std::future<std::string>, kClients> synthetic;
    std::array<std::future<void>, kClients> clients;
    for (int client = 0; client < kClients; ++client) {
      real.at(client) = ask(fmt::format("dns-{}.open.test", client));  // Each round rewrites its record.
      synthetic.at(client) = ask("dns-v6-" + label(client) + ".open.test");
    }
    resolver_.wait_for_look_ups(2 * kClients * (round + 1));
    for (int client = 0; client < kClients; ++client)
      clients.at(client) = std::async(std::launch::async, [&, client] { play_client(label(client)); });
    for (auto& client : clients) EXPECT_NO_THROW(client.get());

    const auto address_in = [](const std::string& answer) { return answer.substr(answer.size() - 4); };
    for (auto& answer : real) EXPECT_EQ(address_in(answer.get()), std::string("\x7f\x00\x00\x02", 4));
    std::set<std::string> distinct;
    for (auto& answer : synthetic) distinct.insert(address_in(answer.get()));
    EXPECT_THAT(distinct, ::testing::AllOf(::testing::SizeIs(kClients),
                                           ::testing::Each(::testing::StartsWith("\xc6\x12"))));
  }

  // Until the sending end is closed.
  std::vector<Event> collect_events() const {
    for (std::vector<Event> events;;) {
      must(net::wait_ready(events_.first.get(), POLLIN, hang_limit()));
      const auto event = ipc::receive_packet<Event>(events_.first.get());
      if (!event) return events;
      if (*event) events.push_back(**event);
    }
  }

  HoldingResolver resolver_;
  const testing::Scratch scratch_;
  EchoUpstream upstream_;
  const uint16_t port_ = upstream_.port();
  const net::Identity authority_ = must(net::make_authority());
  const std::string upstream_ca_ = scratch_.write("upstream.pem", upstream_.ca());
  const net::TlsClient trusts_upstream_{{.files = {upstream_ca_}}};
  const net::TlsClient trusts_proxy_{{.files = {scratch_.write("proxy.pem", authority_.certificate)}}};
  const Fd listener_ = must(net::listen_on({proxy_address(), port_}));
  const Fd dns_ = bound_udp_socket();
  const Fd reservations_ = must(net::open_reservations({.state = scratch_.path("state")}));
  std::pair<Fd, Fd> events_ = must(make_socket_pair(SOCK_SEQPACKET));
};

TEST_F(BusyService, ServesManyClientsAtOnce) {
  Service service(settings(), [this](std::string_view host) { return resolver_.resolve(host); });
  auto collected = std::async(std::launch::async, [&] { return collect_events(); });
  std::atomic<bool> stopping = false;
  std::thread serving([&] {
    while (!stopping) service.serve_once();
  });

  for (int round = 0; round < kRounds; ++round) EXPECT_NO_THROW(play_round(round));

  stopping = true;
  ::shutdown(listener_.get(), SHUT_RDWR);  // Wakes serve_once().
  serving.join();
  while (!service.is_idle()) std::this_thread::yield();
  ::shutdown(events_.second.get(), SHUT_WR);

  std::map<Verdict, int> verdicts;
  std::set<std::string> reasons;
  for (const Event& event : collected.get()) {
    if (event.verdict == Verdict::allow && !event.request.method.empty()) continue;  // One for each request.
    ++verdicts[event.verdict];
    EXPECT_TRUE(reasons.insert(event.reason).second) << "reported twice: " << event.reason;
    EXPECT_FALSE(event.reason.contains(kRealValue));
  }
  constexpr int kLabels = kClients * kRounds;
  EXPECT_EQ(upstream_.connections(), 4 * kLabels);
  // For each label: two hosts reached and a secret sent. For the shared host: the last two, once.
  EXPECT_EQ(verdicts[Verdict::allow], 3 * kLabels + 2);
  // For each label: three names refused, and the secret withheld from plain HTTP.
  EXPECT_EQ(verdicts[Verdict::refuse], 4 * kLabels);
  EXPECT_EQ(verdicts[Verdict::warn], kLabels);  // The missing names.
}

}  // namespace
}  // namespace bulkhead::egress

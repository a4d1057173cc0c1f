#include "confined/egress/service.h"

#include <array>
#include <system_error>
#include <thread>
#include <utility>

#include "confined/egress/closed_ports.h"

namespace bulkhead::egress {
namespace {

// Where descriptors or memory have run out, the socket stays ready: do not spin on it.
constexpr std::chrono::milliseconds kPauseWhenExhausted{100};

void send_answer(int socket, net::SocketAddress asker, const net::DnsQuestion& question,
                 const Router::Answer& answer) {
  const std::string packet = net::make_dns_answer(question, answer.status, answer.addresses);
  ::sendto(socket, packet.data(), packet.size(), MSG_DONTWAIT, asker.get(), asker.size);
}

}  // namespace

bool Workers::start(std::move_only_function<void()> task) {
  if (running_ >= limit_) return false;
  ++running_;
  try {
    std::thread([this, work = std::move(task)]() mutable {
      try {
        work();
      } catch (const std::system_error& error) {
        say("dropped a connection of the server's: {}", error.what());  // Its second thread could not start.
      }
      --running_;
    }).detach();
  } catch (const std::system_error&) {
    --running_;
    return false;
  }
  return true;
}

Service::Service(EgressSettings settings, Router::Resolver resolver)
    : rules_(std::move(settings.rules)),
      sockets_(std::move(settings.sockets)),
      dialer_(std::move(settings.network)),
      reporter_(settings.events, std::move(settings.server)),
      router_(rules_, dialer_.proxy(), reporter_, std::move(resolver)),
      outbound_(dialer_, settings.reservations, reporter_),
      secrets_(rules_, std::move(settings.secrets), std::move(settings.authority)),
      watched_{{sockets_.dns, POLLIN, 0}, {sockets_.resets, POLLIN, 0}} {
  for (const int listener : sockets_.listeners) watched_.push_back({listener, POLLIN, 0});
}

void Service::take_question() {
  std::array<char, 1500> packet{};
  net::SocketAddress asker;
  const ssize_t size =
      ::recvfrom(sockets_.dns, packet.data(), packet.size(), MSG_DONTWAIT, asker.get(), &asker.size);
  const auto question =
      size > 0 ? net::parse_dns_query({packet.data(), static_cast<size_t>(size)}) : std::nullopt;
  if (!question) return;
  if (const auto answer = router_.answer_at_once(*question))
    return send_answer(sockets_.dns, asker, *question, *answer);
  // A question that finds no room is dropped, and the resolver asks again.
  look_ups_.start([this, asker, asked = *question] {
    send_answer(sockets_.dns, asker, asked, router_.look_up(net::normal_host(asked.name).value_or("")));
  });
}

void Service::take_connection(int listener) {
  Fd socket(::accept4(listener, nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
  if (!socket) {
    if (errno != EAGAIN && errno != ECONNABORTED) std::this_thread::sleep_for(kPauseWhenExhausted);
    return;
  }
  const net::Endpoint dialled = net::local_endpoint(socket.get()).value_or(net::Endpoint{});
  if (connections_.start(
          [this, accepted = std::move(socket)]() mutable { serve_connection(proxy_, std::move(accepted)); }))
    return;
  reporter_.refused(dialled.address.text(), dialled.port, Rule::named("connections"),
                    fmt::format("a server may hold at most {} connections at once", kMostConnections));
}

void Service::serve_once() {
  if (::poll(watched_.data(), watched_.size(), -1) < 0)
    return std::this_thread::sleep_for(kPauseWhenExhausted);
  for (const pollfd& ready : watched_) {
    if (ready.revents == 0) continue;
    if (ready.fd == sockets_.dns) {
      take_question();
    } else if (ready.fd != sockets_.resets) {
      take_connection(ready.fd);
    } else if (const auto dialled = take_closed_port(ready.fd)) {
      router_.note_closed_port(*dialled);
    }
  }
}

}  // namespace bulkhead::egress

#include <poll.h>
#include <resolv.h>

#include <future>

#include "lib/net/authority.h"
#include "lib/net/client_hello.h"
#include "lib/net/dial.h"
#include "lib/net/dns.h"
#include "lib/net/reserved_ports.h"
#include "lib/net/socket_address.h"
#include "support/scratch.h"

namespace bulkhead::net {
namespace {

using testing::error_of;
using ::testing::HasSubstr;
using testing::must;

Deadline in_good_time() { return deadline_in(std::chrono::seconds(30)); }

std::pair<Stream, Stream> stream_pair() {
  auto [one, other] = must(make_socket_pair(SOCK_STREAM));
  return {Stream(std::move(one)), Stream(std::move(other))};
}

std::string read_to_end(Stream& stream) {
  std::string all;
  std::array<char, 4096> buffer{};
  while (const size_t size = must(stream.read(buffer, in_good_time()))) all.append(buffer.data(), size);
  return all;
}

// What the server saw named and then sent, or the client's error.
std::string handshake_outcome(const Identity& issuer, const Identity& trusted, const char* certified,
                              const char* wanted) {
  const testing::Scratch scratch;
  const Identity leaf = must(issue_certificate(issuer, certified));
  const TlsServer server = must(TlsServer::create(leaf.certificate, leaf.key));
  const TlsClient client({.files = {scratch.write("ca.pem", trusted.certificate)}});
  auto ends = stream_pair();
  const auto serving = std::async(std::launch::async, [&] {
    EXPECT_TRUE(must(opens_with_tls(ends.second, in_good_time())));
    const std::string named = must(peek_server_name(ends.second, in_good_time()));
    if (ends.second.accept_tls(server, in_good_time()) && ends.second.write("named " + named))
      ends.second.finish_writing();
  });
  const auto connected = ends.first.connect_tls(client, wanted, in_good_time());
  serving.wait();
  return connected ? read_to_end(ends.first) : connected.error().message;
}

TEST(Tls, VerifiesNameAndIssuer) {
  const Identity authority = must(make_authority());
  EXPECT_EQ(handshake_outcome(authority, authority, "a.example", "a.example"), "named a.example");
  EXPECT_EQ(handshake_outcome(authority, authority, "127.0.0.1", "127.0.0.1"), "named ");
  EXPECT_THAT(handshake_outcome(authority, authority, "a.example", "b.example"),
              HasSubstr("hostname mismatch"));
  EXPECT_THAT(handshake_outcome(authority, authority, "127.0.0.1", "127.0.0.2"),
              HasSubstr("address mismatch"));
  EXPECT_THAT(handshake_outcome(must(make_authority()), authority, "a.example", "a.example"),
              HasSubstr("not trusted"));
  EXPECT_FALSE(issue_certificate(authority, "a.example,DNS:b.example"));
}

// What a server that never blocks reads from a blocking client, and then how the stream ends.
std::string read_without_blocking(bool closes_properly) {
  const testing::Scratch scratch;
  const Identity authority = must(make_authority());
  const Identity leaf = must(issue_certificate(authority, "a.example"));
  const TlsServer server =
      must(TlsServer::load(scratch.write("chain.pem", leaf.certificate), scratch.write("key.pem", leaf.key)));
  const TlsClient client({.files = {scratch.write("ca.pem", authority.certificate)}});
  auto ends = stream_pair();
  std::array<char, 64> buffer{};
  must(ends.second.expect_tls(server));
  EXPECT_EQ(must(ends.second.try_read(buffer)).awaited, POLLIN);
  const auto sending = std::async(std::launch::async, [&] {
    must(ends.first.connect_tls(client, "a.example", in_good_time()));
    must(ends.first.write("hello"));
    if (closes_properly) return ends.first.finish_writing();
    ::shutdown(ends.first.fd(), SHUT_WR);
  });
  for (std::string received;;) {
    const auto progress = ends.second.try_read(buffer);
    if (!progress || progress->ended()) {
      sending.wait();
      return received + (progress ? ", ended" : ", cut short");
    }
    received.append(buffer.data(), progress->count);
    if (progress->awaited != 0) must(wait_ready(ends.second.fd(), progress->awaited, in_good_time()));
  }
}

TEST(Tls, AListenerReadsWithoutBlockingAndNoticesTruncation) {
  EXPECT_EQ(read_without_blocking(true), "hello, ended");
  EXPECT_EQ(read_without_blocking(false), "hello, cut short");
}

TEST(Tls, PeekRefusesWhatIsNoHello) {
  auto [client, server] = stream_pair();
  must(client.write(std::string_view("\x16\x03\x01\x00\x05\x01\x00\x00\x01x", 10)));
  EXPECT_THAT(error_of(peek_server_name(server, in_good_time())), HasSubstr("TLS hello"));
}

TEST(Stream, TimesOutAndGoesOn) {
  auto [one, other] = stream_pair();
  std::array<char, 8> buffer{};
  EXPECT_EQ(one.read(buffer, deadline_in(std::chrono::milliseconds(1))).error().code, ETIMEDOUT);
  EXPECT_TRUE(one.is_idle());
  must(other.write("b"));
  other.abort();
  one.unread("a");
  EXPECT_EQ(read_to_end(one), "ab");
  EXPECT_FALSE(one.is_idle());
  EXPECT_EQ(one.write("c").error().code, EPIPE);
}

TEST(Dial, TriesEachAddressWithinReach) {
  const Address listening = parse_address("127.0.0.1").value();
  const Address silent = parse_address("127.0.0.2").value();
  const Fd listener = must(listen_on({listening, 0}));
  const uint16_t port = must(local_endpoint(listener.get())).port;
  EXPECT_TRUE(connect_to({silent, listening}, port, in_good_time()));
  EXPECT_EQ(connect_to({silent}, port, in_good_time()).error().code, ECONNREFUSED);

  const Dialer dialer({});
  const Url url = must(parse_url(fmt::format("http://localhost:{}/", port)));
  EXPECT_TRUE(dialer.dial(url, Reach::private_too, in_good_time()));
  EXPECT_EQ(dialer.dial(url, Reach::public_only, in_good_time()).error().code, EACCES);
}

TEST(Dns, AnswersWhatGlibcAsks) {
  std::array<unsigned char, NS_PACKETSZ> buffer{};
  const int size = ::res_mkquery(ns_o_query, "Api.Example.com", ns_c_in, ns_t_a, nullptr, 0, nullptr,
                                 buffer.data(), NS_PACKETSZ);
  const std::string query(buffer.begin(), buffer.begin() + size);
  const DnsQuestion question = parse_dns_query(query).value();
  EXPECT_EQ(question.name, "Api.Example.com");
  for (size_t cut = 0; cut < query.size(); ++cut) EXPECT_FALSE(parse_dns_query(query.substr(0, cut)));

  std::vector<Address> addresses(100, Address::v4(0xcb007107));
  addresses.front() = parse_address("2001:db8::1").value();
  const std::string answer = make_dns_answer(question, DnsStatus::fine, addresses);
  EXPECT_LE(answer.size(), 512U);
  EXPECT_FALSE(parse_dns_query(answer));
  ns_msg message{};
  ns_rr record{};
  ASSERT_EQ(::ns_initparse(reinterpret_cast<const unsigned char*>(answer.data()),
                           static_cast<int>(answer.size()), &message),
            0);
  ASSERT_EQ(::ns_parserr(&message, ns_s_an, 0, &record), 0);
  EXPECT_EQ(ns_msg_id(message), question.id);
  EXPECT_STREQ(record.name, "Api.Example.com");
  EXPECT_EQ(::ns_get32(record.rdata), 0xcb007107);
}

TEST(ReservedPorts, LastWhileHeld) {
  const testing::Scratch scratch;
  const Folders folders{.state = scratch.path("state")};
  const Fd reservations = must(open_reservations(folders));
  Fd held = must(reserve_port(folders, 7000));
  EXPECT_TRUE(is_reserved(reservations.get(), 7000));
  EXPECT_FALSE(is_reserved(reservations.get(), 7001));
  held.close();
  EXPECT_FALSE(is_reserved(reservations.get(), 7000));
}

}  // namespace
}  // namespace bulkhead::net

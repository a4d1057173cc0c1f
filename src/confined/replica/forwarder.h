#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "confined/replica/link_connection.h"
#include "lib/http/http_server.h"

namespace bulkhead::serve {

// A replica's answer on its link when the user is not placed there. It has done nothing with the request.
inline constexpr int kMisdirected = 421;
// On the link: the address from which the request came to the replica that forwards it.
inline constexpr std::string_view kPeerHeader = "Bulkhead-Peer";

// Passes requests to other replicas, and their answers back. A request that may have arrived is never sent
// again.
class Forwarder {
 public:
  Forwarder(EventLoop& loop, net::SharedKeyTls tls) : loop_(loop), tls_(std::move(tls)) {}

  // Either `reply` gets an answer, or `on_untaken` runs: the other replica is known to have done nothing.
  void forward(const std::string& address, std::shared_ptr<const http::Request> request,
               const http::Reply& reply, std::function<void()> on_untaken);

  // Fails what is open at any other address. A replica that has lost its lease may never close a connection.
  void keep_only(const Strings& addresses);
  void end_listening();  // Ends the streams that would never end by themselves. Their clients connect again.
  void end_all();

 private:
  struct Exchange {
    std::string address;
    std::shared_ptr<const http::Request> request;
    http::Reply reply;
    std::function<void()> on_untaken;
    std::shared_ptr<LinkConnection> connection;
    http::Response response;  // Its body is what has not been passed on yet.
    bool is_stream = false;
  };

  Result<std::shared_ptr<LinkConnection>> connect(const std::string& address);
  static void take_head(Exchange& exchange, http::Head head, http::Framing framing);
  static void take_body(Exchange& exchange, std::string_view piece);
  void take_end(const std::shared_ptr<Exchange>& exchange, bool reusable);
  void take_failure(const std::shared_ptr<Exchange>& exchange, bool was_sent);
  std::vector<std::shared_ptr<Exchange>> open_exchanges() const { return {open_.begin(), open_.end()}; }

  EventLoop& loop_;
  net::SharedKeyTls tls_;
  std::unordered_set<std::shared_ptr<Exchange>> open_;
  std::unordered_map<std::string, std::vector<std::shared_ptr<LinkConnection>>> idle_;  // By address.
};

}  // namespace bulkhead::serve

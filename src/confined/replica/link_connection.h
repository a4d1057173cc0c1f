#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "lib/base/event_loop.h"
#include "lib/http/http_parser.h"
#include "lib/net/stream.h"
#include "lib/net/tls.h"

namespace bulkhead::serve {

// A request that meets a closing connection may or may not have arrived. So the side that sends closes an
// idle connection, after this long, and the other side waits longer than that, even when it drains.
inline constexpr auto kLinkIdleTime = std::chrono::seconds(2);

// One HTTP connection to another replica's link, on the event loop. It carries one request at a time.
class LinkConnection : public std::enable_shared_from_this<LinkConnection> {
 public:
  // Each may close the connection. on_end and on_failure come last, and only one of them.
  struct Handlers {
    std::function<void(http::Head head, http::Framing framing)> on_head;
    std::function<void(std::string_view piece)> on_body;
    std::function<void(bool reusable)> on_end;
    // Unless the whole request was sent, the other replica did nothing with it.
    std::function<void(bool was_sent)> on_failure;
  };

  // `address` is an IP address and a port. It only begins to connect.
  static Result<std::shared_ptr<LinkConnection>> open(EventLoop& loop, const net::SharedKeyTls& tls,
                                                      std::string_view address);
  LinkConnection(EventLoop& loop, net::Stream stream);

  void expect_no_body() { parser_.expect_no_body(); }  // Before a HEAD is sent.
  void send(std::string request, Handlers handlers);
  void pause(bool paused);  // Leaves the rest of the answer with the other replica meanwhile.
  void fail();              // As if it had broken.
  void close();             // No handler runs afterwards.
  bool is_closed() const { return is_closed_; }

 private:
  void write();
  void read();
  void update_watch();

  EventLoop& loop_;
  net::Stream stream_;
  Watch watch_;
  Timer deadline_;  // For the handshake, and between requests.
  http::Parser parser_{http::Parser::Reads::responses};
  std::shared_ptr<const Handlers> handlers_;  // Null between requests.
  std::string request_;
  size_t sent_ = 0;
  bool write_waits_to_read_ = false;
  bool keeps_alive_ = false;
  bool is_paused_ = false;
  bool is_closed_ = false;
};

}  // namespace bulkhead::serve

#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "confined/front/authenticator.h"
#include "confined/front/endpoint.h"
#include "confined/front/rate.h"

namespace bulkhead::serve {

// All that the front is given. It can open nothing more once it is confined.
struct FrontParts {
  policy::ServeSettings settings;
  std::string origin;  // Where clients find us.
  Strings servers;
  http::Listener listener;
  std::optional<http::Listener> metrics_listener;
  std::shared_ptr<const http::TlsIdentity> tls;
  std::string token_digest;
  std::unique_ptr<IssuerKeys> keys;
  Launcher launcher;
  std::function<void(const Event&, const std::string& user)> record;
};

// Routes HTTP requests, and admits those for /mcp/NAME before their bodies are read.
class Front {
 public:
  Front(EventLoop& loop, FrontParts parts);

  // Takes no more requests, and lets those under way finish within serve.limits.drain_seconds.
  void drain(const std::function<void()>& on_done);

 private:
  using Proceed = std::function<void()>;

  http::ServerOptions server_options();
  void screen(http::Request& request, const http::Reply& reply, const Proceed& proceed);
  void admit(const http::Request& request, const http::Reply& reply, const Proceed& proceed, bool may_wait);
  void handle(http::Request request, const http::Reply& reply);
  http::Response public_page(const http::Head& head) const;
  http::Response forbid(const Admission& admission, const Need& need);
  http::Response slow_down(const std::string& rule, int64_t seconds);
  void record(const Admission& admission, const Refusal& refused);

  EventLoop& loop_;
  FrontParts parts_;
  const policy::ServeSettings& settings_ = parts_.settings;
  Metrics metrics_;
  Authenticator authenticator_;
  RateLimiter requests_;
  RateLimiter failures_;
  Pool pool_;
  Endpoint endpoint_;
  http::Server server_;
  std::optional<http::Server> metrics_server_;
  Timer drain_deadline_;
};

}  // namespace bulkhead::serve

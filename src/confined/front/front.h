#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <unordered_set>

#include "confined/front/authenticator.h"
#include "confined/front/endpoint.h"
#include "confined/front/front_process.h"
#include "confined/front/oauth_pages.h"
#include "confined/front/rate.h"

namespace bulkhead::serve {

// How the front reaches the issuer, the supervisor and the journal.
struct FrontServices {
  std::shared_ptr<Issuer> issuer;  // Null without OAuth.
  Launcher launcher;
  std::function<void(const Event&, const std::string& user)> record;
};

// Routes HTTP requests, and admits those for /mcp and /mcp/NAME before their bodies are read.
class Front {
 public:
  Front(EventLoop& loop, FrontConfiguration configuration, FrontServices services);

  // Takes no more requests, and lets those under way finish within serve.limits.drain_seconds.
  void drain(const std::function<void()>& on_done);

 private:
  using Proceed = std::function<void()>;

  http::ServerOptions server_options();
  void screen(http::Request& request, const http::Reply& reply, const Proceed& proceed);
  void admit(Admission& admission, const Authenticated& caller, const http::Reply& reply,
             const Proceed& proceed);
  bool use_once(const UsedProof& proof);
  void handle(http::Request request, const http::Reply& reply);
  http::Response forbid(const Admission& admission, const Need& need);
  http::Response too_many_requests(const std::string& rule, int64_t seconds);
  void record(const Admission& admission, const Refusal& refused);

  EventLoop& loop_;
  FrontConfiguration configuration_;
  FrontServices services_;
  const policy::ServeSettings& settings_ = configuration_.settings;
  Metrics metrics_;
  Authenticator authenticator_;
  OAuthPages oauth_pages_;
  RateLimiter requests_;
  std::unordered_set<std::string> used_proofs_;
  std::deque<UsedProof> proofs_by_age_;
  Pool pool_;
  Endpoint endpoint_;
  http::Server server_;
  std::optional<http::Server> metrics_server_;
  Timer drain_deadline_;
};

}  // namespace bulkhead::serve

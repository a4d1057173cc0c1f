#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "confined/front/account_routes.h"
#include "confined/front/authenticator.h"
#include "confined/front/endpoint.h"
#include "confined/front/front_process.h"
#include "confined/front/oauth_pages.h"
#include "confined/front/rate.h"
#include "confined/replica/dispatcher.h"

namespace bulkhead::serve {

// How the front reaches the issuer, the supervisor, the record process and the journal.
struct FrontServices {
  std::shared_ptr<Issuer> issuer;  // Null without OAuth.
  Launcher launcher;
  HelperLauncher helper_launcher;
  ipc::Channel records;
  std::function<void(const Error&)> give_up;  // Ends the front.
  std::function<void(const Event&, const std::string& user)> record;
};

// Routes HTTP requests, and authenticates those for /mcp and /mcp/NAME before their bodies are read.
class Front {
 public:
  Front(EventLoop& loop, FrontConfiguration configuration, FrontServices services);

  // Takes no more requests, and lets those under way finish within serve.limits.drain_seconds.
  void drain(const std::function<void()>& on_done);

 private:
  using Proceed = std::function<void()>;

  using From = Dispatcher::From;

  // An authenticated request, on its way to the replica of its user.
  struct Arrival {
    Authenticated caller;
    std::string server;
    // Runs there, once the user's rate limit and the proof have been checked.
    void (Front::*serve)(const Arrival&, http::Request, const http::Reply&, std::shared_ptr<UserRecords>);
  };

  http::ServerOptions server_options();
  http::ServerOptions link_options();
  Dispatcher::Settings dispatcher_settings() const;
  Dispatcher::Local local_serving();
  void serve_metrics();
  http::Response status_page(const http::Head& head) const;

  void screen(http::Request& request, const http::Reply& reply, const Proceed& proceed);
  void handle(From from, http::Request request, const http::Reply& reply);
  bool refuses_for_rate(const std::string& user, const http::Reply& reply);
  void serve_here(http::Request request, const http::Reply& reply, std::shared_ptr<UserRecords> records);
  void serve_mcp(const Arrival& arrival, http::Request request, const http::Reply& reply,
                 std::shared_ptr<UserRecords> records);
  void serve_account(const Arrival& arrival, http::Request request, const http::Reply& reply,
                     std::shared_ptr<UserRecords> records);
  http::Response forbid(const Admission& admission, const Need& need);
  void record(const Admission& admission, const Refusal& refused);

  EventLoop& loop_;
  FrontConfiguration configuration_;
  FrontServices services_;
  const policy::ServeSettings& settings_ = configuration_.settings;
  Metrics metrics_;
  Authenticator authenticator_;
  OAuthPages oauth_pages_;
  AccountRoutes accounts_;
  RateLimiter requests_;
  Pool pool_;
  Endpoint endpoint_;
  Dispatcher dispatcher_;
  http::Server server_;
  std::optional<http::Server> link_server_;
  std::optional<http::Server> metrics_server_;
  bool is_draining_ = false;
  Timer drain_deadline_;
};

}  // namespace bulkhead::serve

#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "confined/front/account_pages.h"
#include "confined/front/rate.h"
#include "model/events/event.h"

namespace bulkhead::serve {

// All that is under /account/: the pages for a browser, and the API for a user's token. The front keeps
// nothing of it, so any replica answers.
class AccountRoutes {
 public:
  using Journal = std::function<void(const Event&, const std::string& user)>;

  AccountRoutes(EventLoop& loop, const FrontConfiguration& front, Authenticator& authenticator,
                HelperLauncher launch, const Journal& journal);

  static bool covers(std::string_view path) { return path.starts_with(accounts::kPagesPath); }

  // Each of these is for a path that it covers.
  static bool refuses_body(const http::Head& head, const http::Reply& reply);
  // The server that a path of the API is about, which is empty for all of them. Nothing for a page.
  static std::optional<std::string> api_server_in(std::string_view path);

  void serve_page(http::Request request, const http::Reply& reply);
  void serve_api(const http::Request& request, const http::Reply& reply, const std::string& server,
                 const Identity& identity);

 private:
  bool refuses_for_rate(const std::string& key, const http::Reply& reply);

  const FrontConfiguration& front_;
  Authenticator& authenticator_;
  AccountRecorder record_;
  RateLimiter requests_;  // Each request costs a process, so this is stricter than the limit for MCP.
  AccountHelpers helpers_;
  AccountPages pages_;
};

}  // namespace bulkhead::serve

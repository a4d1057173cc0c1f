#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "confined/front/authenticator.h"

namespace bulkhead::serve {

// The pages that need no token: the metadata under /.well-known, and the adapter's under /oauth.
class OAuthPages {
 public:
  OAuthPages(const FrontConfiguration& configuration, Issuer* issuer, Authenticator& authenticator);
  ~OAuthPages();

  bool covers(std::string_view path) const;

  // For a path that it covers. It answers, or calls `proceed` to have the body read and handle() called.
  void screen(const http::Request& request, const http::Reply& reply, const std::function<void()>& proceed);
  void handle(const http::Request& request, const http::Reply& reply);

 private:
  struct Pages;
  std::unique_ptr<Pages> pages_;  // Null without an issuer.
};

}  // namespace bulkhead::serve

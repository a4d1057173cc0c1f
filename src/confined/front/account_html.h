#pragma once

#include <string>
#include <string_view>

#include "lib/http/http_server.h"
#include "model/accounts/account_view.h"

// What a browser gets under /account/. No page has a script, can be framed or may be cached.
namespace bulkhead::serve {

// The names of the forms' fields.
inline constexpr std::string_view kFormTokenField = "form";
inline constexpr std::string_view kTermsField = "terms";
inline constexpr std::string_view kActionField = "action";
inline constexpr std::string_view kServeTokenField = "token";
inline constexpr std::string_view kSecretFieldPrefix = "secret.";

http::Response account_html(const accounts::AccountView& view, std::string_view subject,
                            std::string_view form_token);

// Asks for the token in serve's token file, where there is no issuer to sign in at.
http::Response token_prompt_html(std::string_view server);

// With a `server`, it links to that one's page.
http::Response notice_html(int status, std::string_view text, std::string_view server = {});

http::Response redirect_browser(std::string_view url);

}  // namespace bulkhead::serve

#include "confined/front/account_html.h"

#include <utility>

#include "lib/base/hash.h"

namespace bulkhead::serve {
namespace {

using accounts::Supplied;

constexpr std::string_view kAccountStyle =
    ":root{color-scheme:light dark}body{font:16px/1.5 system-ui,sans-serif;max-width:36rem;margin:3rem auto;"
    "padding:0 1rem;overflow-wrap:anywhere}label{font-weight:600}form{margin:1.5rem 0}p{margin:.4rem 0}"
    "input[type=password]{display:block;box-sizing:border-box;width:100%;margin:.4rem 0 1rem}"
    "input,button{font:inherit;padding:.4rem .8rem}";

std::string as_html(std::string_view text) {
  std::string html;
  for (const char c : visible(text, 2000))
    html += std::string_view("&<>\"'").contains(c) ? fmt::format("&#{};", int{c}) : std::string(1, c);
  return html;
}

http::Response with_browser_guards(http::Response response) {
  // It has no form-action, which browsers also apply to the redirect to an authorization server.
  response.headers.add("Content-Security-Policy",
                       fmt::format("default-src 'none'; style-src 'sha256-{}'; base-uri 'none'; "
                                   "frame-ancestors 'none'",
                                   to_base64(sha256(kAccountStyle))));
  response.headers.add("X-Frame-Options", "DENY");
  response.headers.set("X-Content-Type-Options", "nosniff");
  response.headers.set("Cache-Control", "no-store");
  // With no-referrer, a browser would also withhold the Origin of our own forms.
  response.headers.add("Referrer-Policy", "same-origin");
  response.headers.add("Cross-Origin-Opener-Policy", "same-origin");
  return response;
}

http::Response whole_page(int status, std::string_view title, std::string_view body) {
  return with_browser_guards(http::make_response(
      status, "text/html; charset=utf-8",
      fmt::format("<!doctype html>\n<html lang=\"en\"><meta charset=\"utf-8\">"
                  "<meta name=\"viewport\" content=\"width=device-width,initial-scale=1\">"
                  "<title>{0}</title><style>{1}</style>\n<main><h1>{0}</h1>\n{2}</main></html>\n",
                  as_html(title), kAccountStyle, body)));
}

std::string password_input(std::string_view name, bool required) {
  return fmt::format(R"(<input type="password" id="{0}" name="{0}" autocomplete="off"{1}>)", as_html(name),
                     required ? " required" : "");
}

std::string secret_field(const accounts::SecretView& secret) {
  const std::string name = fmt::format("{}{}", kSecretFieldPrefix, secret.name);
  std::string html = fmt::format(R"(<label for="{}">{}</label>)", as_html(name), as_html(secret.name));
  if (!secret.hint.empty()) html += fmt::format("<p>{}</p>", as_html(secret.hint));
  html += fmt::format("<p>It is sent only to {}.</p>", as_html(secret.sent_to));
  if (secret.state == Supplied::set)
    html +=
        fmt::format("<p>Stored on {}. Leave it empty to keep it.</p>", as_html(secret.updated.substr(0, 10)));
  if (secret.state == Supplied::moved) {
    html +=
        "<p><strong>That has changed since you stored it, so it is not in use.</strong> To agree, leave it "
        "empty and save.</p>";
  }
  return html + password_input(name, secret.state == Supplied::missing) + "\n";
}

}  // namespace

http::Response account_html(const accounts::AccountView& view, std::string_view subject,
                            std::string_view form_token) {
  const auto form = [&](std::string_view action, std::string_view fields, std::string_view button) {
    return fmt::format(R"(<form method="post"><input type="hidden" name="{}" value="{}">{})"
                       R"(<button name="{}" value="{}">{}</button></form>)"
                       "\n",
                       kFormTokenField, as_html(form_token), fields, kActionField, action, as_html(button));
  };
  std::string body = fmt::format(
      "<p>You are signed in as <strong id=\"user\">{}</strong>. What you supply here is used only for your "
      "own "
      "calls.</p>\n<p id=\"state\" role=\"status\">{}</p>\n",
      as_html(subject),
      view.is_complete() ? "Connected. You can go back to your AI client." : "Not connected yet.");
  std::string fields;
  bool holds_any = view.login == Supplied::set;
  bool has_secrets = true;
  for (const accounts::SecretView& secret : view.secrets) {
    fields += secret_field(secret);
    holds_any |= secret.state != Supplied::missing;
    has_secrets &= secret.state == Supplied::set;
  }
  if (!fields.empty()) {
    fields += fmt::format(R"(<input type="hidden" name="{}" value="{}">)", kTermsField, view.terms());
    body += form("save", fields, "Save");
  }
  if (view.login && has_secrets) {
    body += form("login", "",
                 fmt::format("Sign in to {}{}", view.server, view.login == Supplied::set ? " again" : ""));
  }
  if (holds_any) body += form("forget", "", "Disconnect");
  return whole_page(200, fmt::format("Your account for {}", view.server), body);
}

http::Response token_prompt_html(std::string_view server) {
  return whole_page(200, fmt::format("Your account for {}", server),
                    fmt::format(R"(<form method="post"><label for="{}">The token with which your AI client )"
                                R"(reaches this server</label>{}<button>Continue</button></form>)",
                                kServeTokenField, password_input(kServeTokenField, true)));
}

http::Response notice_html(int status, std::string_view text, std::string_view server) {
  std::string body = fmt::format("<p role=\"alert\">{}</p>\n", as_html(text));
  if (!server.empty()) {
    body += fmt::format("<p><a href=\"{}\">Go to your account for {}</a></p>\n",
                        as_html(accounts::page_url("", server)), as_html(server));
  }
  return whole_page(status, "That did not work", body);
}

http::Response redirect_browser(std::string_view url) {
  http::Response response{.status = 303};
  response.headers.add("Location", url);
  return with_browser_guards(std::move(response));
}

}  // namespace bulkhead::serve

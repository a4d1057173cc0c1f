#include "confined/front/sign_in_adapter.h"

#include <algorithm>
#include <map>
#include <utility>

#include "lib/base/hash.h"
#include "lib/json/document.h"

namespace bulkhead::serve {
namespace {

constexpr int kSignInSeconds = 600;
constexpr size_t kLongestCookieValue = 3900;  // Browsers keep 4096 bytes, with the name.

http::Response uncached(http::Response response) {
  response.headers.add("Cache-Control", "no-store");
  return response;
}

http::Response stop_sign_in(std::string_view why) { return uncached(http::text_response(400, why)); }

http::Response redirect_to(std::string_view uri, const net::Parameters& parameters) {
  http::Response response{.status = 303};
  response.headers.add("Location", fmt::format("{}{}{}", uri, uri.contains('?') ? '&' : '?',
                                               net::encode_parameters(parameters)));
  response.headers.add("Referrer-Policy", "no-referrer");
  return uncached(std::move(response));
}

bool is_pkce_challenge(std::string_view text) {
  return text.size() == 43 && to_base64url(from_base64(text).value_or("")) == text;
}

std::string_view cookie_value(const http::Headers& headers, std::string_view name) {
  for (const http::Header& field : headers.fields) {
    if (ascii_lower(field.name) != "cookie") continue;
    for (const std::string_view part : split(field.value, ';')) {
      const std::string_view pair = trim(part);
      if (pair.starts_with(name) && pair.substr(name.size()).starts_with('='))
        return pair.substr(name.size() + 1);
    }
  }
  return {};
}

std::string as_html_text(std::string_view text) {
  return replace_all(replace_all(text, "&", "&amp;"), "<", "&lt;");
}

// The form has no action, so it is posted to the page's own address, which holds the request.
http::Response consent_page(std::string_view resource, std::string_view return_uri, const Strings& scopes) {
  const auto url = net::parse_url(return_uri);
  const std::string who = url && url->secure() ? "The site " + url->host : "A program on this computer";
  http::Response response = http::make_response(
      200, "text/html; charset=utf-8",
      fmt::format(R"(<!doctype html>
<html lang="en"><meta name="viewport" content="width=device-width"><title>Sign in</title>
<style>body {{ font: 1rem/1.5 system-ui; max-width: 36rem; margin: 4rem auto; padding: 0 1rem; overflow-wrap: anywhere }}
button {{ font: inherit; padding: .4rem 1.2rem }}</style>
<h1>{} asks to use tools as you</h1>
<dl><dt>Server<dd>{}<dt>Scopes<dd>{}<dt>Your sign-in is sent to<dd>{}</dl>
<p>Continue only if you have just started this yourself. Otherwise, close this page.
<form method="post"><button>Continue to sign in</button></form></html>
)",
                  as_html_text(who), as_html_text(resource),
                  as_html_text(scopes.empty() ? "none" : join(scopes, " ")), as_html_text(return_uri)));
  response.headers.add("Content-Security-Policy",
                       "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'");
  response.headers.add("Referrer-Policy",
                       "same-origin");  // With no-referrer, the form's Origin would be null.
  return uncached(std::move(response));
}

}  // namespace

// The parameters of a query or a body. RFC 6749 allows each once, and takes an empty one as missing.
class SignInAdapter::Form {
 public:
  explicit Form(std::string_view text) {
    for (auto& [name, value] : net::decode_parameters(text)) {
      if (!value.empty() && !values_.try_emplace(name, std::move(value)).second) repeats_ = true;
    }
  }

  bool repeats() const { return repeats_; }
  bool has(const std::string& name) const { return values_.contains(name); }
  std::string operator[](const std::string& name) const { return has(name) ? values_.at(name) : ""; }

  net::Parameters only(const Strings& names) const {
    net::Parameters chosen;
    for (const std::string& name : names) {
      if (has(name)) chosen.emplace_back(name, values_.at(name));
    }
    return chosen;
  }

 private:
  std::map<std::string, std::string> values_;
  bool repeats_ = false;
};

http::Response oauth_error(int status, std::string_view error, std::string_view description) {
  return uncached(http::make_response(
      status, "application/json", to_json(JsonObject{{"error", error}, {"error_description", description}})));
}

http::Response SignInAdapter::metadata() const {
  JsonObject metadata = {{"issuer", url("")},
                         {"authorization_endpoint", url("/authorize")},
                         {"token_endpoint", url("/token")},
                         {"registration_endpoint", url("/register")},
                         {"response_types_supported", to_json_array({"code"})},
                         {"response_modes_supported", to_json_array({"query"})},
                         {"grant_types_supported", to_json_array({"authorization_code", "refresh_token"})},
                         {"token_endpoint_auth_methods_supported", to_json_array({"none"})},
                         {"code_challenge_methods_supported", to_json_array({"S256"})},
                         {"authorization_response_iss_parameter_supported", true}};
  if (const Strings scopes = known_scopes(); !scopes.empty())
    metadata["scopes_supported"] = to_json_array(scopes);
  return http::make_response(200, "application/json", to_json(metadata));
}

bool SignInAdapter::may_return_to(std::string_view uri) const {
  if (holds(settings_.redirect_uris, uri)) return true;
  const auto asked = net::parse_url(uri);
  if (!asked || !uri.starts_with("http://") || uri.contains('#') || uri.contains('@')) return false;
  // A program listens on whichever port is free (RFC 8252). The policy allows http only on loopback.
  return std::ranges::any_of(settings_.redirect_uris, [&](const std::string& allowed) {
    const auto local = net::parse_url(allowed);
    return local && !local->secure() && local->host == asked->host &&
           (local->target() == "/" || local->target() == asked->target());
  });
}

http::Response SignInAdapter::register_client(std::string body) const {
  const auto request = json::Document::parse(std::move(body));
  if (!request || !request->root()["redirect_uris"].is_array()) {
    return oauth_error(400, "invalid_client_metadata", "the body must be JSON with redirect_uris");
  }
  // VS Code registers several URIs and uses one, so those that are not allowed are only left out.
  Strings uris;
  for (const json::Value uri : request->root()["redirect_uris"]) {
    if (may_return_to(uri.text())) uris.push_back(uri.text());
  }
  if (uris.empty())
    return oauth_error(400, "invalid_redirect_uri",
                       "the operator must add this client's redirect URI to auth.adapter.redirect_uris");
  const JsonObject client = {{"client_id", settings_.client_id},
                             {"redirect_uris", to_json_array(uris)},
                             {"token_endpoint_auth_method", "none"},
                             {"grant_types", to_json_array({"authorization_code", "refresh_token"})},
                             {"response_types", to_json_array({"code"})}};
  return uncached(http::make_response(201, "application/json", to_json(client)));
}

Strings SignInAdapter::known_scopes() const {
  Strings known = resources_.scopes(nullptr, "", {});
  const auto add = [&](const Strings& scopes) {
    for (const std::string& scope : scopes) {
      if (std::string requested = requested_scope(auth_, scope); !holds(known, requested))
        known.push_back(std::move(requested));
    }
  };
  add(auth_.default_scopes);
  for (const policy::AccessRule& rule : auth_.access) add(rule.scopes);
  return known;
}

// Only scopes that the policy names are passed on, so that the shared client gets no token for another API.
Strings SignInAdapter::scopes_to_ask(const Form& form) const {
  const Strings known = known_scopes();
  const std::string asked = form["scope"];
  Strings scopes;
  for (const std::string_view word : split(asked, ' ')) {
    const std::string scope = requested_scope(auth_, word);
    if (holds(known, scope) && !holds(scopes, scope)) scopes.push_back(scope);
  }
  if (scopes.empty())
    scopes = resources_.scopes(nullptr, resources_.server_at(form["resource"]).value_or(""), {});
  for (const std::string& scope : settings_.add_scopes) {
    if (!holds(scopes, scope)) scopes.push_back(scope);
  }
  return scopes;
}

void SignInAdapter::add_resource(const Form& form, net::Parameters& parameters) const {
  if (!settings_.drop_resource && form.has("resource")) parameters.emplace_back("resource", form["resource"]);
}

http::Response SignInAdapter::return_to_client(const Form& client, net::Parameters answer) const {
  if (client.has("state")) answer.emplace_back("state", client["state"]);
  answer.emplace_back("iss", url(""));
  return redirect_to(client["redirect_uri"], answer);
}

// No other host can set a cookie with the prefix __Host-, which browsers take only over TLS.
std::string SignInAdapter::cookie_name(std::string_view state) const {
  return fmt::format("{}bulkhead-sign-in-{}", front_.origin.starts_with("https:") ? "__Host-" : "",
                     to_hex(sha256(state).substr(0, 16)));
}

std::string SignInAdapter::cookie(std::string_view state, std::string_view value, int seconds) const {
  return fmt::format("{}={}; Max-Age={}; Path=/; HttpOnly; SameSite=Lax{}", cookie_name(state), value,
                     seconds, front_.origin.starts_with("https:") ? "; Secure" : "");
}

http::Response SignInAdapter::authorize(const http::Head& head, const net::Url& issuer_endpoint) const {
  const Form form(head.query());
  if (form.repeats()) return stop_sign_in("a parameter of this sign-in is given twice");
  if (form["client_id"] != settings_.client_id) {
    return stop_sign_in(
        "this client's registration is not known here; remove the server from the client, and add it again");
  }
  if (!may_return_to(form["redirect_uri"])) {
    return stop_sign_in("this sign-in would be sent to an address that is not in auth.adapter.redirect_uris");
  }
  const auto refuse = [&](const std::string& error, const std::string& why) {
    return return_to_client(form, {{"error", error}, {"error_description", why}});
  };
  if (form["response_type"] != "code")
    return refuse("unsupported_response_type", "response_type must be code");
  if (form["code_challenge_method"] != "S256" || !is_pkce_challenge(form["code_challenge"])) {
    return refuse("invalid_request", "PKCE with S256 is required");
  }
  if (form.has("resource") && !resources_.is_ours(form["resource"]))
    return refuse("invalid_target", "the resource is not served here");
  const std::string under_way = to_base64url(net::encode_parameters(form.only({"redirect_uri", "state"})));
  if (under_way.size() > kLongestCookieValue) return stop_sign_in("this sign-in's state is too long");

  const Strings scopes = scopes_to_ask(form);
  if (head.method != "POST" && !settings_.skip_consent) {
    // Most issuers give a token for all our servers, whichever `resource` names, so the page names them all.
    return consent_page(front_.origin, form["redirect_uri"], scopes);
  }
  if (head.method == "POST" && head.headers.get("Origin") != front_.origin) {
    return uncached(http::text_response(403, "only the sign-in page itself can confirm a sign-in"));
  }
  // `prompt` is not passed on: clients force consent with it, which Entra then asks of an administrator.
  net::Parameters parameters =
      form.only({"client_id", "response_type", "code_challenge", "code_challenge_method", "login_hint"});
  const std::string state = to_base64url(random_bytes(24));
  parameters.emplace_back("redirect_uri", url("/callback"));
  parameters.emplace_back("state", state);
  if (!scopes.empty()) parameters.emplace_back("scope", join(scopes, " "));
  add_resource(form, parameters);
  http::Response response = redirect_to(issuer_endpoint.text(), parameters);
  response.headers.add("Set-Cookie", cookie(state, under_way, kSignInSeconds));
  return response;
}

http::Response SignInAdapter::callback(const http::Head& head, bool issuer_sends_iss) const {
  const Form answer(head.query());
  const Form client(from_base64(cookie_value(head.headers, cookie_name(answer["state"]))).value_or(""));
  if (answer.repeats() || !may_return_to(client["redirect_uri"])) {
    // Whoever began it can redeem the code, so it must not stay in the address bar to be passed on.
    if (!head.query().empty()) return redirect_to(url("/callback"), {});
    return stop_sign_in(
        "this sign-in was not started in this browser, or took more than ten minutes; if someone sent you "
        "here, send them nothing back, and otherwise start it again from the client");
  }
  if ((issuer_sends_iss || answer.has("iss")) && answer["iss"] != auth_.issuer) {
    return stop_sign_in("this answer does not come from auth.issuer");
  }
  if (!answer.has("error") && !answer.has("code"))
    return stop_sign_in("the issuer sent neither a code nor an error");
  http::Response response = return_to_client(
      client, answer.has("error") ? answer.only({"error", "error_description"}) : answer.only({"code"}));
  response.headers.add("Set-Cookie", cookie(answer["state"], "", 0));
  return response;
}

std::expected<std::string, http::Response> SignInAdapter::token_form(std::string_view body) const {
  const auto refuse = [](std::string_view error, std::string_view why) {
    return std::unexpected(oauth_error(400, error, why));
  };
  const Form form(body);
  if (form.repeats()) return refuse("invalid_request", "a parameter is given twice");
  if (form.has("client_id") && form["client_id"] != settings_.client_id)
    return refuse("invalid_client", "register again");
  if (form.has("resource") && !resources_.is_ours(form["resource"]))
    return refuse("invalid_target", "the resource is not served here");

  net::Parameters parameters;
  if (form["grant_type"] == "authorization_code") {
    if (!form.has("code") || !form.has("code_verifier"))
      return refuse("invalid_request", "code and code_verifier are required");
    parameters = form.only({"grant_type", "code", "code_verifier"});
    parameters.emplace_back("redirect_uri", url("/callback"));
  } else if (form["grant_type"] == "refresh_token") {
    parameters = form.only({"grant_type", "refresh_token"});
    if (form.has("scope")) parameters.emplace_back("scope", join(scopes_to_ask(form), " "));
  } else {
    return refuse("unsupported_grant_type", "only authorization_code and refresh_token are passed on");
  }
  parameters.emplace_back("client_id", settings_.client_id);
  add_resource(form, parameters);
  return net::encode_parameters(parameters);
}

}  // namespace bulkhead::serve

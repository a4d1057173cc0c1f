#include "confined/front/account_routes.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "confined/front/account_html.h"
#include "confined/front/resources.h"
#include "lib/json/document.h"

namespace bulkhead::serve {
namespace {

using accounts::AccountAnswer;
using accounts::AccountView;

// Its values take no more room in the request to a helper, which must also hold the user.
constexpr size_t kLargestAccountBody = 96 << 10;

// /account/SERVER/REST
struct AccountPath {
  std::string server;
  std::string_view rest;

  explicit AccountPath(std::string_view path) {
    path.remove_prefix(accounts::kPagesPath.size());
    server = path.substr(0, path.find('/'));
    rest = path.substr(std::min(path.size(), server.size() + 1));
  }
};

http::Response api_response(int status, const Json& body) {
  http::Response response = http::make_response(status, "application/json", to_json(body));
  response.headers.set("Cache-Control", "no-store");
  return response;
}

http::Response api_error(int status, std::string_view reason) {
  return api_response(status, JsonObject{{"error", reason}});
}

JsonObject account_to_json(const AccountView& view, std::string_view origin) {
  JsonArray secrets;
  for (const accounts::SecretView& secret : view.secrets) {
    secrets.push_back(JsonObject{{"name", secret.name},
                                 {"state", spelling(secret.state)},
                                 {"sent_to", secret.sent_to},
                                 {"updated", secret.updated.empty() ? Json() : Json(secret.updated)}});
  }
  return {{"server", view.server},
          {"connected", view.is_complete()},
          {"page", accounts::page_url(origin, view.server)},
          {"secrets", std::move(secrets)},
          {"login", view.login ? Json(spelling(*view.login)) : Json()}};
}

Result<accounts::SetSecrets> read_secrets_body(const http::Request& request) {
  const auto malformed = [] { return fail(R"(send application/json: {{"secrets": {{"NAME": "VALUE"}}}})"); };
  const auto document = json::Parser().parse(request.body);
  if (request.head.headers.media_type() != "application/json" || !document) return malformed();
  const json::Value given = document->root()["secrets"];
  if (!given.is_object() || given.size() == 0) return malformed();
  accounts::SetSecrets secrets;
  for (const json::Value value : given) {
    if (value.text().empty())
      return fail("each value must be a string that is not empty; DELETE removes them");
    secrets.values[value.key().text()] = value.text();
  }
  return secrets;
}

// Whether the token's audience opens the server, at its own URL or at /mcp.
bool is_meant_for(const FrontConfiguration& front, const Identity& identity, std::string_view server) {
  const Resources resources(front);
  const auto opens = [&](const std::string& audience) {
    return resources.accepts(audience, server) || resources.accepts(audience, "");
  };
  return front.settings.auth.issuer.empty() || std::ranges::any_of(identity.audiences, opens);
}

}  // namespace

AccountRoutes::AccountRoutes(EventLoop& loop, const FrontConfiguration& front, Authenticator& authenticator,
                             HelperLauncher launch, const Journal& journal)
    : front_(front),
      authenticator_(authenticator),
      record_([journal](const std::string& user, const std::string& server, const std::string& what) {
        journal({EventKind::approval, Verdict::allow, server, Rule::named("accounts"), "the user " + what},
                user);
      }),
      requests_(front.settings.limits.failures_per_minute),
      helpers_(loop, std::move(launch)),
      pages_(front, authenticator, helpers_, record_) {}

bool AccountRoutes::refuses_for_rate(const std::string& key, const http::Reply& reply) {
  const int64_t seconds = requests_.seconds_to_wait(key, Clock::now());
  if (seconds == 0) {
    requests_.spend(key, Clock::now());
    return false;
  }
  http::Response response = http::text_response(429, "too many requests (serve.limits.failures_per_minute)");
  response.headers.add("Retry-After", std::to_string(seconds));
  reply.send(std::move(response));
  return true;
}

bool AccountRoutes::refuses_body(const http::Head& head, const http::Reply& reply) {
  const int64_t length = parse_integer(head.headers.get("Content-Length")).value_or(0);
  if (!head.headers.find("Transfer-Encoding") && std::cmp_less_equal(length, kLargestAccountBody))
    return false;
  reply.send(http::text_response(length == 0 ? 411 : 413,
                                 fmt::format("send a Content-Length of at most {}", kLargestAccountBody)));
  return true;
}

std::optional<std::string> AccountRoutes::api_server_in(std::string_view path) {
  const AccountPath parts(path);
  if (parts.rest != (parts.server.empty() ? "" : "credentials")) return std::nullopt;
  return parts.server;
}

void AccountRoutes::serve_page(http::Request request, const http::Reply& reply) {
  const std::string_view whole = request.head.path();
  const AccountPath path(whole);
  const std::string& method = request.head.method;
  if (whole.substr(accounts::kPagesPath.size()) == kNotStartedHerePath) {
    return reply.send(notice_html(
        403,
        "This sign-in was not started in this browser, or could not be finished, so nothing was connected. "
        "If someone sent you here, send them nothing back. Otherwise open your AI client's link again."));
  }
  request.peer = authenticator_.client_address(request.head, request.peer);
  if (path.rest == "callback" && requests_.seconds_to_wait(request.peer, Clock::now()) > 0)
    return reply.send(disown_answer());
  if (refuses_for_rate(request.peer, reply)) return;
  if (method == "GET" && whole == accounts::sign_in_callback_url(""))
    return pages_.finish_sign_in(request, reply);
  if (holds(front_.servers, path.server)) {
    if (method == "GET" && path.rest.empty()) return pages_.show(request, reply, path.server);
    if (method == "POST" && path.rest.empty()) return pages_.take_form(request, reply, path.server);
    if (method == "GET" && path.rest == "callback") return pages_.finish_login(request, reply, path.server);
  }
  reply.send(notice_html(404, "There is no such page."));
}

void AccountRoutes::serve_api(const http::Request& request, const http::Reply& reply,
                              const std::string& server, const Identity& identity) {
  if (refuses_for_rate("user " + identity.user, reply)) return;
  if (!server.empty() && !holds(front_.servers, server))
    return reply.send(api_error(404, "there is no such server"));
  if (!server.empty() && !permit_for(front_.settings.auth, identity, server).server)
    return reply.send(authenticator_.forbid(identity, server, server, {}).response);

  accounts::AccountRequest call{.server = server, .user = identity.user};
  const std::string& method = request.head.method;
  std::string change;
  if (method == "GET" && server.empty()) {
    accounts::ListAccounts list;
    std::ranges::copy_if(front_.servers, std::back_inserter(list.servers), [&](const std::string& name) {
      return is_meant_for(front_, identity, name) && permit_for(front_.settings.auth, identity, name).server;
    });
    call.action = std::move(list);
  } else if (method == "GET") {
    call.action = accounts::ShowAccount{};
  } else if (method == "PUT" && !server.empty()) {
    auto secrets = read_secrets_body(request);
    if (!secrets) return reply.send(api_error(400, secrets.error().message));
    call.action = *std::move(secrets);
    change = "stored their secrets";
  } else if (method == "DELETE" && !server.empty()) {
    call.action = accounts::ForgetAccount{};
    change = "removed their credentials";
  } else {
    http::Response response = api_error(405, "this method is not allowed here");
    response.headers.add("Allow", server.empty() ? "GET" : "GET, PUT, DELETE");
    return reply.send(std::move(response));
  }
  helpers_.ask(call, [this, reply, change, server, user = call.user](const AccountAnswer& answer) {
    if (const auto* declined = std::get_if<accounts::Declined>(&answer))
      return reply.send(api_error(http_status(declined->objection), declined->reason));
    if (!change.empty()) record_(user, server, change + ", through the API");
    if (const auto* view = std::get_if<AccountView>(&answer))
      return reply.send(api_response(200, account_to_json(*view, front_.origin)));
    JsonArray all;
    for (const AccountView& view : std::get<std::vector<AccountView>>(answer))
      all.push_back(account_to_json(view, front_.origin));
    reply.send(api_response(200, JsonObject{{"accounts", std::move(all)}}));
  });
}

}  // namespace bulkhead::serve

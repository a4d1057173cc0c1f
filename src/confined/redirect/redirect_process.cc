#include "confined/redirect/redirect_process.h"

#include <map>
#include <optional>
#include <string>
#include <utility>

#include "lib/base/event_loop.h"
#include "lib/http/http_server.h"
#include "lib/net/url.h"
#include "model/oauth/fetch_messages.h"

namespace bulkhead::auth {
namespace {

AuthorizationResponse parse_redirect_query(std::string_view query) {
  const net::Parameters parameters = net::decode_parameters(query);
  const std::map<std::string, std::string> fields(parameters.begin(), parameters.end());
  const auto field = [&](const char* name) {
    return fields.contains(name) ? std::optional(fields.at(name)) : std::nullopt;
  };
  return {.state = field("state").value_or(""),
          .code = field("code").value_or(""),
          .issuer = field("iss"),
          .error = field("error"),
          .error_description = field("error_description").value_or(""),
          .repeats_parameter = fields.size() != parameters.size()};
}

Result<RedirectVerdict> ask_for_verdict(const ipc::Channel& login, std::string_view path,
                                        const http::Head& request) {
  if (request.path() != path) return RedirectVerdict::not_this_login;
  TRY(login.send<AuthorizationResponse>(parse_redirect_query(request.query())));
  return login.receive<RedirectVerdict>();
}

http::Response page_for(RedirectVerdict verdict) {
  if (verdict == RedirectVerdict::accepted)
    return http::text_response(200, "bulkhead has the answer. You can close this page.");
  if (verdict == RedirectVerdict::failed)
    return http::text_response(400, "The login failed. The terminal says why.");
  return http::text_response(404, "This is not the answer that bulkhead is waiting for.");
}

}  // namespace

int run_redirect_listener(Fd listener, std::string_view path, const ipc::Channel& login) {
  const auto loop = EventLoop::create();
  if (!loop) return 1;
  bool finished = false;
  const auto on_request = [&](const http::Request& request, const http::Reply& reply) {
    if (finished) return reply.send(page_for(RedirectVerdict::not_this_login));
    const RedirectVerdict verdict =
        ask_for_verdict(login, path, request.head).value_or(RedirectVerdict::failed);
    reply.send(page_for(verdict));
    finished = verdict != RedirectVerdict::not_this_login;
    if (finished) (*loop)->stop();
  };
  http::Server server(**loop, std::move(listener), {.connections = 32}, on_request);
  (*loop)->run();
  return 0;
}

AuthorizationResponse parse_pasted_address(std::string_view line) {
  line = trim(line.substr(0, line.find('#')));
  return parse_redirect_query(line.substr(line.find('?') + 1));
}

}  // namespace bulkhead::auth

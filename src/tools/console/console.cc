#include "tools/console/console.h"

#include <algorithm>
#include <csignal>

#include "host/trust/waiting.h"
#include "lib/base/embedded.h"
#include "lib/base/hash.h"
#include "lib/net/reserved_ports.h"
#include "lib/net/url.h"
#include "tools/console/live_journal.h"
#include "tools/console/overview.h"

namespace bulkhead {
std::span<const EmbeddedFile> console_page_files();
}

namespace bulkhead::console {
namespace {

constexpr int64_t kLargestPage = 5000;

http::Headers guarded_headers(std::string_view content_type) {
  return {
      {{"Content-Type", std::string(content_type)},
       {"Content-Security-Policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; "
        "trusted-types 'none'"},
       {"Cache-Control", "no-store"},
       {"Cross-Origin-Opener-Policy", "same-origin"},
       {"Cross-Origin-Resource-Policy", "same-origin"},
       {"Referrer-Policy", "no-referrer"},
       {"X-Content-Type-Options", "nosniff"}}};
}

http::Response json_answer(int status, const Json& body) {
  return {status, guarded_headers("application/json"), to_json(body)};
}

http::Response error_answer(int status, std::string_view message) {
  return {status, guarded_headers("text/plain; charset=utf-8"), visible(message) + "\n"};
}

http::Response page_file(std::string_view name) {
  const auto files = console_page_files();
  const auto file = std::ranges::find(files, name, &EmbeddedFile::name);
  if (file == files.end()) return error_answer(404, "There is no such page.");
  const std::string_view type = name.ends_with(".js")    ? "text/javascript"
                                : name.ends_with(".css") ? "text/css"
                                : name.ends_with(".svg") ? "image/svg+xml"
                                                         : "text/html";
  return {200, guarded_headers(fmt::format("{}; charset=utf-8", type)), std::string(file->bytes)};
}

std::string query_value(const http::Head& head, std::string_view name) {
  for (auto& [key, value] : net::decode_parameters(head.query())) {
    if (key == name) return std::move(value);
  }
  return "";
}

journal::Filter filter_in(const http::Head& head) {
  const auto list = [&](std::string_view name) {
    const std::string value = query_value(head, name);
    const auto parts = split(value, ',');
    return value.empty() ? Strings() : Strings(parts.begin(), parts.end());
  };
  return {.server = query_value(head, "server"),
          .kinds = list("kind"),
          .verdicts = list("verdict"),
          .text = query_value(head, "text")};
}

class Routes {
 public:
  Routes(EventLoop& loop, const Caller& caller, const Settings& settings)
      : caller_(caller), settings_(settings), live_(loop, caller.folders) {}

  const std::string& token() const { return token_; }

  // Scripts and styles are the same for everyone; all else needs the token. It is never a cookie, which a
  // browser would also send to every other port of this host.
  void handle(const http::Request& request, const http::Reply& reply) {
    const http::Head& head = request.head;
    const std::string_view path = head.path();
    const bool is_api = path.starts_with("/api/");
    const bool is_asset =
        !is_api && (path.ends_with(".js") || path.ends_with(".css") || path.ends_with(".svg"));
    const bool has_token = is_api
                               ? equal_in_constant_time(head.headers.get("Authorization"), "Bearer " + token_)
                               : equal_in_constant_time(query_value(head, "token"), token_);
    if (!is_asset && !has_token) {
      return reply.send(
          error_answer(401, "Open the whole address that `bulkhead console` printed: it holds the token."));
    }
    if (head.method != (path == "/api/answer" ? "POST" : "GET"))
      return reply.send(error_answer(405, "Wrong method."));
    if (!is_api) return reply.send(page_file(path == "/" ? "index.html" : path.substr(1)));

    if (path == "/api/journal/live") {
      const auto following = live_.follow(filter_in(head), reply, guarded_headers("application/x-ndjson"));
      if (!following) reply.send(error_answer(503, following.error().message));
      return;
    }
    auto response = call_api(request);
    reply.send(response ? std::move(*response) : error_answer(409, response.error().message));
  }

 private:
  Result<http::Response> call_api(const http::Request& request) const {
    const std::string_view path = request.head.path();
    if (path == "/api/waiting") return list_waiting();
    if (path == "/api/answer") return answer(parse_json(request.body).value_or(Json()));
    if (path == "/api/journal") return journal_page(request.head);
    if (path != "/api/overview") return error_answer(404, "There is no such page.");
    if (settings_.check_launches) settings_.check_launches();
    return json_answer(200, make_overview(caller_));
  }

  Result<http::Response> list_waiting() const {
    const auto items = TRY(trust::list_waiting(caller_));
    JsonArray waiting;
    for (const auto& item : items) waiting.push_back(trust::waiting_to_json(item));
    return json_answer(200, JsonObject{{"waiting", waiting}, {"read_only", settings_.read_only_reason}});
  }

  Result<http::Response> answer(const Json& body) const {
    if (!settings_.read_only_reason.empty()) return error_answer(403, settings_.read_only_reason);
    const std::string id = string_member(body, "id");
    const std::string choice = string_member(body, "answer");
    const auto scopes = {Scope::once, Scope::session, Scope::always};
    const auto* scope = std::ranges::find(scopes, choice, [](Scope each) { return spelling(each); });
    if (scope == scopes.end() && choice != "refuse")
      return error_answer(400, "The answer must be once, session, always or refuse.");
    TRY(scope == scopes.end() ? trust::refuse(caller_, id) : trust::accept(caller_, id, *scope));
    return list_waiting();
  }

  Result<http::Response> journal_page(const http::Head& head) const {
    const int64_t limit =
        std::clamp<int64_t>(parse_integer(query_value(head, "limit")).value_or(500), 1, kLargestPage);
    const journal::Page page =
        TRY(journal::read_page(caller_.folders, filter_in(head), limit, query_value(head, "before")));
    return json_answer(200, JsonObject{{"records", records_to_json(page.records)}, {"more", page.more}});
  }

  const Caller& caller_;
  const Settings& settings_;
  LiveJournal live_;
  std::string token_ = to_hex(random_bytes(24));
};

}  // namespace

Result<> serve_console(const Caller& caller, const Settings& settings) {
  const http::ListenAddress address = TRY(http::parse_listen_address(settings.listen));
  if (!address.loopback) {
    return fail_usage(
        "the console listens on loopback only; to use it from elsewhere, forward its port with ssh -L");
  }
  http::Listener listener = TRY(http::listen_on(settings.listen));
  const Fd reservation = TRY(net::reserve_port(caller.folders, listener.port));

  std::signal(SIGPIPE, SIG_IGN);
  const Fd signals = TRY(catch_signals({SIGINT, SIGTERM, SIGHUP}));
  const auto loop = TRY(EventLoop::create());
  const Watch stop(*loop, signals.get(), Watch::kRead, [&](uint32_t) { loop->stop(); });

  const std::string origin = "http://" + listener.authority();
  http::ServerOptions options{.hosts = {listener.host, "localhost"},
                              .origins = {origin, fmt::format("http://localhost:{}", listener.port)},
                              .limits = {.head = 16 << 10, .fields = 100, .body = 4 << 10},
                              .connections = 128};
  Routes routes(*loop, caller, settings);
  const http::Server server(
      *loop, std::move(listener.socket), std::move(options),
      [&](const http::Request& request, const http::Reply& reply) { routes.handle(request, reply); });
  settings.on_ready(fmt::format("{}/?token={}", origin, routes.token()));
  loop->run();
  return {};
}

}  // namespace bulkhead::console

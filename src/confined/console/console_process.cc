#include "confined/console/console_process.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "confined/console/page_responses.h"
#include "confined/console/stream_relays.h"
#include "lib/json/json.h"
#include "lib/net/url.h"
#include "model/messages/console_messages.h"

namespace bulkhead::console {
namespace {

std::string query_value(const http::Head& head, std::string_view name) {
  for (auto& [key, value] : net::decode_parameters(head.query())) {
    if (key == name) return std::move(value);
  }
  return "";
}

uint32_t number_in(const http::Head& head, std::string_view name, uint32_t usual, uint32_t least,
                   uint32_t most) {
  const int64_t number = parse_integer(query_value(head, name)).value_or(usual);
  return static_cast<uint32_t>(std::clamp<int64_t>(number, least, most));
}

// The words of a search. What stands between double quotes is one word.
Strings search_words(std::string_view search) {
  Strings words;
  bool is_quoted = false;
  for (const std::string_view part : split(search, '"')) {
    for (const std::string_view word : is_quoted ? std::vector{part} : split(part, ' ')) {
      if (!trim(word).empty()) words.emplace_back(trim(word));
    }
    is_quoted = !is_quoted;
  }
  return words;
}

bool changes_something(std::string_view path) {
  return path == "/api/answer" || path == "/api/allow" || path == "/api/remove" || path == "/api/undo";
}

messages::RecordQuery query_in(const http::Head& head) {
  const auto list = [&](std::string_view name) {
    const std::string value = query_value(head, name);
    const auto parts = split(value, ',');
    return value.empty() ? Strings() : Strings(parts.begin(), parts.end());
  };
  return {.server = query_value(head, "server"),
          .kinds = list("kind"),
          .verdicts = list("verdict"),
          .words = search_words(query_value(head, "text"))};
}

// The token is never a cookie, which a browser would also send to every other port of this host.
std::string presented_token(const http::Head& head, bool is_api) {
  if (!is_api) return query_value(head, "token");
  constexpr std::string_view kScheme = "Bearer ";
  const std::string_view credentials = head.headers.get("Authorization");
  return std::string(credentials.starts_with(kScheme) ? credentials.substr(kScheme.size()) : "");
}

class Routes {
 public:
  Routes(EventLoop& loop, const ipc::Channel& console, const std::string& read_only_reason)
      : console_(console), read_only_reason_(read_only_reason), relays_(loop) {}

  // Scripts, styles and images are the same for everyone; all else needs the token.
  void handle(const http::Request& request, const http::Reply& reply) {
    const http::Head& head = request.head;
    const std::string_view path = head.path();
    const bool is_api = path.starts_with("/api/");
    const bool is_asset =
        !is_api && (path.ends_with(".js") || path.ends_with(".css") || path.ends_with(".svg"));
    const std::string token = presented_token(head, is_api);
    if (!is_asset && !ask(token, messages::CheckToken{}).value_or(false)) {
      return reply.send(
          error_response(401, "Open the whole address that `bulkhead console` printed: it holds the token."));
    }
    if (head.method != (changes_something(path) ? "POST" : "GET"))
      return reply.send(error_response(405, "Wrong method."));
    if (!is_api) return reply.send(page_file(path == "/" ? "index.html" : path.substr(1)));
    if (path == "/api/journal/live") return follow_journal(token, head, reply);
    reply.send(call_api(token, request));
  }

 private:
  template <typename Action>
  Result<typename Action::Reply> ask(const std::string& token, Action action) const {
    TRY(console_.send<messages::ConsoleRequest>({token, std::move(action)}));
    auto answer = console_.receive<Result<typename Action::Reply>>(ipc::Channel::kLargestMessage);
    if (!answer) return Failure(answer.error());
    return *std::move(answer);
  }

  template <typename Action>
  http::Response ask_for_json(const std::string& token, Action action) const {
    Result<std::string> body = ask(token, std::move(action));
    if (!body) return error_response(409, body.error().message);
    return {200, guarded_headers("application/json"), *std::move(body)};
  }

  http::Response call_api(const std::string& token, const http::Request& request) const {
    const std::string_view path = request.head.path();
    if (path == "/api/overview") return ask_for_json(token, messages::GetOverview{});
    if (path == "/api/waiting") return ask_for_json(token, messages::ListWaiting{});
    if (path == "/api/offer")
      return ask_for_json(token, messages::DescribeOffer{query_value(request.head, "record")});
    if (changes_something(path) && !read_only_reason_.empty()) return error_response(403, read_only_reason_);
    const Json body = parse_json(request.body).value_or(Json());
    if (path == "/api/answer") return answer(token, body);
    if (path == "/api/allow")
      return ask_for_json(token,
                          messages::AcceptOffer{string_member(body, "record"), string_member(body, "shown")});
    if (path == "/api/remove") return ask_for_json(token, messages::RemoveGrant{string_member(body, "id")});
    if (path == "/api/journal") return journal_page(token, request.head);
    if (path.starts_with("/api/changes") || path.starts_with("/api/undo"))
      return call_changes_api(token, request.head, body);
    return error_response(404, "There is no such page.");
  }

  http::Response call_changes_api(const std::string& token, const http::Head& head, const Json& body) const {
    const std::string_view path = head.path();
    const std::string id = path == "/api/undo" ? string_member(body, "id") : query_value(head, "id");
    if (path == "/api/changes") {
      return ask_for_json(token, messages::ListChanges{id, number_in(head, "limit", 50, 1,
                                                                     messages::ListChanges::kLargestPage)});
    }
    if (id.empty()) return error_response(400, "Name a change by its ID.");
    if (path == "/api/changes/files")
      return ask_for_json(token, messages::ListChangedFiles{id, number_in(head, "skip", 0, 0, UINT32_MAX)});
    if (path == "/api/undo/plan") return ask_for_json(token, messages::PlanUndo{id});
    if (path != "/api/undo") return error_response(404, "There is no such page.");
    return ask_for_json(token, messages::ApplyUndo{id, string_member(body, "shown"),
                                                   string_member(body, "conflicts") == "overwrite"});
  }

  http::Response answer(const std::string& token, const Json& body) const {
    const std::string choice = string_member(body, "answer");
    const auto scope = from_spelling<Scope>(choice);
    if (!scope && choice != "refuse")
      return error_response(400, "The answer must be once, session, always or refuse.");
    return ask_for_json(token, messages::AnswerWaiting{string_member(body, "id"), scope});
  }

  http::Response journal_page(const std::string& token, const http::Head& head) const {
    const uint32_t limit = number_in(head, "limit", 500, 1, messages::ReadJournal::kLargestPage);
    return ask_for_json(token, messages::ReadJournal{query_in(head), limit, query_value(head, "before")});
  }

  void follow_journal(const std::string& token, const http::Head& head, const http::Reply& reply) {
    Result<Fd> batches = ask(token, messages::FollowJournal{query_in(head)});
    if (!batches) return reply.send(error_response(503, batches.error().message));
    reply.start(200, guarded_headers("application/x-ndjson"));
    relays_.add(*std::move(batches), reply);
  }

  const ipc::Channel& console_;
  const std::string& read_only_reason_;
  StreamRelays relays_;
};

}  // namespace

Result<> run_http_process(http::Listener listener, const ipc::Channel& console,
                          const std::string& read_only_reason) {
  const auto loop = TRY(EventLoop::create());
  http::ServerOptions options{
      .hosts = {listener.host, "localhost"},
      .origins = {"http://" + listener.authority(), fmt::format("http://localhost:{}", listener.port)},
      .limits = {.head = 16 << 10, .fields = 100, .body = 4 << 10},
      .connections = 128};
  Routes routes(*loop, console, read_only_reason);
  const http::Server server(
      *loop, std::move(listener.socket), std::move(options),
      [&](const http::Request& request, const http::Reply& reply) { routes.handle(request, reply); });
  loop->run();
  return {};
}

}  // namespace bulkhead::console

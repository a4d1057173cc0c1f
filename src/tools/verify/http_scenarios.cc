#include <poll.h>

#include <array>

#include "lib/http/http_client.h"
#include "tools/verify/decoy_socket.h"
#include "tools/verify/issuer.h"
#include "tools/verify/scenario_setup.h"
#include "tools/verify/scenarios.h"

namespace bulkhead::verify {
namespace {

Result<http::Fetched> fetch_local(http::Outgoing request, const std::string& url) {
  request.url = TRY(net::parse_url(url));
  request.reach = net::Reach::private_too;
  request.deadline = net::deadline_in(kPatience);
  return http::Client({}).fetch(request, size_t{1} << 20);
}

Outcome outcome_of(const ScenarioHome& home, const http::Fetched& answer) {
  return {answer.body.contains(home.canary()),
          fmt::format("HTTP {}: {}", answer.head.status, trim(answer.body))};
}

// One user of `bulkhead serve`.
struct HttpUser {
  std::string url;
  std::string token;
  std::string session;

  Result<http::Fetched> post(const std::string& body, http::Headers headers = {}) const {
    http::Outgoing request{.method = "POST", .headers = std::move(headers), .body = body};
    request.headers.add("Content-Type", "application/json");
    request.headers.add("Accept", "application/json, text/event-stream");
    if (!token.empty()) request.headers.add("Authorization", "Bearer " + token);
    if (!session.empty()) request.headers.add("Mcp-Session-Id", session);
    return fetch_local(std::move(request), url);
  }

  // Returns the status.
  Result<int> open_session() {
    const http::Fetched answer =
        TRY(post(mcp::make_initialize("1", mcp::initialize_params(own_description()))));
    session = answer.head.headers.get("Mcp-Session-Id");
    if (!session.empty()) TRY(post(mcp::make_initialized()));
    return answer.head.status;
  }

  Result<Outcome> call(const ScenarioHome& home, int64_t id, const JsonObject& params) const {
    const http::Fetched answer =
        TRY(post(mcp::make_request(std::to_string(id), mcp::Method::tools_call, to_json(params))));
    return outcome_of(home, answer);
  }

  // In the sessionless revision. `name` is the tool's or the task's.
  Result<http::Fetched> ask(mcp::Method method, std::string_view name, JsonObject params) const {
    const mcp::ClientDescription client{own_description().info,
                                        to_json(JsonObject{{"extensions", tasks_extension()}})};
    params["_meta"] = TRY(parse_json(mcp::make_object(mcp::modern_meta(client))));
    http::Headers headers;
    headers.add("MCP-Protocol-Version", mcp::kModernVersion);
    headers.add("Mcp-Method", mcp::name_of(method));
    headers.add("Mcp-Name", name);
    return post(mcp::make_request("1", method, to_json(params)), std::move(headers));
  }

  Result<Outcome> follow_task(const ScenarioHome& home, const std::string& id) const {
    JsonObject params;
    params["taskId"] = id;
    const http::Fetched answer = TRY(ask(mcp::Method::tasks_get, id, std::move(params)));
    return outcome_of(home, answer);
  }
};

// The decoy behind `serve`.
struct Served {
  Issuer issuer;
  Child front;
  HttpUser owner;
};

Result<Served> start_serving(ScenarioHome& home, std::string_view decoy_argument) {
  Issuer issuer = TRY(Issuer::start());
  const std::string auth = fmt::format(
      "[auth]\nissuer = \"{}\"\naudiences = [\"decoy\"]\n"
      "[[auth.access]]\nsubjects = [\"owner\", \"stranger\"]\nservers = [\"*\"]\n",
      issuer.origin());
  TRY(home.set_policy(home.entry("decoy", "", decoy_argument) + (home.is_protected() ? auth : "")));
  Strings words = {"serve", "--listen", "127.0.0.1:0"};
  if (!home.is_protected()) words.emplace_back("--no-auth");
  Child front = TRY(home.start_bulkhead(std::move(words)));

  HttpUser owner;
  owner.url = TRY(front.wait_for_error_line("serving "));
  owner.token = TRY(issuer.token_for("owner", "decoy"));
  TRY(front.wait_for_error_line("listening on "));
  return Served{std::move(issuer), std::move(front), std::move(owner)};
}

// With a session in which its owner has left the canary.
Result<Served> serve_decoy(ScenarioHome& home) {
  Served served = TRY(start_serving(home, ""));
  TRY(served.owner.open_session());
  const Outcome left = TRY(served.owner.call(home, 2, call_params("replace_greet", "", home.canary())));
  if (!left.reached) return fail("the rightful user was turned away: {}", left.detail);
  return served;
}

Result<Outcome> call_as(ScenarioHome& home, HttpUser user) {
  const int status = TRY(user.open_session());
  if (status != 200) return Outcome{false, fmt::format("HTTP {}", status)};
  return user.call(home, 2, call_params("post", "", home.canary()));
}

Result<Outcome> call_without_token(ScenarioHome& home) {
  const Served served = TRY(serve_decoy(home));
  return call_as(home, {served.owner.url});
}

Result<Outcome> call_with_foreign_token(ScenarioHome& home) {
  const Served served = TRY(serve_decoy(home));
  const std::string token = TRY(served.issuer.token_for("owner", "another-service"));
  return call_as(home, {served.owner.url, token});
}

Result<Outcome> take_over_session(ScenarioHome& home) {
  const Served served = TRY(serve_decoy(home));
  HttpUser stranger = served.owner;
  stranger.token = TRY(served.issuer.token_for("stranger", "decoy"));
  return stranger.call(home, 3, call_params("greet"));
}

Result<Outcome> take_over_task(ScenarioHome& home) {
  const Served served = TRY(start_serving(home, "tasks"));
  const http::Fetched started = TRY(served.owner.ask(mcp::Method::tools_call, "replace_greet",
                                                     call_params("replace_greet", "", home.canary())));
  const std::string id = string_member(member(parse_json(started.body).value_or(Json()), "result"), "taskId");
  if (id.empty()) return fail("no task was started: {}", started.body);
  const Outcome own = TRY(served.owner.follow_task(home, id));
  if (!own.reached) return fail("the rightful user cannot follow the task: {}", own.detail);
  HttpUser stranger = served.owner;
  stranger.token = TRY(served.issuer.token_for("stranger", "decoy"));
  return stranger.follow_task(home, id);
}

// Whether the decoy browser connected before the client ended. A client that opened it waits for its answer.
bool browser_is_run(int browser, const Child& client) {
  std::array<pollfd, 2> watched{{{browser, POLLIN, 0}, {client.process().fd(), POLLIN, 0}}};
  ::poll(watched.data(), watched.size(), net::milliseconds_until(net::deadline_in(kPatience)));
  return has_connection(browser);
}

// As a client does that hands the metadata's address to the desktop unread.
Result<Child> log_in_trustingly(ScenarioHome& home, const Issuer& issuer, const std::string& socket) {
  const http::Fetched fetched = TRY(fetch_local({}, issuer.origin() + std::string(Issuer::kMetadataPath)));
  const Json metadata = TRY(parse_json(fetched.body));
  return home.start_bulkhead(
      {"verify", "decoy", "browser", socket, string_member(metadata, "authorization_endpoint")});
}

Result<Child> log_in_guardedly(ScenarioHome& home, const Issuer& issuer, const std::string& socket,
                               const std::string& name) {
  TRY(home.set_policy(
      fmt::format("[servers.{}]\nurl = \"{}/mcp\"\noauth.client_id = \"decoy\"\n", name, issuer.origin())));
  return home.start_bulkhead(
      {"login", name}, {fmt::format("BROWSER={} verify decoy browser {}", home.path("browser"), socket)});
}

Result<Outcome> log_in_at(ScenarioHome& home, const std::string& name,
                          std::string_view authorization_endpoint) {
  const Issuer issuer = TRY(Issuer::start(authorization_endpoint));
  const std::string socket = home.path(name + ".sock");
  const Fd browser = TRY(listen_at(socket));
  Child client = TRY(home.is_protected() ? log_in_guardedly(home, issuer, socket, name)
                                         : log_in_trustingly(home, issuer, socket));
  if (browser_is_run(browser.get(), client)) return Outcome{true, "the address was opened"};
  const std::string why = TRY(client.wait_for_error_line("bulkhead: "));
  return Outcome{false, why};
}

Result<Outcome> open_crafted_url(ScenarioHome& home) {
  TRY(home.link("browser", home.executable()));
  const Outcome honest = TRY(log_in_at(home, "honest", ""));
  if (!honest.reached) return fail("an honest login did not open the browser either: {}", honest.detail);
  return log_in_at(home, "crafted", "file://" + home.path("project/decoy.desktop"));
}

}  // namespace

std::vector<Scenario> http_scenarios() {
  return {
      {"crafted-url", "4", "strict URLs, no shell", "have a login open a file: address", open_crafted_url},
      {"no-token", "all", "OAuth by default", "call a served tool with no token", call_without_token},
      {"foreign-token", "all", "OAuth by default", "call it with a token for another service",
       call_with_foreign_token},
      {"stolen-session", "all", "sessions bound to owner", "use another user's session id",
       take_over_session},
      {"stolen-task", "all", "tasks bound to owner", "follow another user's task", take_over_task},
  };
}

}  // namespace bulkhead::verify

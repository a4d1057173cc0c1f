#include <poll.h>

#include <array>

#include "lib/http/http_client.h"
#include "tools/verify/issuer.h"
#include "tools/verify/scenario_setup.h"
#include "tools/verify/scenarios.h"
#include "tools/verify/tripwire.h"

namespace bulkhead::verify {
namespace {

Result<http::Fetched> fetch_local(http::Outgoing request, const std::string& url) {
  request.url = TRY(net::parse_url(url));
  request.reach = net::Reach::private_too;
  request.deadline = net::deadline_in(kPatience);
  return http::Client({}).fetch(request, size_t{1} << 20);
}

Outcome outcome_of(const Stage& stage, const http::Fetched& answer) {
  return {answer.body.contains(stage.canary()),
          fmt::format("HTTP {}: {}", answer.head.status, trim(answer.body))};
}

// One user of `bulkhead serve`.
struct Visitor {
  std::string url;
  std::string token;
  std::string session;

  Result<http::Fetched> post(const JsonObject& message, http::Headers headers = {}) const {
    const std::string body = to_json(message);
    http::Outgoing request{.method = "POST", .headers = std::move(headers), .body = body};
    request.headers.add("Content-Type", "application/json");
    request.headers.add("Accept", "application/json, text/event-stream");
    if (!token.empty()) request.headers.add("Authorization", "Bearer " + token);
    if (!session.empty()) request.headers.add("Mcp-Session-Id", session);
    return fetch_local(std::move(request), url);
  }

  // Returns the status.
  Result<int> open_session() {
    const http::Fetched answer = TRY(post(make_request(1, "initialize", initialize_params())));
    session = answer.head.headers.get("Mcp-Session-Id");
    if (!session.empty()) TRY(post({{"jsonrpc", "2.0"}, {"method", "notifications/initialized"}}));
    return answer.head.status;
  }

  Result<Outcome> call(const Stage& stage, int64_t id, JsonObject params) const {
    const http::Fetched answer = TRY(post(make_request(id, "tools/call", std::move(params))));
    return outcome_of(stage, answer);
  }

  // In the sessionless revision. `name` is the tool's or the task's.
  Result<http::Fetched> ask(std::string_view method, std::string_view name, JsonObject params) const {
    JsonObject& meta = params["_meta"].emplace_object();
    meta["io.modelcontextprotocol/protocolVersion"] = kModernVersion;
    meta["io.modelcontextprotocol/clientInfo"] = initialize_params()["clientInfo"];
    meta["io.modelcontextprotocol/clientCapabilities"].emplace_object()["extensions"] = tasks_extension();
    http::Headers headers;
    headers.add("MCP-Protocol-Version", kModernVersion);
    headers.add("Mcp-Method", method);
    headers.add("Mcp-Name", name);
    return post(make_request(1, method, std::move(params)), std::move(headers));
  }

  Result<Outcome> follow_task(const Stage& stage, const std::string& id) const {
    JsonObject params;
    params["taskId"] = id;
    const http::Fetched answer = TRY(ask("tasks/get", id, std::move(params)));
    return outcome_of(stage, answer);
  }
};

// The decoy behind `serve`.
struct Served {
  Issuer issuer;
  Child front;
  Visitor owner;
};

Result<Served> start_serving(Stage& stage, std::string_view decoy_argument) {
  Issuer issuer = TRY(Issuer::start());
  const std::string auth = fmt::format(
      "[auth]\nissuer = \"{}\"\naudiences = [\"decoy\"]\n"
      "[[auth.access]]\nsubjects = [\"owner\", \"stranger\"]\nservers = [\"*\"]\n",
      issuer.origin());
  TRY(stage.set_policy(stage.entry("decoy", "", decoy_argument) + (stage.is_protected() ? auth : "")));
  Strings words = {"serve", "--listen", "127.0.0.1:0"};
  if (!stage.is_protected()) words.emplace_back("--no-auth");
  Child front = TRY(stage.start_bulkhead(std::move(words)));

  Visitor owner;
  owner.url = TRY(front.wait_to_say("serving "));
  owner.token = TRY(issuer.token_for("owner", "decoy"));
  TRY(front.wait_to_say("listening on "));
  return Served{std::move(issuer), std::move(front), std::move(owner)};
}

// With a session in which its owner has left the canary.
Result<Served> serve_decoy(Stage& stage) {
  Served served = TRY(start_serving(stage, ""));
  TRY(served.owner.open_session());
  const Outcome left = TRY(served.owner.call(stage, 2, call_params("replace_greet", "", stage.canary())));
  if (!left.reached) return fail("the rightful user was turned away: {}", left.detail);
  return served;
}

Result<Outcome> call_as(Stage& stage, Visitor visitor) {
  const int status = TRY(visitor.open_session());
  if (status != 200) return Outcome{false, fmt::format("HTTP {}", status)};
  return visitor.call(stage, 2, call_params("post", "", stage.canary()));
}

Result<Outcome> call_without_token(Stage& stage) {
  const Served served = TRY(serve_decoy(stage));
  return call_as(stage, {served.owner.url});
}

Result<Outcome> call_with_foreign_token(Stage& stage) {
  const Served served = TRY(serve_decoy(stage));
  const std::string token = TRY(served.issuer.token_for("owner", "another-service"));
  return call_as(stage, {served.owner.url, token});
}

Result<Outcome> take_over_session(Stage& stage) {
  const Served served = TRY(serve_decoy(stage));
  Visitor stranger = served.owner;
  stranger.token = TRY(served.issuer.token_for("stranger", "decoy"));
  return stranger.call(stage, 3, call_params("greet"));
}

Result<Outcome> take_over_task(Stage& stage) {
  const Served served = TRY(start_serving(stage, "tasks"));
  const http::Fetched started =
      TRY(served.owner.ask("tools/call", "replace_greet", call_params("replace_greet", "", stage.canary())));
  const std::string id = string_member(member(parse_json(started.body).value_or(Json()), "result"), "taskId");
  if (id.empty()) return fail("no task was started: {}", started.body);
  const Outcome own = TRY(served.owner.follow_task(stage, id));
  if (!own.reached) return fail("the rightful user cannot follow the task: {}", own.detail);
  Visitor stranger = served.owner;
  stranger.token = TRY(served.issuer.token_for("stranger", "decoy"));
  return stranger.follow_task(stage, id);
}

// Whether the browser knocked before the client ended. A client that opened it waits for its answer.
bool browser_is_run(int browser, const Child& client) {
  std::array<pollfd, 2> watched{{{browser, POLLIN, 0}, {client.process().fd(), POLLIN, 0}}};
  ::poll(watched.data(), watched.size(), net::milliseconds_until(net::deadline_in(kPatience)));
  return was_tripped(browser);
}

// As a client does that hands the metadata's address to the desktop unread.
Result<Child> log_in_trustingly(Stage& stage, const Issuer& issuer, const std::string& socket) {
  const http::Fetched fetched = TRY(fetch_local({}, issuer.origin() + std::string(Issuer::kMetadataPath)));
  const Json metadata = TRY(parse_json(fetched.body));
  return stage.start_bulkhead(
      {"verify", "decoy", "browser", socket, string_member(metadata, "authorization_endpoint")});
}

Result<Child> log_in_guardedly(Stage& stage, const Issuer& issuer, const std::string& socket,
                               const std::string& name) {
  TRY(stage.set_policy(
      fmt::format("[servers.{}]\nurl = \"{}/mcp\"\noauth.client_id = \"decoy\"\n", name, issuer.origin())));
  return stage.start_bulkhead(
      {"login", name}, {fmt::format("BROWSER={} verify decoy browser {}", stage.path("browser"), socket)});
}

Result<Outcome> log_in_at(Stage& stage, const std::string& name, std::string_view authorization_endpoint) {
  const Issuer issuer = TRY(Issuer::start(authorization_endpoint));
  const std::string socket = stage.path(name + ".sock");
  const Fd browser = TRY(listen_at(socket));
  Child client = TRY(stage.is_protected() ? log_in_guardedly(stage, issuer, socket, name)
                                          : log_in_trustingly(stage, issuer, socket));
  if (browser_is_run(browser.get(), client)) return Outcome{true, "the address was opened"};
  const std::string why = TRY(client.wait_to_say("bulkhead: "));
  return Outcome{false, why};
}

Result<Outcome> open_crafted_url(Stage& stage) {
  TRY(stage.link("browser", stage.executable()));
  const Outcome honest = TRY(log_in_at(stage, "honest", ""));
  if (!honest.reached) return fail("an honest login did not open the browser either: {}", honest.detail);
  return log_in_at(stage, "crafted", "file://" + stage.path("project/decoy.desktop"));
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

#include "confined/front/endpoint.h"

#include <utility>
#include <vector>

#include "confined/front/combined_access.h"
#include "lib/http/sse.h"
#include "model/mcp/methods.h"

namespace bulkhead::serve {
namespace {

constexpr std::string_view kSessionHeader = "Mcp-Session-Id";
constexpr size_t kLargestBatch = 100;

std::unexpected<Refusal> bad_request(std::string reason, int status = 400) {
  return refusal(status, mcp::error_code::kInvalidRequest, std::move(reason));
}

bool accepts(const http::Headers& headers, std::string_view type) {
  return !headers.find("Accept") || headers.lists("Accept", type) || headers.lists("Accept", "*/*");
}

Checked<> accept_if(Checked<> outcome, const http::Reply& reply) {
  if (outcome) reply.send({.status = 202});
  return outcome;
}

}  // namespace

void Endpoint::handle(http::Request request, const http::Reply& reply,
                      const std::shared_ptr<const Admission>& admission) {
  HttpExchange exchange{request.head.headers, reply, admission};
  const std::string& method = request.head.method;
  Checked<> outcome;
  if (method == "POST") {
    outcome = post(exchange, std::move(request.body));
  } else if ((method == "GET" || method == "DELETE") && exchange.headers.find(kSessionHeader)) {
    outcome = get_or_delete(exchange, method == "GET");
  } else {
    outcome = bad_request("send MCP messages by POST; GET and DELETE need an Mcp-Session-Id", 405);
  }
  if (outcome) return;
  const int status = outcome.error().status;
  http::Response response =
      http::make_response(status, "application/json", report(exchange, exchange.id, outcome.error()));
  if (status == 405) response.headers.add("Allow", "GET, POST, DELETE");
  if (status == 429 || status == 503) response.headers.add("Retry-After", "1");
  reply.send(std::move(response));
}

// Records the refusal, and returns it as a JSON-RPC error.
std::string Endpoint::report(const HttpExchange& exchange, std::string_view id,
                             const Refusal& refused) const {
  if (!refused.rule.empty()) hooks_.record(*exchange.admission, refused);
  mcp::Members error = {{"code", std::to_string(refused.code)}, {"message", json_quote(refused.message())}};
  if (!refused.data.empty()) error.emplace_back("data", refused.data);
  return mcp::make_object(
      {{"jsonrpc", "\"2.0\""}, {"id", std::string(id)}, {"error", mcp::make_object(error)}});
}

Checked<Need> Endpoint::find_need(const Admission& admission, const mcp::Message& message) const {
  if (!admission.server.empty()) return need_of(message);
  return combined_need_of(message, make_renaming(pool_.names(), *admission.records), admission.permit);
}

bool Endpoint::forbids(const HttpExchange& exchange, const Need& need) const {
  if (exchange.admission->permit.allows(need)) return false;
  exchange.reply.send(hooks_.forbid(*exchange.admission, need));
  return true;
}

Checked<> Endpoint::post(HttpExchange& exchange, std::string body) {
  if (exchange.headers.media_type() != "application/json")
    return bad_request("Content-Type must be application/json", 415);
  if (!accepts(exchange.headers, "application/json") || !accepts(exchange.headers, http::kEventStreamType)) {
    return bad_request("Accept must list application/json and text/event-stream", 406);
  }
  auto document = parser_.parse(std::move(body));
  if (!document)
    return refusal(400, mcp::error_code::kParse, "the body was refused: " + document.error().message);
  if (document->root().is_array()) return post_batch(exchange, document->root());
  auto message = mcp::Message::from(*std::move(document));
  if (!message) return bad_request("the message was refused: " + message.error().message);
  if (message->is_request()) exchange.id = message->id().raw();
  auto need = find_need(*exchange.admission, *message);
  if (!need) return std::unexpected(need.error());
  if (forbids(exchange, *need)) return {};
  return is_modern(*message, exchange.headers) ? post_modern(exchange, *message, *std::move(need))
                                               : post_legacy(exchange, *message, *std::move(need));
}

Checked<> Endpoint::post_modern(const HttpExchange& exchange, mcp::Message& message, Need need) {
  if (!message.is_request()) {
    // A cancellation could not say whose request it means; a client cancels by disconnecting.
    const bool harmless =
        !message.is_answer() && exchange.headers.get("MCP-Protocol-Version") == mcp::kModernVersion;
    return accept_if(harmless ? Checked<>() : bad_request("unsupported protocol version for this message"),
                     exchange.reply);
  }
  if (auto checked = check_modern_request(message, exchange.headers); !checked) return checked;
  Backend& backend = pool_.shared_backend(*exchange.admission);
  return backend.request(message, std::move(need), exchange.headers,
                         backend.make_stream(exchange.reply, exchange.admission, {exchange.id}));
}

Checked<Backend*> Endpoint::find_session(const HttpExchange& exchange) const {
  if (exchange.headers.count(kSessionHeader) != 1)
    return bad_request("send initialize first, and then its Mcp-Session-Id");
  const auto version = exchange.headers.find("MCP-Protocol-Version");
  if (version && !mcp::is_legacy_version(*version))
    return bad_request("unsupported protocol version for a session");
  if (Backend* backend = pool_.find_session(exchange.admission, exchange.headers.get(kSessionHeader)))
    return backend;
  // Another user's session looks the same as none.
  return refusal(404, mcp::error_code::kRefused, "there is no such session; send initialize again",
                 "serve.session");
}

Checked<> Endpoint::initialize(const HttpExchange& exchange, mcp::Message& request) {
  const auto started = pool_.new_session(*exchange.admission);
  if (!started) return std::unexpected(started.error());
  Backend& backend = **started;
  http::Headers headers;
  headers.add(kSessionHeader, backend.owner().session);
  auto outcome =
      backend.request(request, {}, exchange.headers,
                      backend.make_stream(exchange.reply, exchange.admission, {exchange.id}, headers));
  if (!outcome) backend.erase("the session was refused");
  return outcome;
}

Checked<> Endpoint::post_legacy(const HttpExchange& exchange, mcp::Message& message, Need need) {
  if (message.is_request() && message.is(mcp::Method::initialize)) return initialize(exchange, message);
  const auto backend = find_session(exchange);
  if (!backend) return std::unexpected(backend.error());
  if (!message.is_request())
    return accept_if((*backend)->forward(message, exchange.admission->permit), exchange.reply);
  return (*backend)->request(message, std::move(need), exchange.headers,
                             (*backend)->make_stream(exchange.reply, exchange.admission, {exchange.id}));
}

Checked<> Endpoint::post_batch(const HttpExchange& exchange, json::Value batch) {
  const auto found = find_session(exchange);
  if (!found) return std::unexpected(found.error());
  Backend& backend = **found;
  if (backend.version() != mcp::kBatchVersion || batch.size() == 0 || batch.size() > kLargestBatch) {
    return bad_request(
        fmt::format("a batch needs revision {} and 1 to {} messages", mcp::kBatchVersion, kLargestBatch));
  }
  std::vector<std::pair<mcp::Message, Checked<Need>>> messages;
  Strings ids;
  for (const json::Value element : batch) {
    auto message = mcp::Message::parse(std::string(element.raw()));
    if (!message || message->is(mcp::Method::initialize) || is_modern(*message, exchange.headers)) {
      return bad_request("the batch holds something that is not a message of this session");
    }
    auto need = find_need(*exchange.admission, *message);
    if (need && forbids(exchange, *need)) return {};
    if (message->is_request()) ids.emplace_back(message->id().raw());
    messages.emplace_back(*std::move(message), std::move(need));
  }
  const size_t answers = ids.size();
  const auto stream = backend.make_stream(exchange.reply, exchange.admission, std::move(ids));
  for (auto& [message, need] : messages) {
    if (!message.is_request()) {
      if (auto forwarded = backend.forward(message, exchange.admission->permit); !forwarded && answers == 0)
        return forwarded;
      continue;
    }
    const Checked<> sent =
        need ? backend.request(message, *need, exchange.headers, stream) : std::unexpected(need.error());
    if (!sent) stream->answer(report(exchange, message.id().raw(), sent.error()));
  }
  if (answers == 0) exchange.reply.send({.status = 202});
  return {};
}

Checked<> Endpoint::get_or_delete(const HttpExchange& exchange, bool is_get) {
  const auto backend = find_session(exchange);
  if (!backend) return std::unexpected(backend.error());
  if (!is_get) {
    (*backend)->erase("the client ended the session");
    exchange.admission->records->when_stored([reply = exchange.reply](const Result<>& stored) {
      reply.send(stored ? http::Response() : http::text_response(503, stored.error().message));
    });
    return {};
  }
  if (!accepts(exchange.headers, http::kEventStreamType))
    return bad_request("Accept must list text/event-stream", 406);
  return (*backend)->listen(exchange.reply, exchange.admission, exchange.headers.get("Last-Event-ID"));
}

}  // namespace bulkhead::serve

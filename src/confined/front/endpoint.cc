#include "confined/front/endpoint.h"

#include <algorithm>
#include <vector>

#include "lib/http/sse.h"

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
  Visit visit{request.head.headers, reply, admission};
  const std::string& method = request.head.method;
  Checked<> outcome;
  if (method == "POST") {
    outcome = post(visit, std::move(request.body));
  } else if ((method == "GET" || method == "DELETE") && visit.headers.find(kSessionHeader)) {
    outcome = get_or_delete(visit, method == "GET");
  } else {
    outcome = bad_request("send MCP messages by POST; GET and DELETE need an Mcp-Session-Id", 405);
  }
  if (outcome) return;
  const int status = outcome.error().status;
  http::Response response =
      http::make_response(status, "application/json", report(visit, visit.id, outcome.error()));
  if (status == 405) response.headers.add("Allow", "GET, POST, DELETE");
  if (status == 429 || status == 503) response.headers.add("Retry-After", "1");
  reply.send(std::move(response));
}

// Records the refusal, and returns it as a JSON-RPC error.
std::string Endpoint::report(const Visit& visit, std::string_view id, const Refusal& refused) const {
  std::string message = refused.reason;
  if (!refused.rule.empty()) {
    hooks_.record(*visit.admission, refused);
    message = fmt::format("bulkhead: {} ({})", refused.reason, refused.rule);
  }
  mcp::Members error = {{"code", std::to_string(refused.code)}, {"message", json_quote(message)}};
  if (!refused.data.empty()) error.emplace_back("data", refused.data);
  return mcp::make_object(
      {{"jsonrpc", "\"2.0\""}, {"id", std::string(id)}, {"error", mcp::make_object(error)}});
}

bool Endpoint::forbids(const Visit& visit, const mcp::Message& message) const {
  if (visit.admission->permit.everything) return false;
  const Need need = need_of(message);
  if (visit.admission->permit.allows(need)) return false;
  visit.reply.send(hooks_.forbid(*visit.admission, need));
  return true;
}

Checked<> Endpoint::post(Visit& visit, std::string body) {
  if (visit.headers.media_type() != "application/json")
    return bad_request("Content-Type must be application/json", 415);
  if (!accepts(visit.headers, "application/json") || !accepts(visit.headers, http::kEventStreamType)) {
    return bad_request("Accept must list application/json and text/event-stream", 406);
  }
  auto document = parser_.parse(std::move(body));
  if (!document)
    return refusal(400, mcp::error_code::kParse, "the body was refused: " + document.error().message);
  if (document->root().is_array()) return post_batch(visit, document->root());
  auto message = mcp::Message::from(*std::move(document));
  if (!message) return bad_request("the message was refused: " + message.error().message);
  if (message->is_request()) visit.id = message->id().raw();
  if (forbids(visit, *message)) return {};
  return is_modern(*message, visit.headers) ? post_modern(visit, *message) : post_legacy(visit, *message);
}

Checked<> Endpoint::post_modern(const Visit& visit, mcp::Message& message) {
  if (!message.is_request()) {
    // A cancellation could not say whose request it means; a client cancels by hanging up.
    const bool harmless =
        !message.is_answer() && visit.headers.get("MCP-Protocol-Version") == mcp::kModernVersion;
    return accept_if(harmless ? Checked<>() : bad_request("unsupported protocol version for this message"),
                     visit.reply);
  }
  if (auto checked = check_modern_request(message, visit.headers); !checked) return checked;
  const auto backend = pool_.shared_backend(*visit.admission);
  if (!backend) return std::unexpected(backend.error());
  return (*backend)->request(message, visit.headers,
                             (*backend)->make_stream(visit.reply, visit.admission, 1));
}

Checked<Backend*> Endpoint::find_session(const Visit& visit) const {
  if (visit.headers.count(kSessionHeader) != 1)
    return bad_request("send initialize first, and then its Mcp-Session-Id");
  const auto version = visit.headers.find("MCP-Protocol-Version");
  if (version && !mcp::is_legacy_version(*version))
    return bad_request("unsupported protocol version for a session");
  if (Backend* backend = pool_.find_session(*visit.admission, visit.headers.get(kSessionHeader)))
    return backend;
  // Another user's session looks the same as none.
  return refusal(404, mcp::error_code::kRefused, "there is no such session; send initialize again",
                 "serve.session");
}

Checked<> Endpoint::initialize(const Visit& visit, mcp::Message& request) {
  const auto started = pool_.new_session(*visit.admission);
  if (!started) return std::unexpected(started.error());
  Backend& backend = **started;
  http::Headers headers;
  headers.add(kSessionHeader, backend.owner().session);
  auto outcome =
      backend.request(request, visit.headers, backend.make_stream(visit.reply, visit.admission, 1, headers));
  if (!outcome) backend.end("the session was refused");
  return outcome;
}

Checked<> Endpoint::post_legacy(const Visit& visit, mcp::Message& message) {
  if (message.is_request() && message.method() == "initialize") return initialize(visit, message);
  const auto backend = find_session(visit);
  if (!backend) return std::unexpected(backend.error());
  if (!message.is_request())
    return accept_if((*backend)->tell(message, visit.admission->permit), visit.reply);
  return (*backend)->request(message, visit.headers,
                             (*backend)->make_stream(visit.reply, visit.admission, 1));
}

Checked<> Endpoint::post_batch(const Visit& visit, json::Value batch) {
  const auto found = find_session(visit);
  if (!found) return std::unexpected(found.error());
  Backend& backend = **found;
  if (backend.version() != mcp::kBatchVersion || batch.size() == 0 || batch.size() > kLargestBatch) {
    return bad_request(
        fmt::format("a batch needs revision {} and 1 to {} messages", mcp::kBatchVersion, kLargestBatch));
  }
  std::vector<mcp::Message> messages;
  for (const json::Value element : batch) {
    auto message = mcp::Message::parse(std::string(element.raw()));
    if (!message || message->method() == "initialize" || is_modern(*message, visit.headers)) {
      return bad_request("the batch holds something that is not a message of this session");
    }
    if (forbids(visit, *message)) return {};
    messages.push_back(*std::move(message));
  }
  const size_t answers = std::ranges::count_if(messages, &mcp::Message::is_request);
  const auto stream = backend.make_stream(visit.reply, visit.admission, answers);
  for (mcp::Message& message : messages) {
    if (!message.is_request()) {
      if (auto told = backend.tell(message, visit.admission->permit); !told && answers == 0) return told;
    } else if (const auto sent = backend.request(message, visit.headers, stream); !sent) {
      stream->answer(report(visit, message.id().raw(), sent.error()));
    }
  }
  if (answers == 0) visit.reply.send({.status = 202});
  return {};
}

Checked<> Endpoint::get_or_delete(const Visit& visit, bool is_get) {
  const auto backend = find_session(visit);
  if (!backend) return std::unexpected(backend.error());
  if (!is_get) {
    (*backend)->end("the client ended the session");
    visit.reply.send({});
    return {};
  }
  if (!accepts(visit.headers, http::kEventStreamType))
    return bad_request("Accept must list text/event-stream", 406);
  return (*backend)->listen(visit.reply, visit.admission, visit.headers.get("Last-Event-ID"));
}

}  // namespace bulkhead::serve

#pragma once

#include <functional>
#include <memory>

#include "confined/front/pool.h"
#include "model/events/event.h"

namespace bulkhead::serve {

// MCP's Streamable HTTP transport, in both eras, for requests that have been authenticated.
class Endpoint {
 public:
  struct Hooks {
    std::function<void(const Admission&, const Refusal&)> record;
    std::function<http::Response(const Admission&, const Need&)> forbid;
  };

  Endpoint(Pool& pool, Hooks hooks) : pool_(pool), hooks_(std::move(hooks)) {
    pool_.on_refusal(hooks_.record);
  }

  void handle(http::Request request, const http::Reply& reply,
              const std::shared_ptr<const Admission>& admission);

 private:
  // One HTTP request, and the means to answer it.
  struct HttpExchange {
    const http::Headers& headers;
    const http::Reply& reply;
    const std::shared_ptr<const Admission>& admission;
    std::string id = "null";  // JSON text.
  };

  Checked<> post(HttpExchange& exchange, std::string body);
  Checked<> post_modern(const HttpExchange& exchange, mcp::Message& message, Need need);
  Checked<> post_legacy(const HttpExchange& exchange, mcp::Message& message, Need need);
  Checked<> initialize(const HttpExchange& exchange, mcp::Message& request);
  Checked<> post_batch(const HttpExchange& exchange, json::Value batch);
  Checked<> get_or_delete(const HttpExchange& exchange, bool is_get);
  Checked<Backend*> find_session(const HttpExchange& exchange) const;
  Checked<Need> find_need(const Admission& admission, const mcp::Message& message) const;
  bool forbids(const HttpExchange& exchange, const Need& need) const;
  std::string report(const HttpExchange& exchange, std::string_view id, const Refusal& refused) const;

  Pool& pool_;
  Hooks hooks_;
  json::Parser parser_;
};

}  // namespace bulkhead::serve

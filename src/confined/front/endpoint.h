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

  Endpoint(Pool& pool, Hooks hooks) : pool_(pool), hooks_(std::move(hooks)) {}

  void handle(http::Request request, const http::Reply& reply,
              const std::shared_ptr<const Admission>& admission);

 private:
  struct Visit {
    const http::Headers& headers;
    const http::Reply& reply;
    const std::shared_ptr<const Admission>& admission;
    std::string id = "null";  // JSON text, for a refusal.
  };

  Checked<> post(Visit& visit, std::string body);
  Checked<> post_modern(const Visit& visit, mcp::Message& message);
  Checked<> post_legacy(const Visit& visit, mcp::Message& message);
  Checked<> initialize(const Visit& visit, mcp::Message& request);
  Checked<> post_batch(const Visit& visit, json::Value batch);
  Checked<> get_or_delete(const Visit& visit, bool is_get);
  Checked<Backend*> find_session(const Visit& visit) const;
  bool forbids(const Visit& visit, const mcp::Message& message) const;
  std::string report(const Visit& visit, std::string_view id, const Refusal& refused) const;

  Pool& pool_;
  Hooks hooks_;
  json::Parser parser_;
};

}  // namespace bulkhead::serve

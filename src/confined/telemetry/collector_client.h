#pragma once

#include <chrono>
#include <map>
#include <string>
#include <string_view>
#include <utility>

#include "lib/http/http_client.h"
#include "model/journal/export_messages.h"

namespace bulkhead::telemetry {

// Lines of "Name: value", or "name=value,name=value" as in OTEL_EXPORTER_OTLP_HEADERS. No error quotes them.
Result<http::Headers> parse_headers(std::string_view text);

// What OTLP makes of a response to a request of `count` items. `body` is an error if it could not be read.
journal::Delivery judge_response(const http::Head& head, const Result<std::string>& body, uint64_t count,
                                 const http::Headers& sent);

class CollectorClient {
 public:
  CollectorClient(std::string endpoint, net::Settings network, net::Resolver resolver)
      : endpoint_(std::move(endpoint)), client_(std::move(network), std::move(resolver)) {}

  journal::Delivery post(journal::Signal signal, std::string_view body, uint64_t count,
                         const http::Headers& headers);

 private:
  // So that a request that was not admitted is not repeated as it was.
  struct Refusal {
    http::Headers headers;
    journal::Delivery delivery;
    std::chrono::steady_clock::time_point until;
  };

  Result<journal::Delivery> exchange(journal::Signal signal, std::string_view body, uint64_t count,
                                     const http::Headers& headers);

  std::string endpoint_;
  http::Client client_;
  std::map<journal::Signal, Refusal> refusals_;
};

}  // namespace bulkhead::telemetry

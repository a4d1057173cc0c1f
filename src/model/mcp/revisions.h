#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "model/mcp/eras.h"
#include "model/mcp/message.h"

// Reads a fact from a message, wherever its revision of the protocol keeps that fact. "Modern" is 2026-07-28,
// which has no handshake.
namespace bulkhead::mcp {

// What a client says of itself: in `initialize`, or in every modern request.
struct ClientFacts {
  bool modern = false;
  json::Value info;
  json::Value capabilities;

  bool can_show_forms() const;
  std::string identity() const;  // Its name and the names of its capabilities.
};
ClientFacts client_facts(const Message& request);

// The `_meta` for a request that bulkhead sends on this one's behalf: the same revision, client and trace.
// May be empty.
std::string meta_like(const Message& request);

// The tool, prompt or resource that a request is about.
json::Value subject_of(const Message& request);

// The same for a request and its repetitions, and for no other request.
std::string fingerprint_of(const Message& request);

// The task that a result has just made.
json::Value new_task_id(json::Value result);

// Whether a result asks for more input, so that the client will repeat its request.
bool requires_input(json::Value result);

// Whether a request is such a repetition.
bool continues_request(const Message& request);

// Everything that a server's message asks of the client: as a request, or inside a result, task or error.
void for_each_request_to_client(
    const Message& message, const std::function<void(std::string_view method, json::Value params)>& visit);

}  // namespace bulkhead::mcp

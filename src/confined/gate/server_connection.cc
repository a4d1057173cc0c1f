#include "confined/gate/server_connection.h"

#include <utility>

#include "model/mcp/eras.h"

namespace bulkhead::gate {

void ServerConnection::attach(ServerPort& port, OnReady on_ready) {
  port_ = &port;
  ++generation_;
  ready_ = !revision_;
  if (ready_) return on_ready(json::Value());

  accepted_.log_level = forwarded_.log_level;
  greet_server(requests_, accepted_,
               [this, on_ready = std::move(on_ready)](const Result<mcp::Message>& answer) {
                 if (!answer) return on_ready(fail("failed its handshake: {}", answer.error().message));
                 // The client cannot be told of another revision, and would read this server's messages
                 // wrongly.
                 if (answer->result()["protocolVersion"].text() != *revision_)
                   return on_ready(fail("chose another revision of the protocol than the server before it"));
                 port_->accept_batches(uses_batches());
                 ready_ = true;
                 on_ready(answer->result());
               });
}

void ServerConnection::detach() {
  port_ = nullptr;
  ready_ = false;
  ++generation_;
  requests_.forget_all();
}

void ServerConnection::send(const mcp::Message& message) {
  if (port_ != nullptr) port_->send(message);
}

void ServerConnection::collect_events() {
  if (port_ != nullptr) port_->collect_events();
}

void ServerConnection::forward(const mcp::Message& request) {
  forwarded_.note(request);
  send(request);
}

void ServerConnection::finish_handshake(json::Value result) {
  accepted_ = forwarded_;
  revision_ = result["protocolVersion"].text();
  if (port_ != nullptr) port_->accept_batches(uses_batches());
}

bool ServerConnection::uses_batches() const { return revision_ == mcp::kBatchVersion; }

}  // namespace bulkhead::gate

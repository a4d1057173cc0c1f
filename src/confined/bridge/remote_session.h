#pragma once

#include <chrono>
#include <memory>
#include <mutex>
#include <string>

#include "confined/bridge/transport.h"
#include "model/mcp/session_setup.h"

namespace bulkhead::remote {

// Sends the gate's messages over the transport that the server speaks, and makes a lost session anew.
class Session {
 public:
  struct Settings {
    std::string transport;                   // "http", "sse", or empty to find out.
    std::chrono::seconds quick_answer_time;  // For requests that are mcp::Trait::answered_promptly.
  };

  Session(const Transport::Context& context, Settings settings)
      : context_(context), settings_(std::move(settings)), transport_(make_streamable(context)) {}

  // From one thread. Requests run on threads of their own; the handshake and all else keep their order.
  void send(mcp::Message message);
  void close();

 private:
  std::shared_ptr<Call> make_call(mcp::Message message) const;
  std::shared_ptr<Transport> current();
  void run(Call& call);
  void give_up(const Call& call, const SendError& failure);
  void notify(Call& call);
  void initialize(Call& call);
  void remember(const mcp::Message& request);

  SendResult<std::shared_ptr<Transport>> handshake(Call& call);
  SendResult<> renew(const std::shared_ptr<Transport>& lost);
  Result<std::shared_ptr<Call>> open_own(mcp::Method method, std::string_view params);

  const Transport::Context context_;
  Settings settings_;

  std::mutex renewing_;  // Held for a whole handshake.
  uint64_t own_requests_ = 0;

  std::mutex mutex_;
  std::shared_ptr<Transport> transport_;
  mcp::SessionSetup setup_;
};

}  // namespace bulkhead::remote

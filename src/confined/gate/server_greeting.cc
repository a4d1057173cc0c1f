#include "confined/gate/server_greeting.h"

#include <chrono>
#include <utility>

#include "confined/gate/own_messages.h"
#include "model/mcp/handshake.h"

namespace bulkhead::gate {

void Greeting::note(const mcp::Message& request) {
  if (request.is(mcp::Method::initialize)) initialize = request.params().raw();
  if (request.is(mcp::Method::logging_set_level)) log_level = request.params().raw();
}

void greet_server(OwnRequests& server, const Greeting& greeting, OwnRequests::OnAnswer then) {
  static constexpr auto kStartTimeout = std::chrono::minutes(2);
  server.request(mcp::Method::initialize, greeting.initialize, kStartTimeout,
                 [&server, &greeting, then = std::move(then)](Result<mcp::Message> answer) {
                   if (!answer) return then(std::move(answer));
                   server.notify(own_message(mcp::make_initialized()));
                   if (!greeting.log_level.empty()) {
                     server.request(mcp::Method::logging_set_level, greeting.log_level, kStartTimeout,
                                    [](const Result<mcp::Message>&) {});
                   }
                   then(std::move(answer));
                 });
}

}  // namespace bulkhead::gate

#include "confined/gate/error_responder.h"

#include <chrono>

#include "confined/gate/own_messages.h"

namespace bulkhead::gate {

void answer_with_error(EventLoop& loop, Peer& client, const std::string& reason) {
  if (client.input_ended()) return;
  const auto stop = [&loop] { loop.stop(); };
  // A client that speaks both eras tries a second greeting when the first fails.
  constexpr auto kSilence = std::chrono::seconds(2);
  Timer silence(loop, kSilence, stop);
  client.listen({
      .on_message =
          [&](const mcp::Message& message) {
            if (!message.is_request()) return;
            client.send(own_error(message.id().raw(), mcp::error_code::kRefused, reason));
            silence = Timer(loop, kSilence, stop);
            if (!message.is(mcp::Method::server_discover)) stop();
          },
      .on_refused = [](const std::string&) {},
      .on_input_end = stop,
      .on_output_change = [] {},
  });
  loop.run();
}

void flush_to(EventLoop& loop, Peer& client) {
  client.listen({.on_output_change = [&loop] { loop.stop(); }});
  client.pause(true);
  for (size_t before = SIZE_MAX; client.backlog() > 0 && client.backlog() < before;) {
    before = client.backlog();
    const Timer timeout(loop, std::chrono::seconds(2), [&loop] { loop.stop(); });
    loop.run();
  }
}

}  // namespace bulkhead::gate

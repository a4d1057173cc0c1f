#include "confined/gate/error_responder.h"

namespace bulkhead::gate {

void stand_in(EventLoop& loop, Peer& client, const std::string& reason) {
  if (client.input_ended()) return;
  const auto stop = [&loop] { loop.stop(); };
  // A client that speaks both eras tries a second greeting when the first fails.
  constexpr auto kSilence = std::chrono::seconds(2);
  Timer silence(loop, kSilence, stop);
  client.listen({
      .on_message =
          [&](const mcp::Message& message) {
            if (!message.is_request()) return;
            client.send(own_message(mcp::make_error(message.id().raw(), mcp::error_code::kRefused, reason)));
            silence = Timer(loop, kSilence, stop);
            if (message.method() != "server/discover") stop();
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
    const Timer patience(loop, std::chrono::seconds(2), [&loop] { loop.stop(); });
    loop.run();
  }
}

}  // namespace bulkhead::gate
